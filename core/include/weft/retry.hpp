// Calling again after a failure. Any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/task.hpp>
#include <weft/time.hpp>

namespace weft {

struct RetryBudgetOptions {
  /// The retries that each call earns: with 0.2, retries add at most a fifth to the load.
  double ratio = 0.2;
  /// The retries that each second earns, so that rare calls are retried too.
  double per_second = 1;
  /// The most that can be saved up, and what the budget starts with.
  double burst = 10;
};

/// Limits the retries of many calls together, so that they cannot multiply the load on a service that is
/// already failing. Copies share the balance. Nothing here waits.
class RetryBudget {
 public:
  /// Throws `std::invalid_argument` unless each option is finite and not negative.
  explicit RetryBudget(const RetryBudgetOptions& options = {});
  RetryBudget(const RetryBudget&) = default;
  RetryBudget& operator=(const RetryBudget&) = default;

  /// Notes a first attempt.
  void deposit() const noexcept;

  /// Pays for one retry, or returns false.
  [[nodiscard]] bool try_withdraw() const noexcept;

 private:
  struct Balance;
  std::shared_ptr<Balance> balance_;
};

/// False for the errors that another attempt would only repeat: `std::logic_error`, `CircuitOpen`, `Deadlock`
/// and `RuntimeStopped`.
bool may_be_transient(const std::exception& error) noexcept;

struct RetryPolicy {
  /// With the first. Zero throws `std::invalid_argument`.
  std::size_t attempts = 3;
  /// The first pause. Each is twice the last, up to `max_backoff`.
  Delay backoff = std::chrono::milliseconds(100);
  Delay max_backoff = std::chrono::seconds(10);
  /// Takes up to a quarter off each pause, so that callers that failed together do not return together.
  bool jitter = true;
  /// After this, one attempt is cancelled and fails with `TimedOut`.
  Delay attempt_timeout = std::chrono::nanoseconds::max();
  std::optional<RetryBudget> budget{};
  /// Whether an exception is worth another attempt.
  std::function<bool(const std::exception&)> retry_if = may_be_transient;
};

namespace detail {

void begin_attempts(const RetryPolicy& policy);

/// The pause after this many attempts, or nothing if there is to be no other.
std::optional<std::chrono::nanoseconds> next_pause(const RetryPolicy& policy, std::size_t attempts) noexcept;

}  // namespace detail

/// Calls `call` until it succeeds, and returns its result. An attempt has failed if it throws, or if
/// `is_failure` holds for its result. The last attempt's exception or result is passed on. An attempt is the
/// last if the policy allows no other, or if the pause would reach the caller's deadline. Cancellation is
/// never retried.
template <class F, class IsFailure = std::nullptr_t>
std::invoke_result_t<F&> retry(const RetryPolicy& policy, F&& call, const IsFailure& is_failure = nullptr) {
  detail::begin_attempts(policy);
  for (std::size_t attempts = 1;; ++attempts) {
    std::optional<std::chrono::nanoseconds> pause;
    try {
      if constexpr (std::is_null_pointer_v<IsFailure>) {
        return with_timeout(policy.attempt_timeout, call);
      } else {
        std::invoke_result_t<F&> result = with_timeout(policy.attempt_timeout, call);
        if (is_failure(std::as_const(result))) pause = detail::next_pause(policy, attempts);
        if (!pause) return result;
      }
    } catch (const std::exception& error) {
      if (policy.retry_if(error)) pause = detail::next_pause(policy, attempts);
      if (!pause) throw;
    }
    sleep_for(*pause);
  }
}

}  // namespace weft
