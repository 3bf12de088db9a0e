// The interfaces of Reactive Streams 1.0.4. Numbers in brackets are its rules, which
// <weft/testing/stream_rules.hpp> checks.
#pragma once

#include <cstdint>
#include <exception>
#include <limits>
#include <memory>

namespace weft {

namespace flow::detail {
class FlowSubscription;
class PipeCore;
}  // namespace flow::detail

/// A subscriber's link to its publisher. The subscriptions that weft makes may be called from any thread, and
/// never wait.
class Subscription {
 public:
  /// Demand that is never used up. Sums stop here [3.17].
  static constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();

  virtual ~Subscription() = default;

  /// Allows `count` more items [3.8]. A count under 1 ends the stream with `std::invalid_argument` [3.9].
  virtual void request(std::int64_t count) noexcept = 0;

  /// Asks for no more signals, not even a last one. Some may already be on their way [2.8].
  virtual void cancel() noexcept = 0;
};

/// The signals that carry no item.
class SubscriberBase {
 public:
  virtual ~SubscriberBase() = default;

  /// Comes first, and once [1.9].
  virtual void on_subscribe(std::shared_ptr<Subscription> subscription) = 0;

  /// One of these comes last, with or without demand, unless the subscriber has cancelled [1.7].
  virtual void on_error(std::exception_ptr error) = 0;
  virtual void on_complete() = 0;

 private:
  friend class flow::detail::FlowSubscription;

  /// The pipe that one of weft's own subscribers fills, so that the wait graph can follow the subscription.
  virtual const flow::detail::PipeCore* target_pipe() const noexcept { return nullptr; }
};

/// Gets one signal at a time [1.3]. When a flow is the publisher, a signal may wait, and cancelling the
/// subscription cancels that wait. An exception from a signal cancels the subscription and goes to the error
/// handler [2.13].
template <class T>
class Subscriber : public SubscriberBase {
 public:
  using Item = T;

  /// Comes no more often than was requested [1.1].
  virtual void on_next(T item) = 0;
};

template <class T>
class Publisher {
 public:
  using Item = T;

  virtual ~Publisher() = default;

  /// Keeps the subscriber until the stream ends or is cancelled [3.13]. Throws `std::invalid_argument` if it
  /// is null; every other failure is a signal [1.9].
  virtual void subscribe(std::shared_ptr<Subscriber<T>> subscriber) = 0;
};

}  // namespace weft
