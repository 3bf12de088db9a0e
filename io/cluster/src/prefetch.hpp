// How a consumer keeps what the brokers deliver within its prefetch, in messages and in bytes.
//
// A *pull* asks JetStream for so many messages and bytes. It ends when it has had the messages, or with a
// status that follows the last of them. Until then all of it counts, however slow the network. A delivery
// does not say which pull it answers, so a subscription has one pull at a time. There are two, so that one is
// under way while the messages of the other are handled.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "hub.hpp"
#include "link.hpp"

namespace weft::cluster::detail {

/// Under the hub's lock.
class Prefetch {
 public:
  /// `subject` takes the pulls.
  Prefetch(Hub& hub, std::string subject, Amount limit) noexcept
      : hub_(hub), subject_(std::move(subject)), limit_(limit) {}

  /// Makes the subscriptions of the consumer, which gives `receive` each of their frames.
  void open(Endpoint& consumer);
  void receive(const Frame& frame);
  void beat();

  /// Asks for what there is room for, beside what the consumer has.
  void pull(Amount held);

  /// Whether pulls have had no word at all for two leases.
  bool is_ignored() const noexcept { return unanswered_ > 2 * beats_in_lease; }
  void start_over() noexcept { unanswered_ = 0; }

 private:
  struct Pull {
    std::uint64_t subscription = 0;
    std::string from;
    std::uint64_t left = 0;  ///< Messages. Zero once it has ended.
    std::uint64_t beat = 0;  ///< In which it was made.
    bool fruitful = true;
  };

  Hub& hub_;
  const std::string subject_;
  const Amount limit_;
  std::string address_;
  std::array<Pull, 2> pulls_;
  std::uint64_t made_ = 0;
  bool awaits_word_ = false;
  int unanswered_ = 0;  ///< In beats.
};

}  // namespace weft::cluster::detail
