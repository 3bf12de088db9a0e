#include "replies.hpp"

#include <algorithm>

#include <weft/ext/at_exit.hpp>

namespace weft::cluster::detail {

void ReplyWindow::take_probe(Hub& hub, const Head& probe, std::uint64_t share) {
  window_ = std::min(probe.window_bytes, share);
  done_ = std::clamp(probe.done_bytes, done_, sent_);
  abandoned_ = false;
  ring_first(hub);
}

void ReplyWindow::abandon(Hub& hub) {
  abandoned_ = true;
  ring_first(hub);
}

bool ReplyWindow::await_room(Hub& hub, Hub::Lock& lock) {
  ext::Notify bell;
  const auto place = waiting_.insert(waiting_.end(), &bell);
  const ext::AtExit leave([&] {
    waiting_.erase(place);
    ring_first(hub);
  });
  const auto ready = [&] { return abandoned_ || (place == waiting_.begin() && is_open()); };
  return lock.wait_for_peer(bell, ready, hub.options().lease) && is_open();
}

void ReplyWindow::spend(Packet& reply) noexcept {
  if (window_ == 0) return;
  sent_ += reply.body.size();
  if (sent_ - told_ >= window_ / 4) reply.head.sent_bytes = told_ = sent_;
}

void ReplyWindow::ring_first(Hub& hub) {
  if (!waiting_.empty()) hub.ring(*waiting_.front());
}

}  // namespace weft::cluster::detail
