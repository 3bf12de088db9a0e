#include <weft/flow/detail/outlet.hpp>

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/flow/options.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

namespace {

/// Calls a subscriber. False if it threw, which nobody but the error handler can be told [2.13].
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

/// The task of one subscription. It owes the subscriber a last signal, also if it never gets to run.
class Outlet::Delivery {
 public:
  Delivery(std::shared_ptr<Outlet> outlet, std::shared_ptr<SubscriberBase> subscriber, const Run& run)
      : outlet_(std::move(outlet)), subscriber_(std::move(subscriber)), run_(run) {}
  Delivery(Delivery&&) noexcept = default;
  ~Delivery() {
    if (subscriber_) end(std::make_exception_ptr(Aborted()));
  }

  void operator()() {
    std::exception_ptr error;
    try {
      run_(*outlet_, *subscriber_);
    } catch (const Cancelled&) {
      error = std::make_exception_ptr(Aborted());
    } catch (...) {
      error = std::current_exception();
      if (outlet_->signalling_) {
        report_error("subscriber", error);
        outlet_->cancel();
      }
    }
    end(error);
  }

  void end(std::exception_ptr error) noexcept {
    const std::shared_ptr<SubscriberBase> subscriber = std::move(subscriber_);
    const State state = outlet_->retire();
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
  std::shared_ptr<Outlet> outlet_;
  std::shared_ptr<SubscriberBase> subscriber_;  ///< Null once it has had its last signal.
  Run run_;
};

void Outlet::open(std::shared_ptr<SubscriberBase> subscriber, const Run& run) {
  if (!subscriber) throw std::invalid_argument("subscribe was given a null subscriber (rule 1.9)");
  const auto outlet = std::make_shared<Outlet>();
  if (!signal([&] { subscriber->on_subscribe(outlet); })) return outlet->cancel();

  Delivery delivery(outlet, std::move(subscriber), run);
  const std::exception_ptr refusal = outcome_of([] { ext::require_loop("subscribing to a flow"); });
  if (refusal || !outlet->is_open()) return delivery.end(refusal);
  outlet->attach(spawn(std::move(delivery)).detach());

  // Subscribing must return normally [1.9]. The caller's next wait throws in place of this one.
  if (const ext::RunContext* caller = ext::RunContext::current();
      caller == nullptr || !caller->interrupted()) {
    outcome_of([] { yield(); });
  }
}

void Outlet::request(std::int64_t count) noexcept {
  if (count < 1) return stop(State::bad_request);
  std::int64_t before = demand_.load();
  while (!demand_.compare_exchange_weak(before, before > unbounded - count ? unbounded : before + count)) {
  }
  requested_.ring();
}

void Outlet::wait_for_demand() {
  if (demand_.load() == 0) requested_.wait([this] { return demand_.load() != 0; });
  credit_ = demand_.exchange(0);
}

void Outlet::wait(ext::FunctionRef<bool()> ended) {
  if (credit_ == 0) {
    requested_.wait([&] { return demand_.load() != 0 || ended(); });
    credit_ = demand_.exchange(0);
  }
  // A `cancel` from another thread may not have reached the task yet.
  if (!is_open()) throw Cancelled();
  owed_ = credit_ != 0;
}

void Outlet::stop(State reason) noexcept {
  ext::SpinGuard guard(lock_);
  if (!is_open()) return;
  state_.store(reason, std::memory_order_relaxed);
  const Future<> task = std::move(task_);
  guard.unlock();
  if (task.valid()) task.cancel();
}

void Outlet::attach(const Future<>& task) noexcept {
  ext::SpinGuard guard(lock_);
  if (is_open()) {
    task_ = task;
  } else {
    guard.unlock();
    task.cancel();
  }
}

Outlet::State Outlet::retire() noexcept {
  const ext::SpinGuard guard(lock_);
  task_ = {};
  return state_.exchange(State::cancelled, std::memory_order_relaxed);
}

}  // namespace weft::flow::detail
