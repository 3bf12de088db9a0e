// Credit for replies, which go the other way along a link. See `link.hpp`.
//
// Each probe of the asker says how many bytes of replies may be on their way to it, and the highest total of
// sent replies that it has been told. Each grant tells the asker that total, which makes up for replies that
// were lost. After each quarter of the window a reply tells the total too, and the asker answers that reply
// with a probe at once.
#pragma once

#include <cstdint>
#include <list>

#include "transport.hpp"

namespace weft::cluster::detail {

/// The exposure's end. Under the transport's lock.
class ReplyWindow {
 public:
  /// `share` is what the exposure can spare for this asker.
  void take_probe(NodeTransport& transport, const FrameHead& probe, std::uint64_t share);

  /// Gives up the replies that are waiting, because the asker has gone or has a newer link.
  void abandon(NodeTransport& transport);

  /// Waits until it is this reply's turn and the window has room. False if the reply is given up. Throws as
  /// `NodeTransport::Lock::wait` does.
  bool await_room(NodeTransport& transport, NodeTransport::Lock& lock);

  /// Counts a reply that is about to be posted.
  void spend(OutboundFrame& reply) noexcept;

  bool has_room() const noexcept { return waiting_.empty() && is_open(); }
  bool has_waiters() const noexcept { return !waiting_.empty(); }
  std::uint64_t sent() const noexcept { return sent_; }

 private:
  bool is_open() const noexcept { return window_ == 0 || sent_ - done_ < window_; }
  void wake_first(NodeTransport& transport);

  std::uint64_t window_ = 0;  ///< Zero if the asker sets no limit.
  std::uint64_t sent_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t told_ = 0;  ///< The total in the last reply that had one.
  bool abandoned_ = false;
  std::list<ext::Notify*> waiting_;
};

}  // namespace weft::cluster::detail
