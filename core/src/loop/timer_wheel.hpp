#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

#include <weft/ext/alarm.hpp>
#include <weft/ext/list.hpp>

namespace weft::detail {

/// A hierarchical timing wheel. Time is counted in ticks and read as a number in base 64. An alarm sits at
/// the level of the highest digit in which its tick differs from the present one, and moves down as that
/// digit is reached. To disarm one is to unlink it; its slot is found empty later.
class TimerWheel {
 public:
  void insert(ext::Alarm& alarm) noexcept;

  /// False if there is surely no alarm that could fall due.
  bool in_use() const noexcept { return levels_in_use_ != 0 || !overdue_.empty(); }

  /// When `advance` next has something to do, or `never`.
  TimePoint next_deadline() noexcept;

  /// Makes the alarms that are due at `now` available to `pop_due`, in order of deadline.
  void advance(TimePoint now) noexcept;
  ext::Alarm* pop_due() noexcept { return due_.pop_front(); }

 private:
  using Alarms = ext::List<ext::Alarm, ext::Alarm>;
  using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 20'000>>;

  static constexpr int digit_bits = 6;
  static constexpr int slot_count = 1 << digit_bits;
  static constexpr int level_count = 8;  ///< Enough for every `TimePoint`.

  struct Level {
    std::uint64_t slots_in_use = 0;
    std::array<Alarms, slot_count> slots;
  };
  struct Slot {
    Alarms* alarms;
    std::uint64_t start;
  };

  std::optional<Slot> next_slot() noexcept;
  void release_overdue() noexcept;

  std::uint64_t present_ = 0;
  unsigned levels_in_use_ = 0;
  Alarms overdue_;  ///< Their ticks are not after the present one.
  Alarms due_;
  Alarms endless_;
  std::array<Level, level_count> levels_;
};

}  // namespace weft::detail
