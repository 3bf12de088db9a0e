#include "loop/timer_wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include <weft/ext/sort.hpp>

namespace weft::detail {

void TimerWheel::insert(ext::Alarm& alarm) noexcept {
  if (alarm.deadline_ > never - Ticks(1)) return endless_.push_back(alarm);
  const auto since_epoch = std::max(alarm.deadline_, TimePoint{}).time_since_epoch();
  const auto tick = static_cast<std::uint64_t>(std::chrono::ceil<Ticks>(since_epoch).count());
  if (tick <= present_) return overdue_.push_back(alarm);
  const int level = (63 - std::countl_zero(tick ^ present_)) / digit_bits;
  const std::uint64_t slot = (tick >> (level * digit_bits)) % slot_count;
  levels_[level].slots[slot].push_back(alarm);
  levels_[level].slots_in_use |= std::uint64_t{1} << slot;
  levels_in_use_ |= 1U << level;
}

std::optional<TimerWheel::Slot> TimerWheel::next_slot() noexcept {
  for (; levels_in_use_ != 0; levels_in_use_ &= levels_in_use_ - 1) {
    const int index = std::countr_zero(levels_in_use_);
    Level& level = levels_[index];
    for (; level.slots_in_use != 0; level.slots_in_use &= level.slots_in_use - 1) {
      const auto slot = static_cast<std::uint64_t>(std::countr_zero(level.slots_in_use));
      if (level.slots[slot].empty()) continue;
      const int shift = index * digit_bits;
      return Slot{&level.slots[slot], ((present_ >> shift) / slot_count * slot_count + slot) << shift};
    }
  }
  return std::nullopt;
}

TimePoint TimerWheel::next_deadline() noexcept {
  if (!overdue_.empty()) return TimePoint{};
  const std::optional<Slot> slot = next_slot();
  return slot ? TimePoint(Ticks(slot->start)) : never;
}

void TimerWheel::advance(TimePoint now) noexcept {
  const auto tick = static_cast<std::uint64_t>(std::chrono::floor<Ticks>(now.time_since_epoch()).count());
  release_overdue();
  for (auto slot = next_slot(); slot && slot->start <= tick; slot = next_slot()) {
    present_ = slot->start;
    while (ext::Alarm* alarm = slot->alarms->pop_front()) insert(*alarm);
    release_overdue();
  }
  present_ = tick;
}

void TimerWheel::release_overdue() noexcept {
  TimePoint previous = TimePoint::min();
  for (const ext::Alarm& alarm : overdue_) {
    if (std::exchange(previous, alarm.deadline_) > alarm.deadline_) {
      std::vector<ext::Alarm*> all;
      while (ext::Alarm* each = overdue_.pop_front()) all.push_back(each);
      for (ext::Alarm* each : ext::sorted_by(std::move(all), &ext::Alarm::deadline))
        overdue_.push_back(*each);
      break;
    }
  }
  due_.append(overdue_);
}

}  // namespace weft::detail
