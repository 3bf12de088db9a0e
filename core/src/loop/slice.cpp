#include "loop/slice.hpp"

#include <algorithm>
#include <utility>

#include "support/host.hpp"

namespace weft::detail {

using std::chrono::nanoseconds;

Priority Slice::begin(TimePoint present, bool has_normal, bool has_background) noexcept {
  if (simulation != nullptr) [[unlikely]]
    return begin_simulated(has_normal, has_background);
  // Tasks that are behind get as long as timers and I/O have just had, or new requests would crowd out the
  // rest of the old ones.
  if (!another_follows(has_normal))
    phase_end_ = expired_ ? present + std::min(present - last_reading_, tuning::longest_task_phase) : present;
  // A thread that was held up finds background work due again, although nothing else has had a slice.
  const bool is_due = present >= background_due_ && priority_ == Priority::normal;
  priority_ = has_background && (is_due || !has_normal) ? Priority::background : Priority::normal;
  deadline_ = present + tuning::slice;
  began_ = last_reading_ = present;
  expired_ = false;
  if (std::exchange(stride_is_short_, false)) lengthen_stride();
  if (priority_ == Priority::background) stride() = 1;
  local.budget_floor.store(0, std::memory_order_relaxed);
  local.budget = granted_ = stride() + tuning::budget_reserve;
  return priority_;
}

// Every dispatch goes to `renew_for_dispatch`, no stride cuts a budget, and no slice follows another.
Priority Slice::begin_simulated(bool has_normal, bool has_background) noexcept {
  renew_below_ = strides_[0] = strides_[1] = 2 * tuning::fixed_budget;
  expired_ = false;
  local.budget = granted_ = 2 * tuning::budget_reserve;
  return priority_ = simulation->begin_slice(has_normal, has_background);
}

void Slice::skip() noexcept {
  expired_ = false;
  local.budget_floor.store(0, std::memory_order_relaxed);
}

void Slice::end() noexcept {
  grant(0);
  operations_ += std::exchange(spent_, 0);
  local.budget_floor.store(0, std::memory_order_relaxed);
  if (priority_ != Priority::background) return;
  last_reading_ = now();
  background_due_ = last_reading_ + tuning::background_ratio * (last_reading_ - began_);
}

void Slice::lengthen_stride() noexcept { stride() = std::min(stride() * 3 / 2 + 1, tuning::longest_stride); }

void Slice::grant(int budget) noexcept {
  spent_ += granted_ - local.budget;
  local.budget = granted_ = budget;
}

bool Slice::renew(int reserve) noexcept {
  if (expired_ || simulation != nullptr) return false;
  const TimePoint present = now();
  const nanoseconds elapsed = present - std::exchange(last_reading_, present);
  stride_is_short_ = elapsed < tuning::slice / 8;
  if (elapsed > tuning::slice / 2) [[unlikely]] {
    const int spent = std::min(granted_ - local.budget, stride());
    stride() = std::max(1, static_cast<int>(spent * (tuning::slice / 4) / elapsed));
  } else if (priority_ == Priority::background && stride_is_short_) {
    lengthen_stride();
  }
  local.budget_floor.store(0, std::memory_order_relaxed);
  expired_ = present >= deadline_;
  grant(expired_ ? std::clamp(local.budget, 0, reserve) : stride() - 1 + reserve);
  return !expired_;
}

bool Slice::renew_for_dispatch() noexcept {
  if (simulation == nullptr) {
    // A slice runs something, even if the thread has been held up since it began.
    const bool is_first = !expired_ && spent_ == 0 && granted_ - local.budget == 1;
    return is_first || renew(tuning::budget_reserve);
  }
  const bool first = spent_ == 0;
  grant(simulation->begin_dispatch());
  expired_ = !first && simulation->slice_is_over(spent_);
  return !expired_;
}

void Slice::drop_reserve() noexcept { grant(std::min(local.budget, stride() - 1)); }

}  // namespace weft::detail
