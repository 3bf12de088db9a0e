#include "link.hpp"

#include <algorithm>
#include <stdexcept>

namespace weft::cluster::detail {
namespace {

/// Well below the 64 MiB that a broker holds for one client by default.
constexpr Amount widest_window{std::uint64_t{1} << 20, std::uint64_t{16} << 20};

/// Messages join a packet up to this size. A larger one would hold up other links, and gain nothing.
constexpr std::size_t full_packet = std::size_t{32} * 1024;

}  // namespace

Amount checked(const Window& window) {
  const Amount amount{window.messages, window.bytes};
  if (!(amount - Amount{1, 1}).below(widest_window)) {
    throw std::invalid_argument("a window has from 1 to 2^20 messages, and from 1 byte to 16 MiB");
  }
  return amount;
}

void Outlet::send(std::string_view type, const std::string& context, std::string_view body) {
  Packet* const packet = open_packet_ != 0 ? hub_.unsent(open_packet_) : nullptr;
  if (packet == nullptr || packet->context != context ||
      packet->body.size() + type.size() + body.size() + context.size() + head_room >
          std::min(full_packet, hub_.max_payload())) {
    std::string line;
    line.reserve(body.size() + 1);
    line.append(body) += '\n';
    return post({.head = {.kind = Kind::send, .type = std::string(type), .count = 1},
                 .context = context,
                 .body = std::move(line)});
  }
  const std::size_t before = packet->body.size();
  if (type != packet->head.type) packet->body.append(1, '@').append(type) += ' ';
  packet->body.append(body) += '\n';
  ++packet->head.count;
  sent_ = sent_ + Amount{1, packet->body.size() - before};
}

void Outlet::post(Packet packet) {
  const Kind kind = packet.head.kind;
  packet.to = peer_;
  packet.from = address();
  packet.head.sent = sent_.messages;
  packet.head.sent_bytes = sent_.bytes;
  if (kind != Kind::probe) sent_ = sent_ + Amount{1, packet.body.size()};
  const std::uint64_t ticket = hub_.post(std::move(packet));
  open_packet_ = kind == Kind::send ? ticket : 0;
}

void Outlet::take_grant(const Head& grant) noexcept {
  note_life();
  if (grant.done < done_.messages) return;
  done_ = {std::min(grant.done, sent_.messages), std::clamp(grant.done_bytes, done_.bytes, sent_.bytes)};
  window_ = {std::min(grant.window, widest_window.messages),
             std::min(grant.window_bytes, widest_window.bytes)};
}

bool Outlet::keep_alive(Head probe) {
  if (hub_.caught_up() && ++silence_ > beats_in_lease) return false;
  post({.head = std::move(probe)});
  return true;
}

Amount Inlet::size_of(const Frame& frame) noexcept {
  return frame.head.kind == Kind::probe ? Amount{} : Amount{frame.head.count, frame.body.size()};
}

std::optional<std::uint64_t> Inlet::reach(const Frame& frame) noexcept {
  const Amount start{frame.head.sent, frame.head.sent_bytes};
  if (start.messages < next_.messages || start.bytes < next_.bytes) return std::nullopt;
  const Amount gap = start - std::exchange(next_, start);
  skipped_ = skipped_ + gap;
  silence = 0;
  return gap.messages;
}

// The last message of a frame may have been sent with a single byte of the window left.
bool Inlet::fits(const Frame& frame, Amount window) const noexcept {
  return (next_ - done() + Amount{frame.head.count - 1, 0}).below(window);
}

void Inlet::consume(Amount amount) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  consumed_.store(consumed_.load(relaxed) + amount.messages, relaxed);
  consumed_bytes_.store(consumed_bytes_.load(relaxed) + amount.bytes, relaxed);
}

Amount Inlet::done() const noexcept {
  return skipped_ +
         Amount{consumed_.load(std::memory_order_relaxed), consumed_bytes_.load(std::memory_order_relaxed)};
}

bool Inlet::grant_due() const noexcept {
  const Amount news = done() - reported_;
  return (news.messages > 0 || news.bytes > 0) && !news.below({window_.messages / 4, window_.bytes / 4});
}

Packet Inlet::grant(Amount window, bool last) {
  reported_ = done();
  window_ = window;
  return {.to = peer_,
          .head = {.kind = Kind::grant,
                   .done = reported_.messages,
                   .done_bytes = reported_.bytes,
                   .window = window.messages,
                   .window_bytes = window.bytes,
                   .last = last}};
}

}  // namespace weft::cluster::detail
