// Credit: how a receiver's room reaches a sender in another process.
//
// Words. A *link* carries messages one way, from a sender to a receiver. An *amount* is a number of messages
// and of their bytes. The sender counts what it has *sent* and the receiver what it is *done* with, both from
// the start of the link. A *grant* tells the sender what is done, and how far it may be ahead of that: the
// *window*.
//
// What NATS gives. It keeps the order of one connection's messages, and repeats none. It loses messages that
// are on their way when a connection or a broker fails, and while a new subscription spreads between brokers.
// After a failover, messages through the old broker may come after those through the new one. It disconnects
// a client that does not read.
//
// The rule. Nothing is sent twice, and frames give totals, never increments. So the next frame makes up for
// any that was lost, and a late one does no harm. Every frame of the sender says how much was sent before it.
// At each heartbeat the sender sends an empty frame, a *probe*, which the receiver answers with a grant.
//
// - A frame is lost. The next frame or probe shows the gap, which counts as done, so its credit comes back.
// - A grant is lost. The next probe gets another.
// - A frame is late. It starts before the receiver's position and becomes a dead letter, so order holds.
// - The receiver's process dies. The broker answers the next frame with "no responders", and the link ends.
// - The receiver is paused or cut off. The sender stops at the end of its window, so the broker holds no more
//   than that. After a lease without a frame the link ends. If the receiver comes back, it gets a new link
//   with a higher number, and treats the frames of the older link as late.
// - The sender's process dies or is paused. After a lease without a probe, its share of the window goes to
//   the other links. If the sender comes back, its next frame says all that the receiver needs to go on.
//
// Slow networks. Any frame from a peer shows that it is alive, and no heartbeat counts against a peer while
// this node's own connection lags. Replies have credit too: see `replies.hpp`.
//
// Designs that do not work. With a NATS queue group for sharing work, the broker picks a receiver at random,
// so no sender could know whose credit it spends. Sending lost messages again is what JetStream does, and
// durable mailboxes use that. A round trip for each message would cost most of the throughput.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "transport.hpp"

namespace weft::cluster::detail {

struct Amount {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  friend Amount operator+(Amount a, Amount b) noexcept {
    return {a.messages + b.messages, a.bytes + b.bytes};
  }
  friend Amount operator-(Amount a, Amount b) noexcept {
    return {a.messages - b.messages, a.bytes - b.bytes};
  }
  /// Whether both the messages and the bytes are fewer.
  bool below(Amount other) const noexcept { return messages < other.messages && bytes < other.bytes; }
};

/// Throws `std::invalid_argument` if the window is out of range.
Amount checked(const Window& window);

/// The sending end of a link. Under the transport's lock.
class LinkSender : public NodeEndpoint {
 public:
  LinkSender(NodeTransport& transport, std::string peer) noexcept
      : transport_(transport), peer_(std::move(peer)) {}

  const std::string& peer() const noexcept { return peer_; }
  Amount ahead() const noexcept { return sent_ - done_; }
  bool has_credit() const noexcept { return ahead().below(window_); }
  /// For how many heartbeats no frame has come.
  int silence() const noexcept { return silence_; }

  /// Adds the message to this link's last frame if that is still queued and has the same context.
  void send(std::string_view type, const std::string& context, std::string_view body);
  /// Posts a frame with one message, or with none if it is a probe.
  void post(OutboundFrame frame);

  void take_grant(const FrameHead& grant) noexcept;

 protected:
  ~LinkSender() = default;

  /// Sends the probe of a heartbeat. False, with nothing sent, once the lease has run out.
  bool keep_alive(FrameHead probe);
  void reset_silence() noexcept { silence_ = 0; }
  static bool says_gone(const InboundFrame& frame) noexcept {
    return frame.no_responders || frame.head.kind == FrameKind::gone;
  }

  NodeTransport& transport_;

 private:
  std::string peer_;
  Amount sent_;
  Amount done_;
  Amount window_;
  std::uint64_t open_frame_ = 0;  ///< The sequence number of the frame that messages may join.
  int silence_ = 0;
};

/// The receiving end of a link. Under the transport's lock, except where noted.
class LinkReceiver {
 public:
  explicit LinkReceiver(std::string peer) noexcept : peer_(std::move(peer)) {}

  static Amount size_of(const InboundFrame& frame) noexcept;

  /// Moves to the start of the frame, and returns how many messages were lost on the way there. Nothing if
  /// the frame is late.
  std::optional<std::uint64_t> reach(const InboundFrame& frame) noexcept;
  /// Whether a sender that keeps within `window` could have sent the frame.
  bool fits(const InboundFrame& frame, Amount window) const noexcept;
  /// Moves past the frame.
  void accept(const InboundFrame& frame) noexcept { next_ = next_ + size_of(frame); }

  /// Counts messages as done. The one task that reads them calls this without the lock, so that even a slow
  /// reader's progress is in the next grant.
  void consume(Amount amount) noexcept;

  /// Whether the sender has used enough of its window to be told before its next probe.
  bool grant_due() const noexcept;
  OutboundFrame grant(Amount window, bool last = false);

  const std::string& peer() const noexcept { return peer_; }

  /// For how many heartbeats no frame has come.
  int silence = 0;

 private:
  Amount done() const noexcept;

  std::string peer_;
  Amount next_;
  Amount skipped_;
  /// They publish no data, and any pair of values that they have had is safe to grant, so they are relaxed.
  std::atomic<std::uint64_t> consumed_{0};
  std::atomic<std::uint64_t> consumed_bytes_{0};
  Amount reported_;
  Amount window_;
};

}  // namespace weft::cluster::detail
