// Credit: how a receiver's room reaches a sender in another process.
//
// Words. A *link* carries messages one way, from an *outlet* to an *inlet*. An *amount* is a number of
// messages and of their bytes. The outlet counts what it has *sent* and the inlet what it is *done* with,
// both from the start of the link. A *grant* tells the outlet what is done, and how far it may be ahead of
// that: the *window*.
//
// What NATS gives. It keeps the order of one connection's messages, and repeats none. It loses those that are
// on their way when a connection or a broker fails, and while a new subscription spreads. After a failover,
// what went by the old broker may come after what went by the new one. It cuts off a client that does not
// read.
//
// The rule. Nothing is sent twice, and no frame says "so much more". Each gives totals, so the next one makes
// up for any that was lost, and a late one does no harm. Every frame of the outlet says what was sent before
// it, and at each beat the outlet sends an empty one, a *probe*, which the inlet answers with a grant.
//
//   A frame is lost. The next frame or probe shows the gap, which counts as done, so its credit comes back.
//   A grant is lost. The next probe gets another.
//   A frame is late. It starts before the inlet's position, and becomes a dead letter: so order holds.
//   The inlet's process dies. The broker answers the next frame with "no responders", and the link ends.
//   It is paused or cut off. The outlet stops at the end of its window, so the broker holds no more than
//     that. After a lease without a frame the link ends. If the peer comes back it gets a new link, with a
//     higher number, and the inlet takes frames of a lower one for late.
//   The outlet's process dies or is paused. After a lease without a probe its share of the window goes to the
//     other links. If it comes back, its next frame says all that the inlet needs to go on.
//
// Slow networks. Any frame of a peer shows that it lives, and a beat counts against no peer while this node's
// own connection lags. Replies have credit too: see `replies.hpp`.
//
// Rejected. A queue group for sharing work: the broker picks at random, and no sender could know whose credit
// it spends. Sending again what was lost: that is JetStream, which durable mailboxes use. A round trip for
// each message: it would cost most of the throughput.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hub.hpp"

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
  /// In both respects.
  bool below(Amount other) const noexcept { return messages < other.messages && bytes < other.bytes; }
};

/// Throws `std::invalid_argument` if it is out of range.
Amount checked(const Window& window);

/// The sending end of a link. Under the hub's lock.
class Outlet : public Endpoint {
 public:
  Outlet(Hub& hub, std::string peer) noexcept : hub_(hub), peer_(std::move(peer)) {}

  const std::string& peer() const noexcept { return peer_; }
  Amount ahead() const noexcept { return sent_ - done_; }
  bool has_credit() const noexcept { return ahead().below(window_); }
  /// For how many beats no frame has come.
  int silence() const noexcept { return silence_; }

  /// Adds the message to this link's last packet if that is still queued and has the same context.
  void send(std::string_view type, const std::string& context, std::string_view body);
  /// Posts a packet with one message, or with none if it is a probe.
  void post(Packet packet);

  void take_grant(const Head& grant) noexcept;

 protected:
  ~Outlet() = default;

  /// For each beat. False once the lease has run out.
  bool keep_alive(Head probe);
  void note_life() noexcept { silence_ = 0; }
  static bool says_gone(const Frame& frame) noexcept {
    return frame.no_responders || frame.head.kind == Kind::gone;
  }

  Hub& hub_;

 private:
  std::string peer_;
  Amount sent_;
  Amount done_;
  Amount window_;
  std::uint64_t open_packet_ = 0;  ///< Its ticket.
  int silence_ = 0;
};

/// The receiving end of a link. Under the hub's lock, except where noted.
class Inlet {
 public:
  explicit Inlet(std::string peer) noexcept : peer_(std::move(peer)) {}

  static Amount size_of(const Frame& frame) noexcept;

  /// Moves to the start of the frame, and returns how many messages were lost on the way there. Nothing if
  /// the frame is late.
  std::optional<std::uint64_t> reach(const Frame& frame) noexcept;
  /// Whether a sender that keeps within `window` could have sent the frame.
  bool fits(const Frame& frame, Amount window) const noexcept;
  /// Moves past the frame.
  void accept(const Frame& frame) noexcept { next_ = next_ + size_of(frame); }

  /// For the one task that reads the messages, without the lock. So a beat reports even a slow reader's
  /// progress.
  void consume(Amount amount) noexcept;

  /// Whether the sender has used enough of its window to be told before its next probe.
  bool grant_due() const noexcept;
  Packet grant(Amount window, bool last = false);

  const std::string& peer() const noexcept { return peer_; }

  /// For how many beats no frame has come.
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
