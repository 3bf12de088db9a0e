#include "journal.hpp"

#include <cassert>
#include <utility>

#include "kind.hpp"

namespace weft::entities::detail {

namespace {

std::size_t size_of(const SendCopy& send) noexcept { return sizeof(send) + send.text.size(); }

}  // namespace

class Journal::Write final : public store::Append {
 public:
  explicit Write(Journal& journal) : journal_(ext::Ref<Journal>::share(&journal)) { key = journal.key_; }

  void add(Change&& change) {
    if (change.snapshot) {
      snapshot = std::move(change.snapshot);
    } else if (snapshot) {
      *snapshot += change.lines;
    }
    lines.empty() ? lines = std::move(change.lines) : lines += change.lines;
    discards_history = discards_history || change.discards_history;
    erases = change.erases;
    has_outgoing = has_outgoing || change.has_outgoing;
  }

  void finish(store::Offset offset, const std::exception_ptr& error) noexcept override {
    journal_->finished(*this, offset, error);
    error ? stored.set_exception(error) : stored.set_value();
  }

  Promise<> stored;

 private:
  const ext::Ref<Journal> journal_;
};

Journal::Journal(Kind& kind, std::string key, const store::History& history) noexcept
    : kind_(kind),
      key_(std::move(key)),
      last_(history.last),
      last_outgoing_(history.lines.empty() ? 0 : history.last) {}

Journal::~Journal() = default;

Future<> Journal::write(Change&& change) {
  ext::SpinGuard guard(lock_);
  if (error_) std::rethrow_exception(error_);
  assert(!change.erases || !appending_);
  if (!waiting_) waiting_ = ext::Ref<Write>::adopt(new Write(*this));
  waiting_->add(std::move(change));
  Future<> stored = waiting_->stored.future();
  last_write_is_appended_ = !appending_;
  if (std::exchange(appending_, true)) {
    waiting_bytes_.store(waiting_->lines.size(), std::memory_order_relaxed);
    return stored;
  }
  waiting_->previous = last_;
  const ext::Ref<Write> first = std::move(waiting_);
  guard.unlock();
  kind_.log()->append(ext::Ref<store::Append>::share(first.get()));
  return stored;
}

void Journal::keep(SendCopy send) {
  ext::SpinGuard guard(lock_);
  const bool failed = static_cast<bool>(error_);
  if (!appending_ && !failed) return;
  kept_bytes_.store(kept_bytes() + size_of(send), std::memory_order_relaxed);
  (last_write_is_appended_ ? kept_.appended : kept_.waiting).push_back(std::move(send));
  guard.unlock();
  if (failed) kind_.note_failed_sends(key_);
}

Journal::Sends Journal::take_failed_sends() noexcept {
  const ext::SpinGuard guard(lock_);
  assert(!appending_);
  return std::exchange(kept_, {});
}

store::Offset Journal::last() noexcept {
  const ext::SpinGuard guard(lock_);
  return last_;
}

void Journal::finished(const Write& write, store::Offset offset, const std::exception_ptr& error) noexcept {
  std::vector<SendCopy> stored;
  ext::SpinGuard guard(lock_);
  const ext::Ref<Write> next = std::move(waiting_);
  waiting_bytes_.store(0, std::memory_order_relaxed);
  appending_ = next && !error;
  error_ = error;
  failed_.store(static_cast<bool>(error), std::memory_order_relaxed);
  if (!error) {
    last_ = offset;
    if (write.has_outgoing && !write.erases) last_outgoing_.store(offset, std::memory_order_relaxed);
    last_write_is_appended_ = true;
    stored = std::exchange(kept_.appended, std::exchange(kept_.waiting, {}));
    std::size_t bytes = kept_bytes();
    for (const SendCopy& send : stored) bytes -= size_of(send);
    kept_bytes_.store(bytes, std::memory_order_relaxed);
  }
  const bool has_failed_sends = error && kept_bytes() != 0;
  guard.unlock();
  if (has_failed_sends) kind_.note_failed_sends(key_);
  if (!next) return;
  next->previous = offset;
  error ? void(next->stored.set_exception(error))
        : kind_.log()->append(ext::Ref<store::Append>::share(next.get()));
}

}  // namespace weft::entities::detail
