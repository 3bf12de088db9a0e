#include <weft/detail/channel_core.hpp>

#include "support/host.hpp"

namespace weft::detail {

ChannelCore::~ChannelCore() {
  senders_.abandon(lock_);
  receivers_.abandon(lock_);
}

bool ChannelCore::send(void* item) {
  checkpoint();
  Handover handover;
  ext::SpinGuard guard = enter(Side::sender);
  const Outcome outcome = put(item, handover);
  return outcome == Outcome::none ? wait_in(senders_, item, guard) : outcome == Outcome::done;
}

bool ChannelCore::try_send(void* item) {
  Handover handover;
  const ext::SpinGuard guard = enter(Side::sender);
  return put(item, handover) == Outcome::done;
}

bool ChannelCore::receive(void* room) {
  checkpoint();
  Handover handover;
  ext::SpinGuard guard = enter(Side::receiver);
  const Outcome outcome = take(room, handover);
  return outcome == Outcome::none ? wait_in(receivers_, room, guard) : outcome == Outcome::done;
}

bool ChannelCore::try_receive(void* room) {
  Handover handover;
  const ext::SpinGuard guard = enter(Side::receiver);
  return take(room, handover) == Outcome::done;
}

// Whoever backs off gives the other side a run of operations with the channel in its own cache. That is
// wasted on a sender with little room or a receiver with few items, so the side that has more to do insists
// instead.
void ChannelCore::contend(Side side) noexcept {
  const bool mostly_full = buffer_.size() > capacity_ / 2;
  if (mostly_full == (side == Side::receiver)) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      for (int i = 0; i < 4; ++i) cpu_relax();
      if (lock_.try_lock()) return;
    }
  }
  lock_.lock_contended();
}

bool ChannelCore::wait_in(WaitQueue& queue, void* item, ext::SpinGuard& guard) {
  Place place;
  place.item = item;
  return queue.wait(place, lock_, never, guard) == Outcome::done;
}

void ChannelCore::close() noexcept {
  Wakeups wakeups;
  const ext::SpinGuard guard(lock_);
  closed_ = true;
  senders_.claim_all(wakeups, Outcome::closed);
  receivers_.claim_all(wakeups, Outcome::closed);
}

bool ChannelCore::closed() const noexcept {
  const ext::SpinGuard guard(lock_);
  return closed_;
}

std::size_t ChannelCore::size() const noexcept {
  const ext::SpinGuard guard(lock_);
  return buffer_.size();
}

}  // namespace weft::detail
