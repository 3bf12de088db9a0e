// What the templates of hot flows need of `Multicast` (src/multicast.hpp). Items are shared and untyped here,
// and each subscriber makes its own copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/flow/detail/body.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

/// An item that can be copied under a lock, without running users' code. A small and trivial item is held as
/// bytes, and any other by a counted pointer.
class SharedItem {
 public:
  template <class T>
  static SharedItem of(T item) {
    SharedItem shared;
    if constexpr (is_small<T>) {
      std::memcpy(shared.bytes_.data(), &item, sizeof(T));
    } else {
      shared.box_ = ext::Ref<ext::Counted>::adopt(new Box<T>(std::move(item)));
    }
    return shared;
  }

  template <class T>
  T copy() const {
    if constexpr (is_small<T>) {
      return *reinterpret_cast<const T*>(bytes_.data());
    } else {
      return static_cast<const Box<T>&>(*box_).item;
    }
  }

 private:
  template <class T>
  static constexpr bool is_small = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(void*);

  template <class T>
  struct Box final : ext::Counted {
    explicit Box(T&& its_item) : item(std::move(its_item)) {}
    const T item;
  };

  ext::Ref<ext::Counted> box_;
  alignas(void*) std::array<std::byte, sizeof(void*)> bytes_{};
};

/// One subscriber's buffer options and callbacks.
struct HotSubscriber {
  BufferOptions options;
  ext::FunctionRef<bool(const SharedItem&)> sink;
  ext::FunctionRef<void(std::uint64_t)> on_gap;
};

/// Runs a hot flow for one subscriber, and returns as a body does.
using HotSource = SharedFunction<bool(const HotSubscriber&)>;

class Multicast;

/// The writing end of a `Broadcast`. Destroying it fails a stream that has not ended. Any thread.
class MulticastWriter {
 public:
  explicit MulticastWriter(std::size_t replay);
  MulticastWriter(const MulticastWriter&) = delete;
  MulticastWriter& operator=(const MulticastWriter&) = delete;
  ~MulticastWriter();

  HotSource source() const;
  bool publish(const SharedItem& item) const;
  bool try_publish(const SharedItem& item) const;
  void complete() const noexcept;
  void fail(std::exception_ptr error) const;
  std::size_t subscribers() const noexcept;
  void wait_for_subscribers(std::size_t count) const;

 private:
  std::shared_ptr<Multicast> multicast_;
};

/// A hot source whose subscribers share one run of `source`.
HotSource share(const AnyBody<SharedItem>& source, const ShareOptions& options);

}  // namespace weft::flow::detail
