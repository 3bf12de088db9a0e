#pragma once

#include <cstdint>

namespace weft {

/// What a descriptor can be ready for.
enum class Ready : std::uint8_t { none = 0, readable = 1, writable = 2, either = 3 };

constexpr Ready operator|(Ready a, Ready b) noexcept {
  return static_cast<Ready>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr Ready operator&(Ready a, Ready b) noexcept {
  return static_cast<Ready>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}

/// Whether `set` holds any of `part`.
constexpr bool has(Ready set, Ready part) noexcept { return (set & part) != Ready::none; }

/// Waits until another library's descriptor is ready for any of `wanted`, and returns for which. As with
/// `poll`, what was ready before the call counts, an error or a hang-up counts as everything, and a regular
/// file is always ready.
///
/// It neither owns nor changes the descriptor, which must stay open during the call. Between calls the
/// library may close it and reuse its number. Any thread, and any number of tasks for one descriptor.
/// Cancelling has no effect on it. Throws `std::system_error` if `fd` is not open.
Ready wait_fd(int fd, Ready wanted);

}  // namespace weft
