// From a body to the protocol: a task runs the body, and its sink waits for demand.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/bell.hpp>
#include <weft/flow/detail/body.hpp>
#include <weft/flow/protocol.hpp>
#include <weft/future.hpp>

namespace weft::flow::detail {

/// The subscription to a flow. It only records what the subscriber wants, and one task sends every signal
/// after `on_subscribe`. So signals are serial [1.3], and a `request` never recurses [3.3].
class Outlet final : public Subscription, public Gate {
 public:
  using Run = SharedFunction<void(Outlet&, SubscriberBase&)>;

  /// All of `Publisher::subscribe`. `run` runs the body, and hands each item over through `deliver`.
  static void open(std::shared_ptr<SubscriberBase> subscriber, const Run& run);

  void request(std::int64_t count) noexcept override;
  void cancel() noexcept override { stop(State::cancelled); }

  void wait(ext::FunctionRef<bool()> ended) override;
  void look_again() noexcept override { requested_.ring(); }

  /// Waits for a unit of demand and calls `on_next`. Returns as a sink does.
  bool deliver(auto&& on_next) {
    if (credit_ == 0) wait_for_demand();
    if (!is_open() && !owed_) return false;
    owed_ = false;
    --credit_;
    signalling_ = true;
    on_next();
    signalling_ = false;
    return is_open();
  }

 private:
  enum class State : std::uint8_t { open, bad_request, cancelled };
  class Delivery;

  /// Relaxed: the state guards no data, and `stop` also cancels the task.
  bool is_open() const noexcept { return state_.load(std::memory_order_relaxed) == State::open; }

  void wait_for_demand();
  void stop(State reason) noexcept;
  void attach(const Future<>& task) noexcept;
  /// From here on the subscription counts as cancelled [1.6]. Returns the state before.
  State retire() noexcept;

  /// Requested, and not yet moved to `credit_`. `seq_cst`, for the bell.
  std::atomic<std::int64_t> demand_{0};
  Bell requested_;
  std::int64_t credit_ = 0;  ///< The task's own.
  bool signalling_ = false;  ///< Left set by an `on_next` that throws. The task's own.
  /// The next item has passed the gate, and would be lost if `cancel` held it back [2.8]. The task's own.
  bool owed_ = false;
  ext::SpinLock lock_;
  std::atomic<State> state_{State::open};  ///< Written under `lock_`.
  Future<> task_;                          ///< Under `lock_`.
};

template <class T>
class BodyPublisher final : public Publisher<T> {
 public:
  explicit BodyPublisher(const auto& body)
      : run_([body](Outlet& outlet, SubscriberBase& base) {
          auto& subscriber = static_cast<Subscriber<T>&>(base);
          body(relay(Downstream{.gate = &outlet},
                     [&](T&& item) { return outlet.deliver([&] { subscriber.on_next(std::move(item)); }); }));
        }) {}

  void subscribe(std::shared_ptr<Subscriber<T>> subscriber) override {
    Outlet::open(std::move(subscriber), run_);
  }

 private:
  Outlet::Run run_;
};

}  // namespace weft::flow::detail
