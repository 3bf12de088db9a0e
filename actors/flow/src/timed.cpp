#include <weft/detail/backoff.hpp>
#include <weft/flow/detail/timed.hpp>

#include <algorithm>
#include <stdexcept>

#include <weft/flow/sources.hpp>

namespace weft::flow::detail {

bool RateLimiter::try_take() noexcept {
  if (const TimePoint present = now(); present >= period_end_) {
    period_end_ = period_.after(present);
    remaining_ = count_;
  }
  if (remaining_ == 0) return false;
  --remaining_;
  return true;
}

void RateLimiter::take() {
  while (!try_take()) sleep_until(period_end_);
}

Flow<std::int64_t> ticks(Delay period) {
  if (period.length().count() == 0) throw std::invalid_argument("flow::interval needs a period above zero");
  return erased<std::int64_t>([period](Sink<std::int64_t> sink) {
    TimePoint due = period.from_now();
    for (std::int64_t number = 0;; ++number) {
      sleep_until(due);
      if (!sink(std::int64_t{number})) return false;
      due = period.after(due + std::max<std::int64_t>((now() - due) / period.length(), 0) * period.length());
    }
  });
}

bool retry(const RetryOptions& options, ext::FunctionRef<Attempt(bool& gave_item)> run,
           ext::FunctionRef<bool(const std::exception&)> worth_retrying) {
  const std::chrono::nanoseconds longest = options.max_backoff.length();
  // Giving items does not make a run healthy by itself, because a flow may fail at the same item each time.
  const Delay healthy_after = options.healthy_after.value_or(
      std::max<std::chrono::nanoseconds>(longest, std::chrono::milliseconds(100)));
  for (std::size_t attempts = 1;; ++attempts) {
    const TimePoint healthy_at = healthy_after.from_now();
    bool gave_item = false;
    const Attempt attempt = run(gave_item);
    if (!attempt.error) return attempt.wanted;
    if (gave_item && now() > healthy_at) attempts = 1;
    try {
      std::rethrow_exception(attempt.error);
    } catch (const std::exception& error) {
      if (attempts == options.attempts || !worth_retrying(error)) throw;
    }
    const std::chrono::nanoseconds pause =
        weft::detail::backoff_pause(options.backoff, longest, attempts - 1);
    sleep_for(options.jitter ? weft::detail::jittered(pause) : pause);
  }
}

}  // namespace weft::flow::detail
