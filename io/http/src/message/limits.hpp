// The limits on a request's size and speed that all versions of HTTP share, and the errors for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <weft/http/response.hpp>

#include <weft/io/ext/buffer.hpp>
#include <weft/time.hpp>

namespace weft::http {

inline std::string longer_than(std::size_t limit) {
  return " longer than " + std::to_string(limit) + " bytes";
}

inline Error head_too_large(std::size_t limit) { return {431, "the headers are" + longer_than(limit)}; }
inline Error body_too_large(std::size_t limit) { return {413, "the body is" + longer_than(limit)}; }
inline Error cut_short() { return {400, "the request is cut short"}; }
inline Error body_stalled() { return {408, "the body has stalled"}; }
inline Error no_memory() { return {503, "the server has no room for this now"}; }
inline Error unknown_expectation() { return {417, "only 100-continue can be expected"}; }

/// For a request that the client has left. No client is expected to see it.
inline constexpr int client_closed_request = 499;

/// The least size that is over `limit`, if there is one.
constexpr std::size_t just_over(std::size_t limit) noexcept { return limit + (limit != SIZE_MAX ? 1 : 0); }

/// Announcing a length costs a client nothing, so memory is set aside for it only once a 64th has arrived.
constexpr bool is_under_way(std::size_t arrived, std::size_t length) noexcept {
  constexpr std::size_t most_for_each_byte = 64;
  return arrived > length / most_for_each_byte;
}

/// Makes room in `buffer` for all of a body and `spare` bytes more, so that the body does not move again. It
/// does nothing unless the `arrived` bytes put the body under way.
inline void reserve_whole(io::Buffer& buffer, std::size_t arrived, std::size_t length,
                          std::size_t spare = 0) {
  if (arrived < length && is_under_way(arrived, length)) buffer.reserve(length - buffer.size() + spare);
}

/// Tells whether a peer sends or reads too slowly. It has no timer, so its user must ask now and then.
class ProgressTracker {
 public:
  /// Whether `limit` has passed since `arrived`, a running total, last grew by `least` bytes. The first call
  /// starts the clock.
  bool is_stalled(std::uint64_t arrived, std::size_t least, Delay limit) noexcept {
    if (deadline_ != never && arrived - arrived_ < least) return now() >= deadline_;
    arrived_ = arrived;
    deadline_ = limit.from_now();
    return false;
  }

  TimePoint deadline() const noexcept { return deadline_; }

 private:
  std::uint64_t arrived_ = 0;
  TimePoint deadline_ = never;
};

}  // namespace weft::http
