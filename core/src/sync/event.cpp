#include <weft/event.hpp>

namespace weft {

void Event::set() noexcept {
  detail::Wakeups wakeups;
  const detail::Guard guard(lock_);
  set_.store(true, std::memory_order_release);
  waiting_.claim_all(wakeups, detail::Outcome::done);
}

void Event::reset() noexcept {
  const detail::Guard guard(lock_);
  set_.store(false, std::memory_order_relaxed);  // Nobody acquires through a false.
}

bool Event::wait_until(TimePoint deadline) {
  const bool was_set = is_set();
  detail::checkpoint_unless([&] { return !was_set; });
  if (was_set) return true;
  detail::Guard guard(lock_);
  detail::WaitEntry entry;
  return is_set() ||
         waiting_.wait({"an event", this}, entry, lock_, deadline, guard) == detail::Outcome::done;
}

}  // namespace weft
