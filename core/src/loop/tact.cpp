#include "loop/tact.hpp"

#include <algorithm>
#include <utility>

#include <weft/ext/biased_lock.hpp>

namespace weft::detail {

namespace {
using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// What it costs two loops together when one takes a mailbox from the other.
constexpr nanoseconds crossing_cost = 500ns;

/// Far longer than two loops take to settle down after a theft.
constexpr nanoseconds lasting = 1ms;

/// Long enough to make the trials cost a few percent at most.
constexpr nanoseconds longest_respite = 32ms;

/// Enough for a whole slice of the victim's.
constexpr nanoseconds truce = 2ms;
constexpr int trifles_before_truce = 16;
}  // namespace

TimePoint own_time() noexcept { return now() - static_cast<std::int64_t>(bias.crossings) * crossing_cost; }

Pace pace_of(int operations, nanoseconds elapsed) noexcept {
  constexpr int few = 64;
  const int counted = std::max(operations, few);
  if (elapsed < counted * 32ns) return Pace::chatty;
  return elapsed < counted * 160ns ? Pace::brisk : Pace::slow;
}

void Tact::loot_taken() noexcept {
  theft_ = judged_ = now();
  operations_ = 0;
  crossings_ = bias.crossings;
  regretted_ = false;
}

bool Tact::regrets() noexcept {
  const TimePoint time = now();
  if (time - judged_ < lasting / 4) return false;
  const auto crossings =
      static_cast<std::int64_t>(bias.crossings - std::exchange(crossings_, bias.crossings));
  return regretted_ = crossings * crossing_cost > time - std::exchange(judged_, time);
}

void Tact::loot_ended() noexcept {
  const TimePoint time = now();
  const bool brief = time - theft_ < lasting;
  const bool trifle = regretted_ || (brief && operations_ * crossing_cost > time - theft_);
  respite_ = brief || trifle ? std::clamp(2 * respite_, lasting, longest_respite) : 0ns;
  respite_end_ = time + respite_;
  spared_ = trifle ? Pace::brisk : Pace::chatty;
  trifles_ = trifle ? trifles_ + 1 : 0;
  if (trifles_ >= trifles_before_truce && time >= truce_end_ + longest_respite) truce_end_ = time + truce;
}

}  // namespace weft::detail
