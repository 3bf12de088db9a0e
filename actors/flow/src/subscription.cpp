#include <weft/flow/detail/subscription.hpp>

#include <optional>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/options.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

namespace {

/// Calls a subscriber. False if the subscriber threw. Only the error handler can be told of that [2.13].
bool signal(ext::FunctionRef<void()> call) noexcept {
  try {
    call();
    return true;
  } catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): it was asked to end
  } catch (...) {
    report_error("subscriber", std::current_exception());
  }
  return false;
}

}  // namespace

/// The function of a subscription's task. It sends the subscriber's last signal, from its destructor if the
/// task never runs.
class FlowSubscription::Signaller {
 public:
  Signaller(std::shared_ptr<FlowSubscription> subscription, std::shared_ptr<SubscriberBase> subscriber,
            const Run& run)
      : subscription_(std::move(subscription)), subscriber_(std::move(subscriber)), run_(run) {}
  Signaller(Signaller&&) noexcept = default;
  ~Signaller() {
    if (subscriber_) end(std::make_exception_ptr(Aborted()));
  }

  void operator()() {
    std::exception_ptr error;
    try {
      std::optional<ProducerGroup::Member> producer;
      subscription_->pipe_ = subscriber_->target_pipe();
      if (subscription_->pipe_ != nullptr) producer.emplace(subscription_->pipe_->producers());
      run_(*subscription_, *subscriber_);
    } catch (const Cancelled&) {
      error = std::make_exception_ptr(Aborted());
    } catch (...) {
      error = std::current_exception();
      if (subscription_->signal_threw_) {
        report_error("subscriber", error);
        subscription_->cancel();
      }
    }
    end(error);
  }

  void end(std::exception_ptr error) noexcept {
    const std::shared_ptr<SubscriberBase> subscriber = std::move(subscriber_);
    const State state = subscription_->terminate();
    if (state == State::cancelled) return;
    if (state == State::bad_request) {
      error =
          std::make_exception_ptr(std::invalid_argument("request needs a count of at least 1 (rule 3.9)"));
    }
    const auto last = [&] {
      signal([&] { error ? subscriber->on_error(error) : subscriber->on_complete(); });
    };
    if (state == State::open && !this_task::cancelled()) return last();
    const auto despite_cancellation = defer(last);
  }

 private:
  std::shared_ptr<FlowSubscription> subscription_;
  std::shared_ptr<SubscriberBase> subscriber_;  ///< Null once it has had its last signal.
  Run run_;
};

void FlowSubscription::open(std::shared_ptr<SubscriberBase> subscriber, const Run& run) {
  if (!subscriber) throw std::invalid_argument("subscribe was given a null subscriber (rule 1.9)");
  const auto subscription = std::make_shared<FlowSubscription>();
  if (!signal([&] { subscriber->on_subscribe(subscription); })) return subscription->cancel();

  Signaller signaller(subscription, std::move(subscriber), run);
  const std::exception_ptr refusal = outcome_of([] { ext::require_loop("subscribing to a flow"); });
  if (refusal || !subscription->is_open()) return signaller.end(refusal);
  subscription->attach(spawn(std::move(signaller)).detach());

  // Subscribing must return normally [1.9], so this yield may not throw. A cancelled caller gets `Cancelled`
  // from its next wait.
  if (const ext::RunContext* caller = ext::RunContext::current();
      caller == nullptr || !caller->interrupted()) {
    outcome_of([] { yield(); });
  }
}

void FlowSubscription::request(std::int64_t count) noexcept {
  if (count < 1) return stop(State::bad_request);
  std::int64_t before = demand_.load();
  while (!demand_.compare_exchange_weak(before, before > unbounded - count ? unbounded : before + count)) {
  }
  requested_.notify();
}

void FlowSubscription::wait_for_demand() {
  if (demand_.load() == 0) {
    StageWait known([this](ext::Parties& parties) {
      if (demand_.load() == 0) pipe_->add_reader_to(parties);
    });
    requested_.wait(
        other_stage, [this] { return demand_.load() != 0; }, never, pipe_ != nullptr ? &known : nullptr);
  }
  credit_ = demand_.exchange(0);
}

void FlowSubscription::wait(ext::FunctionRef<bool()> ended) {
  if (credit_ == 0) {
    requested_.wait(other_stage, [&] { return demand_.load() != 0 || ended(); });
    credit_ = demand_.exchange(0);
  }
  // A `cancel` from another thread may not have reached the task yet.
  if (!is_open()) throw Cancelled();
  committed_ = credit_ != 0;
}

void FlowSubscription::stop(State reason) noexcept {
  ext::SpinGuard guard(lock_);
  if (!is_open()) return;
  state_.store(reason, std::memory_order_relaxed);
  const Future<> task = std::move(task_);
  guard.unlock();
  if (task.valid()) task.cancel();
}

void FlowSubscription::attach(const Future<>& task) noexcept {
  ext::SpinGuard guard(lock_);
  if (is_open()) {
    task_ = task;
  } else {
    guard.unlock();
    task.cancel();
  }
}

FlowSubscription::State FlowSubscription::terminate() noexcept {
  const ext::SpinGuard guard(lock_);
  task_ = {};
  return state_.exchange(State::cancelled, std::memory_order_relaxed);
}

}  // namespace weft::flow::detail
