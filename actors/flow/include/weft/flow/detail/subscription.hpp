// Turns a body into a publisher. A task runs the body, with a sink that waits for demand. Numbers in brackets
// are rules of Reactive Streams.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include <weft/ext/notify.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/body.hpp>
#include <weft/flow/protocol.hpp>
#include <weft/future.hpp>

namespace weft::flow::detail {

/// The subscription to a flow. It only records what the subscriber wants, and one task sends every signal
/// after `on_subscribe`. So signals are serial [1.3], and a `request` never recurses [3.3].
class FlowSubscription final : public Subscription, public DemandGate {
 public:
  using Run = SharedFunction<void(FlowSubscription&, SubscriberBase&)>;

  /// Implements `Publisher::subscribe`. `run` runs the body, and passes each item on through `deliver`.
  static void open(std::shared_ptr<SubscriberBase> subscriber, const Run& run);

  void request(std::int64_t count) noexcept override;
  void cancel() noexcept override { stop(State::cancelled); }

  void wait(ext::FunctionRef<bool()> ended) override;
  void notify() noexcept override { requested_.notify(); }

  /// Waits for a unit of demand and calls `on_next`. Returns as a sink does.
  bool deliver(auto&& on_next) {
    if (credit_ == 0) [[unlikely]]
      wait_for_demand();
    if (committed_) [[unlikely]] {
      committed_ = false;
    } else if (!is_open()) [[unlikely]] {
      return false;
    }
    --credit_;
    try {
      on_next();
    } catch (...) {
      signal_threw_ = true;
      throw;
    }
    return is_open();
  }

 private:
  enum class State : std::uint8_t { open, bad_request, cancelled };
  class Signaller;

  /// Relaxed: the state guards no data, and `stop` also cancels the task.
  bool is_open() const noexcept { return state_.load(std::memory_order_relaxed) == State::open; }

  void wait_for_demand();
  void stop(State reason) noexcept;
  void attach(const Future<>& task) noexcept;
  /// From here on the subscription counts as cancelled [1.6]. Returns the state before.
  State terminate() noexcept;

  /// Demand that the task has not yet moved to `credit_`. `seq_cst`, as `AtomicNotify` needs.
  std::atomic<std::int64_t> demand_{0};
  ext::AtomicNotify requested_;

  // Only the task uses these four.
  const PipeCore* pipe_ = nullptr;  ///< The subscriber's `target_pipe`, if it has one.
  std::int64_t credit_ = 0;         ///< Demand that has been taken and not yet used.
  bool signal_threw_ = false;
  /// The source has been allowed to take the next item, which would be lost if `cancel` held it back [2.8].
  bool committed_ = false;

  ext::SpinLock lock_;
  std::atomic<State> state_{State::open};  ///< Written under `lock_`.
  Future<> task_;                          ///< Under `lock_`.
};

template <class T>
class BodyPublisher final : public Publisher<T> {
 public:
  explicit BodyPublisher(const auto& body)
      : run_([body](FlowSubscription& subscription, SubscriberBase& base) {
          auto& subscriber = static_cast<Subscriber<T>&>(base);
          body(with_hooks_of(SinkHooks{.gate = &subscription}, [&](T&& item) {
            return subscription.deliver([&] { subscriber.on_next(std::move(item)); });
          }));
        }) {}

  void subscribe(std::shared_ptr<Subscriber<T>> subscriber) override {
    FlowSubscription::open(std::move(subscriber), run_);
  }

 private:
  FlowSubscription::Run run_;
};

}  // namespace weft::flow::detail
