#include <weft/once.hpp>

#include "sync/holder_wait.hpp"

namespace weft {

namespace {

class RunnerWait final : public detail::HolderWait {
 public:
  RunnerWait(const detail::WaitEntry& entry, detail::BiasedLock& lock, const detail::Caller& runner) noexcept
      : HolderWait(entry, lock), runner_(runner) {}

 private:
  void add_holders(ext::Parties& parties) const noexcept override {
    parties.verb = "waits for a Once run by";
    parties.add(runner_);
  }

  const detail::Caller& runner_;
};

}  // namespace

void Once::call_slowly(ext::FunctionRef<void()> function) {
  if (!become_runner()) return;
  try {
    function();
  } catch (...) {
    end_call(false);
    throw;
  }
  end_call(true);
}

bool Once::under_way() noexcept {
  const detail::Guard guard(lock_);
  return runner_ != detail::Caller();
}

bool Once::become_runner() {
  detail::Caller caller = detail::Caller::current();
  detail::Guard guard(lock_);
  if (done()) return false;
  if (runner_ == detail::Caller()) {
    runner_ = caller;
    return true;
  }
  if (runner_ == caller) detail::throw_misuse("the function of a Once called that Once again");
  detail::WaitEntry entry;
  entry.item = &caller;
  RunnerWait known(entry, lock_, runner_);
  const auto unlock = [&] { guard.unlock(); };
  const auto left = [](detail::Wakeups&) {};
  return waiting_.wait({"a Once", this}, entry, lock_, never, unlock, left, known) == detail::Outcome::done;
}

void Once::end_call(bool succeeded) noexcept {
  detail::Wakeups wakeups;
  const detail::Guard guard(lock_);
  runner_ = {};
  if (succeeded) {
    done_.store(true, std::memory_order_release);
    waiting_.claim_all(wakeups, detail::Outcome::closed);
  } else if (detail::WaitEntry* next = waiting_.claim_first()) {
    runner_ = *static_cast<detail::Caller*>(next->item);
    wakeups.add(*next, detail::Outcome::done);
  }
}

}  // namespace weft
