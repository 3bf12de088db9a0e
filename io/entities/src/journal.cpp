#include "journal.hpp"

#include <cassert>
#include <utility>

namespace weft::entities::detail {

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
    journal_->finished(offset, error);
    error ? stored.set_exception(error) : stored.set_value();
  }

  Promise<> stored;

 private:
  const ext::Ref<Journal> journal_;
};

Journal::Journal(std::shared_ptr<store::Log> log, std::string key, store::Offset last) noexcept
    : log_(std::move(log)), key_(std::move(key)), last_(last) {}

Journal::~Journal() = default;

Future<> Journal::write(Change&& change) {
  ext::SpinGuard guard(lock_);
  if (error_) std::rethrow_exception(error_);
  assert(!change.erases || !appending_);
  if (!waiting_) waiting_ = ext::Ref<Write>::adopt(new Write(*this));
  waiting_->add(std::move(change));
  Future<> stored = waiting_->stored.future();
  if (std::exchange(appending_, true)) {
    waiting_bytes_.store(waiting_->lines.size(), std::memory_order_relaxed);
    return stored;
  }
  waiting_->previous = last_;
  const ext::Ref<Write> first = std::move(waiting_);
  guard.unlock();
  log_->append(ext::Ref<store::Append>::share(first.get()));
  return stored;
}

void Journal::finished(store::Offset offset, const std::exception_ptr& error) noexcept {
  ext::SpinGuard guard(lock_);
  const ext::Ref<Write> next = std::move(waiting_);
  waiting_bytes_.store(0, std::memory_order_relaxed);
  appending_ = next && !error;
  last_ = offset;
  error_ = error;
  failed_.store(static_cast<bool>(error), std::memory_order_relaxed);
  guard.unlock();
  if (!next) return;
  next->previous = offset;
  error ? void(next->stored.set_exception(error)) : log_->append(ext::Ref<store::Append>::share(next.get()));
}

}  // namespace weft::entities::detail
