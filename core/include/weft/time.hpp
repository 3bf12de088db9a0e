#pragma once

#include <chrono>

namespace weft {

using TimePoint = std::chrono::steady_clock::time_point;

/// The deadline of what has none.
inline constexpr TimePoint never = TimePoint::max();

/// The steady clock, or virtual time in a simulation. Any thread.
TimePoint now() noexcept;

/// Any `std::chrono` duration, as a parameter. A negative one counts as zero, and one too long for the
/// clock, such as `hours::max()`, as for ever.
class Delay {
 public:
  template <class Rep, class Period>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Delay(std::chrono::duration<Rep, Period> length) noexcept {
    constexpr std::chrono::duration<double> longest = std::chrono::years(200);
    if (std::chrono::duration<double>(length) > longest) {
      length_ = std::chrono::nanoseconds::max();
    } else if (length.count() > 0) {
      length_ = std::chrono::ceil<std::chrono::nanoseconds>(length);
    }
  }

  constexpr std::chrono::nanoseconds length() const noexcept { return length_; }

  /// When the delay ends if it begins at `start`.
  constexpr TimePoint after(TimePoint start) const noexcept {
    return length_ < never - start ? start + length_ : never;
  }
  TimePoint from_now() const noexcept { return after(now()); }

 private:
  std::chrono::nanoseconds length_{0};
};

}  // namespace weft
