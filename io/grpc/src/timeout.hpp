// The value of `grpc-timeout`: up to eight digits and a unit.
#pragma once

#include <charconv>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/grpc/status.hpp>
#include <weft/time.hpp>

namespace weft::grpc {

/// Rounded up, so that the server never gives up before the client. Nothing finer than a millisecond is sent,
/// so that calls with one timeout repeat a header that HTTP/2 can compress.
inline std::string format_timeout(Delay timeout) {
  using namespace std::chrono;
  constexpr std::int64_t most = 99'999'999;
  if (timeout.length() <= milliseconds(most))
    return std::to_string(ceil<milliseconds>(timeout.length()).count()) + 'm';
  if (timeout.length() <= seconds(most)) return std::to_string(ceil<seconds>(timeout.length()).count()) + 'S';
  return std::to_string(duration_cast<hours>(timeout.length()).count() + 1) + 'H';
}

/// Throws `Error`.
inline Delay parse_timeout(std::string_view text) {
  using namespace std::chrono;
  std::uint32_t count = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  switch (error == std::errc() && unit + 1 == text.data() + text.size() ? *unit : '?') {
    case 'H': return hours(count);
    case 'M': return minutes(count);
    case 'S': return seconds(count);
    case 'm': return milliseconds(count);
    case 'u': return microseconds(count);
    case 'n': return nanoseconds(count);
    default: throw Error(Code::internal, "the grpc-timeout is malformed");
  }
}

inline Error deadline_exceeded() { return {Code::deadline_exceeded, "the call's deadline has passed"}; }

}  // namespace weft::grpc
