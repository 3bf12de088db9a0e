// What hot flows are made of. Items are shared and untyped here; each reader copies its own.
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

/// An item that is copied without running users' code: a small and trivial one as bytes, any other by a
/// pointer.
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

/// One run of a hot flow.
struct Listener {
  BufferOptions options;
  ext::FunctionRef<bool(const SharedItem&)> sink;
  ext::FunctionRef<void(std::uint64_t)> on_gap;
};

/// Runs a hot flow for a listener, and returns as a body does.
using Feed = SharedFunction<bool(const Listener&)>;

class Hub;

/// The writing end of a hub. Destroying it fails a stream that has not ended. Any thread.
class HubWriter {
 public:
  explicit HubWriter(std::size_t replay);
  HubWriter(const HubWriter&) = delete;
  HubWriter& operator=(const HubWriter&) = delete;
  ~HubWriter();

  Feed feed() const;
  bool publish(const SharedItem& item) const;
  bool try_publish(const SharedItem& item) const;
  void complete() const noexcept;
  void fail(std::exception_ptr error) const;
  std::size_t subscribers() const noexcept;
  void wait_for_subscribers(std::size_t count) const;

 private:
  std::shared_ptr<Hub> hub_;
};

/// A feed whose listeners share one run of `source`.
Feed share(const AnyBody<SharedItem>& source, const ShareOptions& options);

}  // namespace weft::flow::detail
