// Hot flows: the items come whether or not a given subscriber is there, and each subscriber has a bounded
// buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/flow/detail/multicast.hpp>
#include <weft/flow/flow.hpp>

namespace weft::flow {

/// A flow whose runs join one stream that is under way, and get copies of its items from then on. Used as a
/// plain flow it has the default `BufferOptions`, and so loses nothing. Any thread, but only a loop may run
/// one that `share` has made.
template <class T>
class Hot : public Flow<T> {
  static_assert(std::is_copy_constructible_v<T>,
                "weft: each subscriber of a hot flow gets a copy of the item");

 public:
  explicit Hot(const detail::HotSource& source)
      : Flow<T>(subscribe_to(source, {}, IgnoreGaps{})), source_(source) {}

  /// The same stream with another buffer. Where items were dropped, `on_gap(count)` is called in their place.
  template <class F>
  Flow<T> buffered(const BufferOptions& options, F on_gap) const {
    detail::checked_count(options.capacity, "the capacity of a hot flow's buffer");
    return subscribe_to(source_, options, std::move(on_gap));
  }
  Flow<T> buffered(const BufferOptions& options) const { return buffered(options, IgnoreGaps{}); }

 private:
  struct IgnoreGaps {
    void operator()(std::uint64_t /*count*/) const noexcept {}
  };

  template <class F>
  static Flow<T> subscribe_to(const detail::HotSource& source, const BufferOptions& options, F on_gap) {
    return detail::erased<T>([source, options, on_gap = std::move(on_gap)](detail::Sink<T> sink) {
      const auto pass_all = [&](std::span<const detail::ItemWord> words) {
        return detail::SharedItem::pass_copies(words, sink);
      };
      return source({options, pass_all, on_gap});
    });
  }

  detail::HotSource source_;
};

/// A hot flow that is fed by hand. Copies share one stream, and any thread may use them. All subscribers see
/// one order. If the last copy is destroyed before `complete` or `fail`, the subscribers get `Aborted`. Flows
/// made from a broadcast do not count as copies.
template <class T>
class Broadcast : public Hot<T> {
 public:
  /// A new subscriber first gets the latest `replay` items, also after the end.
  explicit Broadcast(std::size_t replay = 0)
      : Broadcast(std::make_shared<const detail::MulticastWriter>(replay)) {}
  Broadcast(const Broadcast&) = default;
  Broadcast& operator=(const Broadcast&) = default;

  /// Gives the item to every present subscriber. Waits while the buffer of a subscriber with `Overflow::wait`
  /// is full. If that wait is cancelled, no subscriber has got the item. False if the stream has ended.
  /// Throws `std::logic_error` if the full buffer is the caller's own, and `Deadlock` if its subscriber waits
  /// for the caller.
  bool publish(T item) const { return writer_->publish(detail::SharedItem::of<T>(std::move(item))); }

  /// As `publish`, but returns false where that would wait.
  bool try_publish(const T& item) const { return writer_->try_publish(detail::SharedItem::of<T>(item)); }

  /// End the stream. Subscribers get what they have buffered first. Only the first call counts; neither
  /// waits.
  void complete() const noexcept { writer_->complete(); }
  void fail(std::exception_ptr error) const { writer_->fail(std::move(error)); }

  std::size_t subscribers() const noexcept { return writer_->subscribers(); }

  /// Waits until there are at least `count` subscribers, or the stream has ended. Cancelling changes nothing.
  void wait_for_subscribers(std::size_t count) const { writer_->wait_for_subscribers(count); }

 private:
  explicit Broadcast(const std::shared_ptr<const detail::MulticastWriter>& writer)
      : Hot<T>(writer->source()), writer_(writer) {}

  std::shared_ptr<const detail::MulticastWriter> writer_;
};

}  // namespace weft::flow

namespace weft {

template <class T, class Body>
flow::Hot<T> Flow<T, Body>::share(const flow::ShareOptions& options) const {
  using flow::detail::SharedItem;
  const auto items = map([](T&& item) { return SharedItem::of<T>(std::move(item)); });
  return flow::Hot<T>(flow::detail::share(items.any_body(), options));
}

}  // namespace weft
