#include <weft/detail/channel_core.hpp>

namespace weft::detail {

ChannelCore::~ChannelCore() {
  senders_.abandon(lock_);
  receivers_.abandon(lock_);
  onlookers_.abandon(lock_);
}

bool ChannelCore::send_or_wait(void* item, Guard& guard) {
  Handover handover;
  return conclude(put(item, handover), senders_, item, guard);
}

bool ChannelCore::try_send(void* item) {
  Handover handover;
  const Guard guard = enter(Side::sender);
  return put(item, handover) == Outcome::done;
}

bool ChannelCore::receive_or_wait(void* room, Guard& guard) {
  Handover handover;
  return conclude(take(room, handover), receivers_, room, guard);
}

bool ChannelCore::try_receive(void* room) {
  Handover handover;
  const Guard guard = enter(Side::receiver);
  return take(room, handover) == Outcome::done;
}

inline bool ChannelCore::conclude(Outcome outcome, WaitQueue& queue, void* item, Guard& guard) {
  if (outcome != Outcome::none) {
    guard.unlock();
    return outcome == Outcome::done;
  }
  Place place;
  place.item = item;
  return queue.wait(place, lock_, never, guard) == Outcome::done;
}

void ChannelCore::close() noexcept {
  Wakeups wakeups;
  const Guard guard(lock_);
  closed_ = true;
  senders_.claim_all(wakeups, Outcome::closed);
  receivers_.claim_all(wakeups, Outcome::closed);
  onlookers_.claim_all(wakeups, Outcome::closed);
}

void ChannelCore::wait_until_closed() {
  checkpoint();
  Guard guard(lock_);
  conclude(closed_ ? Outcome::closed : Outcome::none, onlookers_, nullptr, guard);
}

bool ChannelCore::closed() const noexcept {
  const Guard guard(lock_);
  return closed_;
}

std::size_t ChannelCore::size() const noexcept {
  const Guard guard(lock_);
  return buffer_.size();
}

}  // namespace weft::detail
