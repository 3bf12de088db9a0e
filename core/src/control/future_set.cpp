#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/combinators.hpp>
#include <weft/detail/future_set.hpp>
#include <weft/ext/known_wait.hpp>

namespace weft {

namespace {

std::string summary(const std::vector<std::exception_ptr>& errors) {
  if (errors.empty()) return "any was given no futures";
  return "all " + std::to_string(errors.size()) + " futures failed; the first: " + describe(errors.front());
}

}  // namespace

AllFailed::AllFailed(std::vector<std::exception_ptr> failures)
    : std::runtime_error(summary(failures)), errors(std::move(failures)) {}

namespace detail {

/// One wait. Whoever settles a future reports to it, on any thread. The waiting side leaves every future,
/// under that future's lock, before the race goes.
struct FutureSet::Race final : ext::KnownWait {
  Race(Until its_until, ext::List<Entry>& its_entries, std::size_t size) noexcept
      : until(its_until), entries(its_entries), pending(size) {}
  Race(const Race&) = delete;
  Race& operator=(const Race&) = delete;
  ~Race() {
    for (Entry& entry : entries) {
      if (entry.race == nullptr) continue;
      entry.future->unlisten(entry);
      entry.race = nullptr;
    }
  }

  bool decides(const FutureCore& settled) const noexcept {
    if (until == Until::all_settled) return false;
    const bool failed = settled.state() == FutureState::cancelled || settled.peek_error();
    return until == Until::first_settled || failed == (until == Until::first_failure);
  }

  /// True for the one report that ends the race.
  bool report(const Entry& entry) noexcept {
    const bool decisive = decides(*entry.future);
    // Each report releases its future's result, and the last acquires them all.
    if (!decisive && pending.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
    if (!close()) return false;
    winner = decisive ? &entry : nullptr;
    return true;
  }

  /// It only picks who ends the race: the wake publishes `winner`.
  bool close() noexcept { return !closed.exchange(true, std::memory_order_relaxed); }

  static void settled(Listener& listener) noexcept {
    const auto& entry = static_cast<Entry&>(listener);
    if (entry.race->report(entry)) return entry.race->waiter.wake();
    if (entry.race->until == Until::first_value && local.loop != nullptr && entry.race->searched.load())
      parties_changed();
  }

  void find_parties(ext::Parties& parties) noexcept override {
    searched.store(true);
    std::size_t unsettled = 0;
    for (const Entry& entry : entries) {
      if (entry.future->done()) continue;
      ++unsettled;
      if (const ext::Work* const task = entry.future->producer()) parties.add(*task);
    }
    if (until == Until::first_value || until == Until::first_settled) parties.spare = unsettled - 1;
    for (const Entry& entry : entries) {
      if (entry.future->done() && decides(*entry.future)) parties.spare = SIZE_MAX;
    }
  }

  const Until until;
  ext::List<Entry>& entries;
  std::atomic<std::size_t> pending;
  std::atomic<bool> closed{false};
  const Entry* winner = nullptr;
  std::atomic<bool> searched{false};  ///< By the wait graph. It publishes nothing.
  Waiter waiter{Awaited{"one of several futures"}};
};

FutureSet::Entry::Entry(FutureCore& its_future, std::size_t its_index, bool is_owned) noexcept
    : Listener(&Race::settled),
      future(ext::Ref<FutureCore>::share(&its_future)),
      index(its_index),
      owned(is_owned) {}

FutureSet::~FutureSet() {
  for (Entry& entry : entries_) {
    if (entry.owned && !entry.future->done()) entry.future->cancel();
  }
  while (Entry* entry = entries_.pop_front()) {
    if (entry->owned && !entry->future->done()) entry->future->wait_shielded();
    delete entry;
  }
}

void FutureSet::add_entry(FutureCore& future, bool owned) {
  entries_.push_back(*new Entry(future, size_, owned));
  ++size_;
}

const FutureSet::Entry* FutureSet::wait(Until until) {
  checkpoint();
  if (size_ == 0) return nullptr;
  Race race(until, entries_, size_);
  for (Entry& entry : entries_) {
    entry.race = &race;
    if (!entry.future->done() && entry.future->listen(entry)) continue;
    entry.race = nullptr;
    if (race.report(entry)) return race.winner;
  }
  race.park(race.waiter, [&] { return race.close(); });
  return race.winner;
}

void FutureSet::all() {
  if (const Entry* failed = wait(Until::first_failure)) failed->future->check();
}

const FutureSet::Entry& FutureSet::any() {
  const Entry* winner = wait(Until::first_value);
  std::vector<std::exception_ptr> errors;
  for (Entry& entry : entries_) {
    if (winner == nullptr) {
      errors.push_back(failure_of(*entry.future));
    } else if (entry.future->done()) {
      entry.future->error();  // Passing over failures is what the caller asked for.
    }
  }
  if (winner == nullptr) throw AllFailed(std::move(errors));
  return *winner;
}

const FutureSet::Entry& FutureSet::race() {
  if (size_ == 0) throw std::invalid_argument("a race of no futures would never end");
  return *wait(Until::first_settled);
}

std::exception_ptr failure_of(FutureCore& future) noexcept {
  return future.state() == FutureState::cancelled ? std::make_exception_ptr(FutureCancelled())
                                                  : future.error();
}

}  // namespace detail

}  // namespace weft
