#include <weft/detail/channel_core.hpp>

namespace weft::detail {

namespace {
constexpr const char* awaited_room = "room in a channel";
constexpr const char* awaited_item = "an item from a channel";
}  // namespace

ChannelCore::~ChannelCore() {
  senders_.abandon(lock_);
  receivers_.abandon(lock_);
  close_waiters_.abandon(lock_);
}

bool ChannelCore::send_or_wait(void* item, Guard& guard) {
  Handover handover;
  return conclude(put(item, handover), senders_, awaited_room, item, guard, {});
}

bool ChannelCore::try_send(void* item) {
  Handover handover;
  const Guard guard = enter(Side::sender);
  return put(item, handover) == Outcome::done;
}

bool ChannelCore::receive_or_wait(void* room, Guard& guard) {
  Handover handover;
  return conclude(take(room, handover), receivers_, awaited_item, room, guard, {});
}

bool ChannelCore::try_receive(void* room) {
  Handover handover;
  const Guard guard = enter(Side::receiver);
  return take(room, handover) == Outcome::done;
}

// The caller's handle may go while it yields, so it has a reference of its own until it is in the queue.
bool ChannelCore::after_checkpoint(Side side, void* item) {
  auto keep = ext::Ref<ChannelCore>::share(this);
  checkpoint_slow();
  Handover handover;
  Guard guard = enter(side);
  const bool sends = side == Side::sender;
  const Outcome outcome = sends ? put(item, handover) : take(item, handover);
  if (outcome != Outcome::none) return outcome == Outcome::done;
  return conclude(outcome, sends ? senders_ : receivers_, sends ? awaited_room : awaited_item, item, guard,
                  std::move(keep));
}

inline bool ChannelCore::conclude(Outcome outcome, WaitQueue& queue, const char* what, void* item,
                                  Guard& guard, ext::Ref<ChannelCore> keep) {
  if (outcome != Outcome::none) {
    guard.unlock();
    return outcome == Outcome::done;
  }
  WaitEntry entry;
  entry.item = item;
  const auto let_go = [&] {
    guard.unlock();
    keep = {};
  };
  queue.wait({what, this}, entry, lock_, never, let_go, [](Wakeups&) {});
  return entry.outcome == Outcome::done;
}

void ChannelCore::close() noexcept {
  Wakeups wakeups;
  const Guard guard(lock_);
  closed_ = true;
  senders_.claim_all(wakeups, Outcome::closed);
  receivers_.claim_all(wakeups, Outcome::closed);
  close_waiters_.claim_all(wakeups, Outcome::closed);
}

void ChannelCore::wait_until_closed() {
  const bool was_closed = closed();
  checkpoint_unless([&] { return !was_closed; });
  if (was_closed) return;
  Guard guard(lock_);
  conclude(closed_ ? Outcome::closed : Outcome::none, close_waiters_, "a channel to close", nullptr, guard,
           {});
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
