// How a consumer keeps what the brokers deliver within its prefetch, in messages and in bytes.
//
// A *pull* asks JetStream for a number of messages and bytes. It ends when the messages have come, or with a
// status that follows the last of them. Until then the whole pull counts against the prefetch, however slow
// the network is. A delivery does not say which pull it answers, so a subscription has one pull at a time.
// There are two subscriptions, so that one pull is under way while the messages of the other are handled.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "link.hpp"
#include "transport.hpp"

namespace weft::cluster::detail {

/// Under the transport's lock.
class Prefetch {
 public:
  /// Pulls are sent to `subject`.
  Prefetch(NodeTransport& transport, std::string subject, Amount limit) noexcept
      : transport_(transport), subject_(std::move(subject)), limit_(limit) {}

  /// Makes the subscriptions of the consumer, which gives `receive` each of their frames.
  void open(NodeEndpoint& consumer);
  void receive(const InboundFrame& frame);
  void on_heartbeat();

  /// Pulls as much as there is room for, beside what the consumer has `held` already.
  void pull(Amount held);

  /// Whether the brokers have not responded to any pull for two leases.
  bool is_ignored() const noexcept { return unanswered_ > 2 * heartbeats_per_lease; }
  void start_over() noexcept { unanswered_ = 0; }

 private:
  struct Pull {
    std::uint64_t subscription = 0;
    std::string from;
    std::uint64_t left = 0;       ///< Messages still to come. Zero once the pull has ended.
    std::uint64_t heartbeat = 0;  ///< The heartbeat in which the pull was sent.
    bool delivered = true;
  };

  NodeTransport& transport_;
  const std::string subject_;
  const Amount limit_;
  std::string address_;
  std::array<Pull, 2> pulls_;
  std::uint64_t made_ = 0;
  bool awaits_response_ = false;
  int unanswered_ = 0;  ///< In heartbeats.
};

}  // namespace weft::cluster::detail
