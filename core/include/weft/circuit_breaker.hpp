// Failing at once while a service is down. Any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <weft/time.hpp>

namespace weft {

/// A circuit breaker has refused a call, which was not made.
struct CircuitOpen : std::runtime_error {
  CircuitOpen() : std::runtime_error("the circuit breaker is open") {}
};

struct CircuitBreakerOptions {
  /// How many failures in a row open the breaker.
  std::size_t failures = 5;
  /// How long it then refuses all calls, before it lets one through as a probe.
  Delay open_for = std::chrono::seconds(5);
  /// Whether an exception is the service's failure. Any other counts as a success. By default all are
  /// failures.
  std::function<bool(const std::exception&)> counts_if{};
};

/// Stops calls to a service that keeps failing. Copies share the state.
class CircuitBreaker {
 public:
  enum class State : std::uint8_t {
    closed,     ///< Calls pass.
    open,       ///< Calls throw `CircuitOpen`.
    half_open,  ///< A probe may pass, or is running. Its success closes the breaker, and its failure opens
                ///< it.
  };

  /// Throws `std::invalid_argument` if `failures` is zero.
  explicit CircuitBreaker(CircuitBreakerOptions options = {});
  CircuitBreaker(const CircuitBreaker&) = default;
  CircuitBreaker& operator=(const CircuitBreaker&) = default;

  /// Never waits.
  State state() const noexcept;

  /// Calls `function` and passes on its result or exception, or throws `CircuitOpen`. The call has failed if
  /// it throws, if `is_failure` holds for its result, or if the caller's deadline cancels it. Any other
  /// cancellation counts neither way. It counts as a wait.
  template <class F, class IsFailure = std::nullptr_t>
  std::invoke_result_t<F> call(F&& function, const IsFailure& is_failure = nullptr) const {
    AdmittedCall admitted(shared_);
    try {
      if constexpr (std::is_null_pointer_v<IsFailure>) {
        return std::forward<F>(function)();
      } else {
        std::invoke_result_t<F> result = std::forward<F>(function)();
        if (is_failure(std::as_const(result))) admitted.fail();
        return result;
      }
    } catch (...) {
      admitted.judge_exception();
      throw;
    }
  }

 private:
  struct Circuit;

  /// One call that has been let through. The destructor records its outcome.
  class AdmittedCall {
   public:
    explicit AdmittedCall(std::shared_ptr<Circuit> circuit);
    AdmittedCall(const AdmittedCall&) = delete;
    AdmittedCall& operator=(const AdmittedCall&) = delete;
    ~AdmittedCall();

    void fail() noexcept { verdict_ = Verdict::failure; }

    /// Call it in a `catch`.
    void judge_exception();

   private:
    enum class Verdict : std::uint8_t { success, failure, none };

    const std::shared_ptr<Circuit> circuit_;
    std::uint64_t generation_ = 0;
    Verdict verdict_ = Verdict::success;
  };

  std::shared_ptr<Circuit> shared_;
};

}  // namespace weft
