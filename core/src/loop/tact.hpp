// When a thief does more harm than good.
//
// A message between two cores costs several cache misses, and ends the favour of the locks on both sides.
// That is many times the cost of a handler that does little, so such actors are faster on one loop than on
// two. Nothing tells them beforehand from independent ones, which are twice as fast. So a thief tries, and
// judges its loot: by whether it lasted, and by how often it led to a mailbox that another loop had used
// last. After each poor haul it keeps away from quick loops for twice as long. A slow or stuck loop is robbed
// all the same.
//
// But a loop may be slow only because it is being robbed. So a thief that has had nothing but trifles for a
// while calls a short truce, in which that loop can show its own pace.
#pragma once

#include <chrono>
#include <cstdint>

#include <weft/time.hpp>

namespace weft::detail {

/// The time that a loop has lately spent for each unit of budget.
enum class Pace : std::uint8_t {
  chatty,  ///< It does little but pass messages.
  brisk,   ///< It does less for a message than it would cost to pass that to another core.
  slow,    ///< Or unknown.
};

/// A clock that leaves out what the calling loop has lost to crossings. By the real one, a theft would make a
/// quick loop look slow, and so invite the next.
TimePoint own_time() noexcept;

Pace pace_of(int operations, std::chrono::nanoseconds elapsed) noexcept;

/// One for each loop, which alone touches it.
class Tact {
 public:
  bool allows(Pace victim) const noexcept { return now() >= (victim > spared_ ? truce_end_ : respite_end_); }

  void loot_taken() noexcept;
  void count(int operations) noexcept { operations_ += operations; }

  /// While the loot lasts: whether it had better go back.
  bool regrets() noexcept;

  void loot_ended() noexcept;

 private:
  TimePoint theft_;
  std::int64_t operations_ = 0;  ///< Since `theft_`.
  TimePoint judged_;
  std::uint64_t crossings_ = 0;  ///< The thread's count at `judged_`.
  bool regretted_ = false;

  Pace spared_ = Pace::chatty;  ///< This and quicker, until `respite_end_`.
  TimePoint respite_end_;
  std::chrono::nanoseconds respite_{};

  std::int64_t trifles_ = 0;  ///< Such hauls in a row.
  TimePoint truce_end_;
};

}  // namespace weft::detail
