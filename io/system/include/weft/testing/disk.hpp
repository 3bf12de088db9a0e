// The disks of a simulation. Each host has one, which starts empty, and which all of `weft::fs` uses.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include <weft/testing/host.hpp>
#include <weft/time.hpp>

namespace weft::testing {

struct DiskOptions {
  /// Each system call takes up to this long. A call of `weft::fs` makes several.
  Delay latency = std::chrono::seconds(0);
  /// The bytes that all files together may hold. A write past that fails with
  /// `std::errc::no_space_on_device`.
  std::optional<std::uint64_t> capacity{};
  /// The share of system calls, from 0 to 1, that fail with `std::errc::io_error`.
  double failure_rate = 0;
};

namespace detail {
void set_disk(const ext::SimulatedHost* host, const DiskOptions& options);
}

/// Sets how the disk of `host`, or of the caller's host, behaves from now on, also after a restart. Throws
/// `std::invalid_argument` for an option, and `std::logic_error` outside a simulation.
inline void set_disk(const Host& host, const DiskOptions& options) {
  detail::set_disk(&host.machine(), options);
}
inline void set_disk(const DiskOptions& options) { detail::set_disk(nullptr, options); }

}  // namespace weft::testing
