#include "link.hpp"

#include <algorithm>
#include <stdexcept>

namespace weft::cluster::detail {
namespace {

/// Well below the 64 MiB that a broker holds for one client by default.
constexpr Amount max_window{std::uint64_t{1} << 20, std::uint64_t{16} << 20};

/// Messages join a frame up to this size. A larger one would hold up other links, and gain nothing.
constexpr std::size_t full_frame = std::size_t{32} * 1024;

}  // namespace

Amount checked(const Window& window) {
  const Amount amount{window.messages, window.bytes};
  if (!(amount - Amount{1, 1}).below(max_window)) {
    throw std::invalid_argument("a window has from 1 to 2^20 messages, and from 1 byte to 16 MiB");
  }
  return amount;
}

void LinkSender::send(std::string_view type, const std::string& context, std::string_view body) {
  OutboundFrame* const frame = open_frame_ != 0 ? transport_.unsent(open_frame_) : nullptr;
  if (frame == nullptr || frame->context != context ||
      frame->body.size() + type.size() + body.size() + context.size() + head_room >
          std::min(full_frame, transport_.max_payload())) {
    std::string line;
    line.reserve(body.size() + 1);
    line.append(body) += '\n';
    return post({.head = {.kind = FrameKind::send, .type = std::string(type), .count = 1},
                 .context = context,
                 .body = std::move(line)});
  }
  const std::size_t before = frame->body.size();
  if (type != frame->head.type) frame->body.append(1, '@').append(type) += ' ';
  frame->body.append(body) += '\n';
  ++frame->head.count;
  sent_ = sent_ + Amount{1, frame->body.size() - before};
}

void LinkSender::post(OutboundFrame frame) {
  const FrameKind kind = frame.head.kind;
  frame.to = peer_;
  frame.from = address();
  frame.head.sent = sent_.messages;
  frame.head.sent_bytes = sent_.bytes;
  if (kind != FrameKind::probe) sent_ = sent_ + Amount{1, frame.body.size()};
  const std::uint64_t sequence = transport_.post(std::move(frame));
  open_frame_ = kind == FrameKind::send ? sequence : 0;
}

void LinkSender::take_grant(const FrameHead& grant) noexcept {
  reset_silence();
  if (grant.done < done_.messages) return;
  done_ = {std::min(grant.done, sent_.messages), std::clamp(grant.done_bytes, done_.bytes, sent_.bytes)};
  window_ = {std::min(grant.window, max_window.messages), std::min(grant.window_bytes, max_window.bytes)};
}

bool LinkSender::keep_alive(FrameHead probe) {
  if (transport_.caught_up() && ++silence_ > heartbeats_per_lease) return false;
  post({.head = std::move(probe)});
  return true;
}

Amount LinkReceiver::size_of(const InboundFrame& frame) noexcept {
  return frame.head.kind == FrameKind::probe ? Amount{} : Amount{frame.head.count, frame.body.size()};
}

std::optional<std::uint64_t> LinkReceiver::reach(const InboundFrame& frame) noexcept {
  const Amount start{frame.head.sent, frame.head.sent_bytes};
  if (start.messages < next_.messages || start.bytes < next_.bytes) return std::nullopt;
  const Amount gap = start - std::exchange(next_, start);
  skipped_ = skipped_ + gap;
  silence = 0;
  return gap.messages;
}

// The last message of a frame may have been sent with a single byte of the window left.
bool LinkReceiver::fits(const InboundFrame& frame, Amount window) const noexcept {
  return (next_ - done() + Amount{frame.head.count - 1, 0}).below(window);
}

void LinkReceiver::consume(Amount amount) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  consumed_.store(consumed_.load(relaxed) + amount.messages, relaxed);
  consumed_bytes_.store(consumed_bytes_.load(relaxed) + amount.bytes, relaxed);
}

Amount LinkReceiver::done() const noexcept {
  return skipped_ +
         Amount{consumed_.load(std::memory_order_relaxed), consumed_bytes_.load(std::memory_order_relaxed)};
}

bool LinkReceiver::grant_due() const noexcept {
  const Amount unreported = done() - reported_;
  return (unreported.messages > 0 || unreported.bytes > 0) &&
         !unreported.below({window_.messages / 4, window_.bytes / 4});
}

OutboundFrame LinkReceiver::grant(Amount window, bool last) {
  reported_ = done();
  window_ = window;
  return {.to = peer_,
          .head = {.kind = FrameKind::grant,
                   .done = reported_.messages,
                   .done_bytes = reported_.bytes,
                   .window = window.messages,
                   .window_bytes = window.bytes,
                   .last = last}};
}

}  // namespace weft::cluster::detail
