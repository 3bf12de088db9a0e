#include "replies.hpp"

#include <algorithm>

#include <weft/ext/at_exit.hpp>

namespace weft::cluster::detail {

void ReplyWindow::take_probe(NodeTransport& transport, const FrameHead& probe, std::uint64_t share) {
  window_ = std::min(probe.window_bytes, share);
  done_ = std::clamp(probe.done_bytes, done_, sent_);
  abandoned_ = false;
  wake_first(transport);
}

void ReplyWindow::abandon(NodeTransport& transport) {
  abandoned_ = true;
  wake_first(transport);
}

bool ReplyWindow::await_room(NodeTransport& transport, NodeTransport::Lock& lock) {
  ext::Notify notify;
  const auto place = waiting_.insert(waiting_.end(), &notify);
  const ext::AtExit dequeue([&] {
    waiting_.erase(place);
    wake_first(transport);
  });
  const auto ready = [&] { return abandoned_ || (place == waiting_.begin() && is_open()); };
  return lock.wait_for_peer(notify, ready, transport.options().lease) && is_open();
}

void ReplyWindow::spend(OutboundFrame& reply) noexcept {
  if (window_ == 0) return;
  sent_ += reply.body.size();
  if (sent_ - told_ >= window_ / 4) reply.head.sent_bytes = told_ = sent_;
}

void ReplyWindow::wake_first(NodeTransport& transport) {
  if (!waiting_.empty()) transport.wake(*waiting_.front());
}

}  // namespace weft::cluster::detail
