// The pauses between attempts, for everything that tries again.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <weft/time.hpp>

namespace weft::detail {

/// `first`, doubled for each earlier failure, up to `longest`.
inline std::chrono::nanoseconds backoff_pause(Delay first, Delay longest,
                                              std::size_t earlier_failures) noexcept {
  std::chrono::nanoseconds pause = std::min(first.length(), longest.length());
  for (std::size_t i = 0; i < std::min<std::size_t>(earlier_failures, 63); ++i)
    pause += std::min(pause, longest.length() - pause);
  return pause;
}

/// Takes up to a quarter off `pause`. A hash of the clock is random enough, and lets a simulation repeat
/// itself.
inline std::chrono::nanoseconds jittered(std::chrono::nanoseconds pause) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = static_cast<std::uint64_t>(now().time_since_epoch().count()) * golden_ratio;
  return pause - pause / 1024 * static_cast<std::int64_t>(hash >> 56);
}

}  // namespace weft::detail
