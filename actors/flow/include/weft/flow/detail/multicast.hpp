// What the templates of hot flows need of `Multicast` (src/multicast.hpp). Items are shared and untyped here,
// and each subscriber makes its own copy.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/flow/detail/body.hpp>
#include <weft/flow/options.hpp>

namespace weft::flow::detail {

/// An item as the buffers hold it: a small and trivial one as bytes, and any other as a pointer to its box.
union ItemWord {
  ext::Counted* box;
  std::uintptr_t bytes;
};

/// An item that can be copied under a lock, without running users' code.
class SharedItem {
 public:
  template <class T>
  static SharedItem of(T item) {
    SharedItem shared;
    if constexpr (is_small<T>) {
      // Through a register: a load of the whole word would stall behind a narrower store.
      std::uintptr_t bytes = 0;
      std::memcpy(&bytes, &item, sizeof(T));
      shared.word_.bytes = bytes;
    } else {
      shared.box_ = ext::Ref<ext::Counted>::adopt(new Box<T>(std::move(item)));
      shared.word_.box = shared.box_.get();
    }
    return shared;
  }

  template <class T>
  static T copy(const ItemWord& word) {
    if constexpr (is_small<T>) {
      std::array<std::byte, sizeof(T)> bytes;
      std::memcpy(bytes.data(), &word, sizeof(T));
      return std::bit_cast<T>(bytes);
    } else {
      return static_cast<const Box<T>&>(*word.box).item;
    }
  }

  /// Passes copies of up to `checkpoint_interval` items, and returns as a sink does.
  template <class T>
  static bool pass_copies(std::span<const ItemWord> words, Sink<T> sink) {
    if constexpr (is_small<T> && std::is_trivial_v<T> && std::is_copy_assignable_v<T>) {
      std::array<T, checkpoint_interval> items;
      for (std::size_t index = 0; index != words.size(); ++index) items[index] = copy<T>(words[index]);
      return sink.pass_all(items.data(), items.data() + words.size());
    } else {
      for (const ItemWord& word : words) {
        if (!sink(copy<T>(word))) return false;
      }
      return true;
    }
  }

  bool is_boxed() const noexcept { return static_cast<bool>(box_); }

  /// The word for so many buffers, each of which gets a reference to the box, if there is one.
  ItemWord share(std::size_t buffers) const noexcept {
    if (box_) {
      for (; buffers != 0; --buffers) box_->retain();
    }
    return word_;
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
  ItemWord word_{};
};

/// One subscriber's buffer options and callbacks.
struct HotSubscriber {
  BufferOptions options;
  ext::FunctionRef<bool(std::span<const ItemWord>)> sink;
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
