#include <weft/condition_variable.hpp>

#include <weft/cancel.hpp>

namespace weft {

void ConditionVariable::notify_one() noexcept {
  detail::Wakeups wakeups;
  const detail::Guard guard(lock_);
  if (detail::WaitEntry* entry = waiting_.claim_first()) wakeups.add(*entry, detail::Outcome::done);
}

void ConditionVariable::notify_all() noexcept {
  detail::Wakeups wakeups;
  const detail::Guard guard(lock_);
  waiting_.claim_all(wakeups, detail::Outcome::done);
}

void ConditionVariable::require_held(bool locked) {
  if (!locked) detail::throw_misuse("wait on a ConditionVariable without holding the lock");
}

bool ConditionVariable::park(ext::FunctionRef<void()> unlock, ext::FunctionRef<void()> relock,
                             TimePoint deadline) {
  // The caller's lock goes only once it is in the queue, so no notification can slip past it.
  const auto unlock_both = [&]() noexcept {
    lock_.unlock();
    unlock();
  };
  detail::WaitEntry entry;
  lock_.lock();
  try {
    waiting_.wait({"a condition variable", this}, entry, lock_, deadline, unlock_both,
                  [](detail::Wakeups&) {});
  } catch (...) {
    shield(relock);
    throw;
  }
  shield(relock);
  return entry.outcome == detail::Outcome::done;
}

}  // namespace weft
