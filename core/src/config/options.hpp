#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <weft/runtime.hpp>

namespace weft::detail {

/// How many cores the affinity mask and the cgroup's quota let the calling thread use.
std::size_t allowed_cores();

/// Fills in the defaults. Throws `std::invalid_argument`.
Options resolve(Options options);

/// Throws `std::invalid_argument`.
std::size_t checked_stack_size(std::size_t size);

/// Nothing if the variable is unset or blank. Throws `std::invalid_argument`.
std::optional<std::uint64_t> environment_number(const char* name);

}  // namespace weft::detail
