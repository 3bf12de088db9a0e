#include <weft/retry.hpp>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>

#include <weft/circuit_breaker.hpp>
#include <weft/detail/backoff.hpp>
#include <weft/errors.hpp>

namespace weft {

struct RetryBudget::Balance {
  explicit Balance(const RetryBudgetOptions& its_options) noexcept
      : options(its_options), retries(options.burst) {}

  void add(double earned) noexcept { retries = std::min(options.burst, retries + earned); }

  const RetryBudgetOptions options;
  std::mutex mutex;  ///< Guards the rest.
  double retries;
  std::optional<TimePoint> last_withdrawal;
};

RetryBudget::RetryBudget(const RetryBudgetOptions& options) : balance_(std::make_shared<Balance>(options)) {
  for (const double option : {options.ratio, options.per_second, options.burst}) {
    if (!std::isfinite(option) || option < 0)
      throw std::invalid_argument("the options of a retry budget must be finite and not negative");
  }
}

void RetryBudget::deposit() const noexcept {
  const std::lock_guard lock(balance_->mutex);
  balance_->add(balance_->options.ratio);
}

bool RetryBudget::try_withdraw() const noexcept {
  const std::lock_guard lock(balance_->mutex);
  const TimePoint time = now();
  const std::chrono::duration<double> passed =
      time - std::exchange(balance_->last_withdrawal, time).value_or(time);
  balance_->add(std::max(passed.count(), 0.0) * balance_->options.per_second);
  constexpr double rounding = 1e-9;  // Ten times 0.1 is less than 1.
  if (balance_->retries < 1 - rounding) return false;
  balance_->retries -= 1;
  return true;
}

bool may_be_transient(const std::exception& error) noexcept {
  return dynamic_cast<const std::logic_error*>(&error) == nullptr &&
         dynamic_cast<const CircuitOpen*>(&error) == nullptr &&
         dynamic_cast<const Deadlock*>(&error) == nullptr &&
         dynamic_cast<const RuntimeStopped*>(&error) == nullptr;
}

void detail::begin_attempts(const RetryPolicy& policy) {
  if (policy.attempts == 0) throw std::invalid_argument("retry needs at least one attempt");
  checkpoint();
  if (policy.budget) policy.budget->deposit();
}

std::optional<std::chrono::nanoseconds> detail::next_pause(const RetryPolicy& policy,
                                                           std::size_t attempts) noexcept {
  std::chrono::nanoseconds pause = backoff_pause(policy.backoff, policy.max_backoff, attempts - 1);
  if (policy.jitter) pause = jittered(pause);
  if (attempts >= policy.attempts || Delay(pause).from_now() >= this_task::deadline()) return std::nullopt;
  if (policy.budget && !policy.budget->try_withdraw()) return std::nullopt;
  return pause;
}

}  // namespace weft
