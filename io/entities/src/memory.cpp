#include <weft/entities/memory.hpp>

#include <map>
#include <ranges>
#include <set>

#include <weft/ext/simulation.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "log_end.hpp"

namespace weft::entities {

using store::Offset;
using store::Record;

namespace detail {

struct KindContents {
  struct Key {
    std::string snapshot;
    Offset snapshot_offset = 0;
    Offset last = 0;
    bool erased = false;
    std::set<Offset> records;
  };

  Offset last = 0;
  std::map<Offset, Record> records;
  std::map<Offset, Record> outgoing;
  std::map<std::string, Key, std::less<>> keys;
  std::set<store::Wake> wakes;
};

}  // namespace detail

using detail::KindContents;

struct Memory::Contents {
  std::mutex mutex;  ///< Guards the rest.
  std::map<std::string, KindContents, std::less<>> kinds;
  std::uint64_t opening = 0;  ///< Odd while a host has it open.
};

namespace {

/// One host's use of the contents, from its opening to its close.
class Opening {
 public:
  /// Throws `StoreError`.
  explicit Opening(std::shared_ptr<Memory::Contents> contents) : contents_(std::move(contents)) {
    const std::lock_guard lock(contents_->mutex);
    if (contents_->opening % 2 != 0) throw StoreError("another host has this store open");
    number_ = ++contents_->opening;
  }

  /// Throws `StoreError` once it is closed.
  std::unique_lock<std::mutex> enter() const {
    std::unique_lock lock(contents_->mutex);
    if (contents_->opening != number_) throw StoreError("the store has been closed");
    return lock;
  }

  KindContents& kind(std::string_view name) const {
    const auto lock = enter();
    return contents_->kinds[std::string(name)];
  }

  /// It may be repeated.
  void close() const noexcept {
    const std::lock_guard lock(contents_->mutex);
    if (contents_->opening == number_) ++contents_->opening;
  }

 private:
  std::shared_ptr<Memory::Contents> contents_;
  std::uint64_t number_ = 0;
};

/// What a simulated host has opened. Its crash closes them, so it writes no more and the next start can open
/// them.
struct Openings : ext::SimulatedState {
  explicit Openings(const ext::SimulatedHost& /*host*/) {}
  void on_crash(const ext::SimulatedHost& /*host*/) noexcept override {
    for (const Opening& opening : std::exchange(all, {})) opening.close();
  }
  std::vector<Opening> all;
};

class MemoryLog final : public store::Log, public std::enable_shared_from_this<MemoryLog> {
 public:
  MemoryLog(Opening opening, std::string_view kind)
      : opening_(std::move(opening)), kind_(opening_.kind(kind)) {}

  store::History load(std::string_view key) override {
    checkpoint();
    const auto lock = enter();
    const auto found = kind_.keys.find(key);
    if (found == kind_.keys.end()) return {};
    const KindContents::Key& stored = found->second;
    store::History history{stored.snapshot, stored.snapshot.size(), stored.last, {}};
    for (auto at = stored.records.upper_bound(stored.snapshot_offset); at != stored.records.end(); ++at)
      history.lines += kind_.records.at(*at).lines;
    return history;
  }

  void append(ext::Ref<store::Append> append) noexcept override {
    ext::Simulation* const simulation = ext::simulation();
    if (simulation != nullptr && simulation->chaos() && simulation->host().index != 0)
      return append_slowly(std::move(append));
    Offset offset = 0;
    std::exception_ptr error;
    try {
      offset = write(*append);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    append->finish(offset, error);
    end.moved();
  }

  void each_key(ext::FunctionRef<void(std::string)> visit) override {
    for (std::string key;;) {
      auto lock = enter();
      const auto next = kind_.keys.upper_bound(key);
      if (next == kind_.keys.end()) return;
      key = next->first;
      const bool erased = next->second.erased;
      lock.unlock();
      if (!erased) visit(key);
    }
  }

  std::unique_ptr<store::Reader> read(std::string_view key, Offset after) override {
    return read(kind_.records, std::string(key), after);
  }
  std::unique_ptr<store::Reader> read_outgoing(Offset after) override {
    return read(kind_.outgoing, {}, after);
  }

  void set_relayed(Offset offset) override {
    const auto lock = enter();
    kind_.outgoing.erase(kind_.outgoing.begin(), kind_.outgoing.upper_bound(offset));
  }

  void add_wakes(std::span<const store::Wake> wakes) override {
    const auto lock = enter();
    kind_.wakes.insert(wakes.begin(), wakes.end());
  }

  void remove_wakes(std::span<const store::Wake> wakes) override {
    const auto lock = enter();
    for (const store::Wake& wake : wakes) kind_.wakes.erase(wake);
  }

  std::vector<store::Wake> first_wakes(std::size_t limit) override {
    checkpoint();
    const auto lock = enter();
    return {kind_.wakes.begin(),
            std::ranges::next(kind_.wakes.begin(), static_cast<std::ptrdiff_t>(limit), kind_.wakes.end())};
  }

  detail::LogEnd end;

 private:
  std::unique_lock<std::mutex> enter() const { return opening_.enter(); }

  /// On a host that may crash, a write takes time, so that a crash can come before it or before its answer.
  void append_slowly(ext::Ref<store::Append> append) {
    // It finishes the append even if the task is cancelled before it has begun.
    struct Pending {
      ~Pending() {
        if (offset == 0 && !error) error = std::make_exception_ptr(StoreError("the host has crashed"));
        append->finish(offset, error);
        log->end.moved();
      }
      std::shared_ptr<MemoryLog> log;
      ext::Ref<store::Append> append;
      Offset offset = 0;
      std::exception_ptr error{};
    };
    std::unique_ptr<Pending> pending(new Pending{shared_from_this(), std::move(append)});
    spawn_on(this_loop::index(), [held = std::move(pending)]() mutable {
      const std::unique_ptr<Pending> own = std::move(held);
      const auto pause = [] { sleep_for(std::chrono::milliseconds(ext::simulation()->choose(2))); };
      try {
        pause();
        const Offset offset = own->log->write(*own->append);
        pause();
        own->offset = offset;
      } catch (const std::exception&) {
        own->error = std::current_exception();
      }
    }).detach();
  }

  Offset write(const store::Append& append) {
    const auto lock = enter();
    KindContents::Key& key = kind_.keys[append.key];
    if (key.last != append.previous) throw StoreError("the entity has been written by another activation");
    const Offset offset = key.last = ++kind_.last;
    const Record record{offset, append.key, append.lines};
    if (append.discards_history || append.erases) {
      for (const Offset earlier : std::exchange(key.records, {})) kind_.records.erase(earlier);
    }
    if (append.snapshot) {
      key.snapshot = *append.snapshot;
      key.snapshot_offset = offset;
    }
    if (append.has_outgoing) kind_.outgoing.emplace(offset, record);
    key.erased = append.erases;
    if (!key.erased) {
      key.records.insert(offset);
      kind_.records.emplace(offset, record);
    } else if (key.snapshot.empty()) {
      kind_.keys.erase(append.key);
    }
    return offset;
  }

  std::unique_ptr<store::Reader> read(const std::map<Offset, Record>& records, std::string key,
                                      Offset after) {
    return detail::make_reader(
        [self = shared_from_this(), &records, key = std::move(key), after](TimePoint deadline) mutable {
          return self->end.next(deadline, [&] {
            const auto lock = self->enter();
            std::vector<Record> page;
            std::size_t bytes = 0;
            for (auto at = records.upper_bound(after);
                 at != records.end() && !detail::is_full(page.size(), bytes); ++at) {
              after = at->first;
              if (key.empty() || at->second.key == key) bytes += page.emplace_back(at->second).lines.size();
            }
            return page;
          });
        });
  }

  const Opening opening_;
  KindContents& kind_;
};

class MemoryStore final : public store::Store {
 public:
  explicit MemoryStore(Opening opening) : opening_(std::move(opening)) {}
  ~MemoryStore() override { close(); }

  std::shared_ptr<store::Log> open(std::string_view kind, store::Server& /*server*/) override {
    auto log = std::make_shared<MemoryLog>(opening_, kind);
    const auto lock = opening_.enter();
    return logs_.emplace_back(std::move(log));
  }

  store::Time time() const noexcept override {
    return std::chrono::floor<std::chrono::milliseconds>(now().time_since_epoch()).count();
  }

  void close() noexcept override {
    opening_.close();
    for (const auto& log : logs_) log->end.moved();
  }

 private:
  const Opening opening_;
  std::vector<std::shared_ptr<MemoryLog>> logs_;
};

}  // namespace

Memory::Memory() : contents_(std::make_shared<Contents>()) {}

std::unique_ptr<store::Store> Memory::open() const {
  ext::Simulation* const simulation = ext::simulation();
  if (simulation != nullptr && simulation->crashed()) throw StoreError("the host has crashed");
  const Opening opening(contents_);
  auto store = std::make_unique<MemoryStore>(opening);
  if (simulation != nullptr) simulation->state<Openings>(simulation->host()).all.push_back(opening);
  return store;
}

}  // namespace weft::entities
