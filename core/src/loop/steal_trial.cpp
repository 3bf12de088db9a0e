#include "loop/steal_trial.hpp"

#include <algorithm>
#include <utility>

#include <weft/detail/tuning.hpp>

namespace weft::detail {

using std::chrono::nanoseconds;

namespace {

double rate_between(const Progress& from, const Progress& to) noexcept {
  return static_cast<double>(to.operations - from.operations) /
         static_cast<double>((to.time - from.time).count());
}

}  // namespace

nanoseconds StealGate::next_interval(bool alone_is_faster) noexcept {
  const bool repeated = std::exchange(alone_was_faster_, alone_is_faster) == alone_is_faster;
  return last_interval_ = std::clamp(repeated ? 4 * last_interval_ : nanoseconds(),
                                     tuning::shortest_trial_interval, tuning::longest_trial_interval);
}

void StealGate::review(const Progress& progress) noexcept {
  const double rate_to_beat = rate_to_beat_.load(std::memory_order_relaxed);
  if (rate_to_beat == 0) [[likely]] {
    if (windows_ != 0) windows_ = 0;  // Thieves read this line.
    return;
  }
  if (windows_ != 0 && progress.time - window_.time < tuning::trial_window) return;
  const Progress before = std::exchange(window_, progress);
  if (windows_++ == 0) {
    closed_until_ = never;
    return;
  }
  if (windows_ == 2) return;  // The first window is spent on getting cache lines and biases back.

  // One slow window may be the kernel's doing, and a loop that is still speeding up may yet win.
  const double rate = rate_between(before, progress);
  const double previous = std::exchange(last_rate_, rate);
  const bool lags = rate < rate_to_beat;
  const bool lost =
      lags && windows_ > 3 && previous < rate_to_beat && rate <= tuning::speedup_margin * previous;
  const bool on_trial = closed_until_ == never;
  if (on_trial && lost) pays_until_.store(progress.time + next_interval(false), std::memory_order_relaxed);
  if (on_trial && !lags) closed_until_ = progress.time + next_interval(true);
  if (lost || progress.time >= closed_until_) {
    windows_ = 0;
    open();
  }
}

void StealTrial::begin(const Progress& progress) noexcept {
  window_ = progress;
  warm_ = false;
  steals_ = 0;
}

bool StealTrial::review_due(TimePoint time) const noexcept {
  return time - window_.time >= tuning::trial_window;
}

std::optional<double> StealTrial::review(const Progress& progress) noexcept {
  const Progress before = std::exchange(window_, progress);
  const bool ran_dry = std::exchange(steals_, 0) > 1;
  if (!std::exchange(warm_, true)) return std::nullopt;
  const nanoseconds elapsed = progress.time - before.time;
  const bool cheap = (progress.operations - before.operations) * tuning::crossing_cost > 2 * elapsed;
  const bool contended = (progress.crossings - before.crossings) * tuning::crossing_cost > elapsed / 2;
  return cheap && (contended || ran_dry) ? std::optional(rate_between(before, progress)) : std::nullopt;
}

}  // namespace weft::detail
