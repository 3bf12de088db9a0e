// Credit for replies, which go the other way along a link. See `link.hpp`.
//
// Each probe of the asker says how many bytes of replies may be on their way to it, and the highest total
// that it has been told. Each grant tells it the total, which makes up for replies that were lost. So does a
// reply after each quarter of the window, and the asker answers that with a probe at once.
#pragma once

#include <cstdint>
#include <list>

#include "hub.hpp"

namespace weft::cluster::detail {

/// The exposure's end. Under the hub's lock.
class ReplyWindow {
 public:
  /// `share` is what the exposure can spare for this asker.
  void take_probe(Hub& hub, const Head& probe, std::uint64_t share);

  /// The asker has gone, or has a newer link. What waits is given up.
  void abandon(Hub& hub);

  /// Waits in turn until a reply may go. False if it is given up. Throws as `Hub::Lock::wait` does.
  bool await_room(Hub& hub, Hub::Lock& lock);

  /// Counts a reply that is about to be posted.
  void spend(Packet& reply) noexcept;

  bool has_room() const noexcept { return waiting_.empty() && is_open(); }
  bool has_waiters() const noexcept { return !waiting_.empty(); }
  std::uint64_t sent() const noexcept { return sent_; }

 private:
  bool is_open() const noexcept { return window_ == 0 || sent_ - done_ < window_; }
  void ring_first(Hub& hub);

  std::uint64_t window_ = 0;  ///< Zero if the asker sets no limit.
  std::uint64_t sent_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t told_ = 0;  ///< The total in the last reply that had one.
  bool abandoned_ = false;
  std::list<ext::Notify*> waiting_;
};

}  // namespace weft::cluster::detail
