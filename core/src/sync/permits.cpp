#include <weft/detail/permits.hpp>

#include <stdexcept>
#include <string>

#include <weft/semaphore.hpp>

#include "sync/holder_wait.hpp"

namespace weft {

class detail::Permits::LockWait final : public HolderWait {
 public:
  LockWait(Permits& permits, const Request& request) noexcept
      : HolderWait(request, permits.lock_), permits_(permits) {}

 private:
  void add_holders(ext::Parties& parties) const noexcept override {
    // Only the first waiter names a large number of readers, or a search would cost readers times writers.
    const WaitEntry& first = permits_.waiting_.first();
    if (permits_.available_ < entry().permits && (&first == &entry() || !permits_.holders_.many())) {
      parties.verb = "waits for a lock held by";
      permits_.holders_.add_to(parties);
    } else if (&first != &entry()) {
      parties.verb = "waits for a lock behind";
      parties.add(static_cast<const Request&>(first).caller);
    }
  }

  Permits& permits_;
};

detail::Permits::~Permits() {
  waiting_.abandon(lock_);
  if (woken_ != nullptr) woken_->abandoned.store(true, std::memory_order_relaxed);
}

bool detail::Permits::would_wait(std::ptrdiff_t count) const noexcept {
  const Guard guard(lock_);
  return woken_here() || !can_take(count);
}

void detail::Permits::wait_for(std::ptrdiff_t count, Grant grant, Caller caller, Guard& guard) {
  if (caller && holders_.contains(caller)) [[unlikely]]
    throw_misuse("deadlock: the caller already holds the Mutex or SharedMutex that it would wait for");
  Request request;
  request.permits = count;
  request.grant = grant;
  request.caller = caller;
  if (queue(request, guard) == Outcome::done) return;
  if (request.abandoned.load(std::memory_order_relaxed)) [[unlikely]]
    throw_abandoned();

  Guard again(lock_);
  woken_ = nullptr;
  if (available_ >= count) return give(count, caller);
  request.overtaken = true;
  request.grant = Grant::hand_over;
  queue(request, again);
}

detail::Outcome detail::Permits::queue(Request& request, Guard& guard) {
  // A caller that gives up may have been holding back smaller requests behind it.
  const auto left = [this](Wakeups& wakeups) { serve(wakeups); };
  const auto unlock = [&] { guard.unlock(); };
  if (!request.caller) return waiting_.wait({"a permit", this}, request, lock_, never, unlock, left);
  LockWait known(*this, request);
  return waiting_.wait({"a lock", this}, request, lock_, never, unlock, left, known);
}

void detail::Permits::serve(Wakeups& wakeups) noexcept {
  while (woken_ == nullptr) {
    auto* request = static_cast<Request*>(waiting_.claim_first(available_));
    if (request == nullptr) return;
    if (request->grant == Grant::hand_over) {
      give(request->permits, request->caller);
      wakeups.add(*request, Outcome::done);
    } else {
      woken_ = request;
      woken_on_ = request->loop;
      wakeups.add(*request, Outcome::retry);
    }
  }
}

void detail::Permits::serve_and_unlock(Guard& guard) noexcept {
  Wakeups wakeups;
  serve(wakeups);
  guard.unlock();
}

void Semaphore::throw_negative(std::ptrdiff_t count) {
  throw std::invalid_argument("a Semaphore was given a negative count: " + std::to_string(count));
}

}  // namespace weft
