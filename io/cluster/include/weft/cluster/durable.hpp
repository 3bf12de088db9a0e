#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include <weft/cluster/detail/codec.hpp>

namespace weft::cluster {

namespace detail {
class DurableMailbox;
void store(const std::shared_ptr<const DurableMailbox>& mailbox, std::string_view type,
           std::string_view body);
}  // namespace detail

/// A mailbox that the brokers keep, for actors of class `A`. Copyable; any thread. An empty one throws
/// `std::logic_error`.
template <class A>
class Durable {
 public:
  Durable() = default;
  explicit Durable(std::shared_ptr<const detail::DurableMailbox> mailbox) noexcept
      : mailbox_(std::move(mailbox)) {}

  /// Waits until the brokers have stored the message, and keeps trying through their failures. From then on
  /// it is handled at least once. After `TimedOut`, `Closed` or `Cancelled` it may have been stored. Also
  /// throws `TooLarge`, `json::WriteError`, and `RemoteError` if the brokers refuse it for all of the node's
  /// `timeout`.
  template <class M>
  void send(const M& message) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      detail::store(mailbox_, detail::wire_name<M>(), detail::encode(message));
    }
  }

 private:
  std::shared_ptr<const detail::DurableMailbox> mailbox_;
};

}  // namespace weft::cluster
