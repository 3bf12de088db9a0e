#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/actor/recipient.hpp>
#include <weft/actor/spawn.hpp>
#include <weft/cluster/detail/codec.hpp>

namespace weft::cluster {

namespace detail {

class RemoteRoute;
struct PendingAsk;

/// An ask that has been sent.
class RemoteAsk {
 public:
  RemoteAsk(std::shared_ptr<RemoteRoute> route, std::string_view type, std::string_view body);
  RemoteAsk(RemoteAsk&&) noexcept;
  ~RemoteAsk();

  /// Waits for the body of the reply.
  Bytes get();

 private:
  std::shared_ptr<RemoteRoute> route_;
  std::unique_ptr<PendingAsk> ask_;
};

void send(const std::shared_ptr<RemoteRoute>& route, std::string_view type, std::string_view body);
/// As `send`, but a message that cannot be sent becomes a dead letter.
void send_or_dead_letter(const std::shared_ptr<RemoteRoute>& route, std::string_view type,
                         ext::FunctionRef<Bytes(bool lossless)> encode);
std::string name_of(const std::shared_ptr<RemoteRoute>& route);
std::size_t shard_of(std::string_view key, std::size_t shards) noexcept;

/// The local actor behind a `Recipient`.
template <class M, class R>
struct Proxy {
  std::shared_ptr<RemoteRoute> route;

  void handle(const M& message, Reply<R> reply) {
    actor_detail::AskRef asker = std::move(reply).release();
    if (!asker)
      return send_or_dead_letter(route, wire_name<M>(),
                                 [&](bool lossless) { return encode(message, lossless); });
    spawn([pending = RemoteAsk(route, wire_name<M>(), encode(message)),
           later = Reply<R>(std::move(asker))]() mutable {
      std::exception_ptr error;
      try {
        if constexpr (std::is_void_v<R>) {
          pending.get();
          later.set_value();
        } else {
          later.set_value(decode<R>(pending.get()));
        }
      } catch (const std::exception&) {
        error = std::current_exception();
      }
      if (error) later.set_exception(std::move(error));
    }).detach();
  }
};

}  // namespace detail

/// A reference to whichever actors of class `A` are exposed under a name. Only the declarations of the
/// handlers are needed. A message is handled at most once, and those from one sender to one actor in order.
/// Copyable; any thread. An empty one throws `std::logic_error`.
template <class A>
class Remote {
 public:
  Remote() = default;
  explicit Remote(std::shared_ptr<detail::RemoteRoute> route) noexcept : route_(std::move(route)) {}

  /// Waits for credit, and queues the message for the broker. If it throws, it has sent nothing:
  /// `NoResponder`, `TooLarge`, `json::WriteError`, `TimedOut`, `Closed` or `Cancelled`.
  template <class M>
  void send(const M& message) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      detail::send(route_, detail::wire_name<M>(), detail::encode(message));
    }
  }

  /// Sends the message and waits for the handler's result. Throws as `send` does, and `RemoteError`.
  /// Cancelling the caller does not take back a message that has been sent.
  template <class M>
  auto ask(const M& message) const {
    if constexpr (actor_detail::check_message<A, M>()) {
      detail::RemoteAsk pending(route_, detail::wire_name<M>(), detail::encode(message));
      return detail::decode<actor_detail::ReplyOf<A, M>>(pending.get());
    }
  }

  /// Spawns a local actor that passes messages on. What it cannot send becomes a dead letter, and its asks
  /// have the node's `timeout`. Loops only.
  template <class M, class Result>
  operator Recipient<M, Result>() const {  // NOLINT(google-explicit-constructor): as from an ActorRef
    static_assert(actor_detail::check_message<A, M>());
    return spawn_actor<detail::Proxy<M, actor_detail::ReplyOf<A, M>>>({.name = name(), .capacity = 64},
                                                                      route_);
  }

  /// Never waits.
  std::string name() const { return detail::name_of(route_); }
  explicit operator bool() const noexcept { return route_ != nullptr; }

 private:
  std::shared_ptr<detail::RemoteRoute> route_;
};

/// The parts of a name that is split by key. Any thread; nothing here waits.
template <class A>
class Shards {
 public:
  explicit Shards(std::vector<Remote<A>> parts) noexcept : parts_(std::move(parts)) {}

  /// The same part for the same key, in every process.
  const Remote<A>& by_key(std::string_view key) const { return parts_.at(detail::shard_of(key, size())); }

  /// Throws `std::out_of_range`.
  const Remote<A>& operator[](std::size_t shard) const { return parts_.at(shard); }
  std::size_t size() const noexcept { return parts_.size(); }

 private:
  std::vector<Remote<A>> parts_;
};

}  // namespace weft::cluster
