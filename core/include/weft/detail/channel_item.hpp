// How a typed item enters and leaves a `ChannelCore`.
#pragma once

#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/detail/item_queue.hpp>
#include <weft/detail/local.hpp>

namespace weft::detail {

/// A channel moves items at points where nothing may fail. One whose move may throw, as a copy in disguise
/// can, travels on the heap.
template <class T>
inline constexpr bool boxed = !std::is_nothrow_move_constructible_v<T> || alignof(T) > cache_line;

template <class T>
using Packed = std::conditional_t<boxed<T>, std::unique_ptr<T>, T>;

template <class P>
void move_item(void* room, void* item) noexcept {
  ::new (room) P(std::move(*static_cast<P*>(item)));
}

template <class P>
void destroy_item(void* item) noexcept {
  static_cast<P*>(item)->~P();
}

template <class P>
inline constexpr ItemType item_type{sizeof(P), &move_item<P>,
                                    std::is_trivially_destructible_v<P> ? nullptr : &destroy_item<P>};

/// What to offer a channel that may refuse it, so that `value` is untouched if it does: a reference where
/// that is enough, and else a copy.
template <class T, class U>
decltype(auto) pack_offer(U&& value) {
  if constexpr (boxed<T>) {
    static_assert(std::is_copy_constructible_v<T>,
                  "try_send and on_send need a type that has a noexcept move or can be copied");
    return std::make_unique<T>(std::as_const(value));
  } else if constexpr (std::is_lvalue_reference_v<U>) {
    return T(value);
  } else {
    return std::forward<U>(value);
  }
}

/// Room for an item to arrive in.
template <class T>
class Arrival {
 public:
  Arrival() noexcept {}  // NOLINT(modernize-use-equals-default): the union forbids it
  Arrival(const Arrival&) = delete;
  Arrival& operator=(const Arrival&) = delete;
  ~Arrival() {}  // NOLINT(modernize-use-equals-default)

  void* room() noexcept { return std::addressof(packed_); }

  /// Must be called, once, if an item has arrived.
  std::optional<T> unpack(bool arrived) {
    // One object and one return, or GCC copies it with wide loads that stall on the stores just before.
    std::optional<T> result;
    if (arrived) {
      const struct Cleanup {
        ~Cleanup() { destroy_item<Packed<T>>(item); }
        void* item;
      } cleanup{room()};
      if constexpr (boxed<T>) {
        result.emplace(std::move(*packed_));
      } else {
        result.emplace(std::move(packed_));
      }
    }
    return result;
  }

 private:
  union {
    Packed<T> packed_;
  };
};

}  // namespace weft::detail
