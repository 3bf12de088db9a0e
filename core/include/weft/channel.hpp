#pragma once

#include <cstddef>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/detail/channel_core.hpp>
#include <weft/detail/channel_item.hpp>

namespace weft {

/// A queue between any number of senders and receivers, on any loops and threads. Waiters are served in
/// order. Copies of the handle share the channel, and none is ever empty: moving one copies it. Dropping a
/// handle closes nothing. A call or a loop stays with its channel if the handle is reassigned meanwhile.
///
/// An item's noexcept move, and the destructor of what that leaves behind, may run under the channel's lock,
/// so they must neither wait nor use the channel.
template <class T>
class Channel {
 public:
  class Iterator;

  /// The capacity of a channel whose senders never wait.
  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

  /// A rendezvous: a send waits for a receive.
  Channel() : Channel(0) {}

  /// Buffers up to `capacity` items, and allocates only as they come. `T` may be incomplete until here.
  explicit Channel(std::size_t capacity)
      : core_(ext::Ref<detail::ChannelCore>::adopt(new detail::ChannelCore(item_type, capacity))) {
    static_assert(std::is_object_v<T> && !std::is_const_v<T> && std::is_move_constructible_v<T>,
                  "a Channel carries values that can be moved");
  }
  Channel(const Channel&) = default;
  Channel& operator=(const Channel&) = default;

  /// Waits for room or a receiver. False if the channel is closed first. If it returns false or throws
  /// `Cancelled`, the item was not sent.
  bool send(T item) const {  // NOLINT(performance-unnecessary-value-param): it is moved if it can be
    if constexpr (detail::boxed<T>) {
      auto box = std::make_unique<T>(std::move(item));
      return core_->send<item_type>(&box);
    } else {
      return core_->send<item_type>(std::addressof(item));
    }
  }

  /// False, with `item` untouched, if `send` would wait or the channel is closed. Never waits.
  bool try_send(T&& item) const { return offer(detail::pack_offer<T>(std::move(item))); }
  bool try_send(const T& item) const { return offer(detail::pack_offer<T>(item)); }

  /// Waits for the next item. Empty once the channel is closed and drained. If it throws `Cancelled`, it has
  /// taken nothing.
  std::optional<T> receive() const {
    detail::Arrival<T> arrival;
    return arrival.unpack(core_->receive<item_type>(arrival.room()));
  }

  /// Empty if no item is ready. Never waits.
  std::optional<T> try_receive() const {
    detail::Arrival<T> arrival;
    return arrival.unpack(core_->try_receive(arrival.room()));
  }

  /// Fails every waiting and later send, and wakes the receivers. What is buffered can still be received.
  /// Closing again does nothing. Never waits.
  void close() const noexcept { core_->close(); }

  bool closed() const noexcept { return core_->closed(); }

  /// How many items are buffered.
  std::size_t size() const noexcept { return core_->size(); }
  std::size_t capacity() const noexcept { return core_->capacity(); }

  /// Receives until the channel is closed and drained. `begin` and each step wait, as `receive` does.
  Iterator begin() const { return Iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

  /// Whether both handles are to one channel.
  bool operator==(const Channel&) const = default;

  /// For `select`.
  detail::ChannelCore& core() const noexcept { return *core_; }

 private:
  static constexpr const detail::ItemType& item_type = detail::item_type<detail::Packed<T>>;

  bool offer(auto&& packed) const { return core_->try_send(std::addressof(packed)); }

  ext::Ref<detail::ChannelCore> core_;
};

template <class T>
class Channel<T>::Iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  explicit Iterator(const Channel& channel) : channel_(channel), item_(channel_.receive()) {}

  /// The item is the caller's to move from.
  T& operator*() const noexcept { return *item_; }  // NOLINT(bugprone-unchecked-optional-access)

  Iterator& operator++() {
    item_.reset();
    if (std::optional<T> next = channel_.receive()) item_.emplace(std::move(*next));
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t) const noexcept { return !item_; }

 private:
  Channel channel_;
  mutable std::optional<T> item_;
};

}  // namespace weft
