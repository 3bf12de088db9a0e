// Moving from a broker in lame duck mode to another, without losing a message or changing their order.
//
// The new connection subscribes while the old one still does. An echo, sent through the old broker and read
// from the new, shows that the subscriptions have spread. From then on, whatever is sent to this node comes
// on both. The old connection is then closed for writing and read to its end, and a last echo shows that all
// that it has sent has passed. Nothing else is sent meanwhile.
//
// So the old connection has the start of what was sent to the node, the new one has the rest, and the two
// overlap. A frame on the new connection is dropped if an identical one has come on the old.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <unordered_set>
#include <vector>

#include "connection.hpp"

namespace weft::cluster::detail {

/// Blocks, for six heartbeats at most.
class Migration {
 public:
  /// `next` has been given the subscriptions. Both connections receive what is sent to `echo`.
  Migration(BrokerConnection& old, BrokerConnection& next, std::string echo) noexcept
      : old_(old), next_(next), echo_(std::move(echo)) {}

  /// False if the new connection has broken, and the old one is to stay.
  bool run(std::chrono::nanoseconds heartbeat);

  // What has been read meanwhile.
  std::vector<InboundFrame> from_old;
  std::vector<InboundFrame> from_next;

 private:
  void send_echo(std::string_view text);
  /// Reads and writes both. False at the deadline.
  bool exchange_until(ext::FunctionRef<bool()> done, TimePoint deadline);

  BrokerConnection& old_;
  BrokerConnection& next_;
  const std::string echo_;
  std::string echoed_;  ///< The last echo of a migration that the new connection has had.
};

/// The frames that the old connection has had, and the new one may have again.
class DuplicateFilter {
 public:
  void expect(const InboundFrame& frame) { digests_.insert(digest_of(frame)); }
  /// Removes each expected frame, once.
  void drop_from(std::vector<InboundFrame>& frames);
  void clear() noexcept { digests_.clear(); }

 private:
  static std::size_t digest_of(const InboundFrame& frame) noexcept;

  std::unordered_multiset<std::size_t> digests_;
};

}  // namespace weft::cluster::detail
