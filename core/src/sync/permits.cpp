#include <weft/detail/permits.hpp>

#include <stdexcept>
#include <string>

#include <weft/semaphore.hpp>

namespace weft {

struct detail::Permits::Request : Place {
  Grant grant = Grant::hand;
  const ext::Loop* loop = local.loop;
};

void detail::Permits::wait_for(std::ptrdiff_t count, Grant grant, Guard& guard) {
  Request request;
  request.permits = count;
  request.grant = grant;
  if (queue(request, guard) == Outcome::done) return;

  Guard again(lock_);
  calling_ = false;
  if (available_ >= count) {
    available_ -= count;
    return;
  }
  request.overtaken = true;
  request.grant = Grant::hand;
  queue(request, again);
}

detail::Outcome detail::Permits::queue(Request& request, Guard& guard) {
  // A caller that gives up may have been holding back smaller requests behind it.
  return waiting_.wait(
      request, lock_, never, [&] { guard.unlock(); }, [this](Wakeups& wakeups) { serve(wakeups); });
}

void detail::Permits::serve(Wakeups& wakeups) noexcept {
  while (!calling_) {
    auto* request = static_cast<Request*>(waiting_.claim_first(available_));
    if (request == nullptr) return;
    if (request->grant == Grant::hand) {
      available_ -= request->permits;
      wakeups.add(*request, Outcome::done);
    } else {
      calling_ = true;
      called_on_ = request->loop;
      wakeups.add(*request, Outcome::called);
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
