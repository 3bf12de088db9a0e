#pragma once

#include <cstddef>

#include <weft/runtime.hpp>

namespace weft::detail {

/// How many cores the affinity mask and the cgroup's quota let the calling thread use.
std::size_t allowed_cores();

/// Fills in the defaults. Throws `std::invalid_argument`.
Options resolve(Options options);

/// Throws `std::invalid_argument`.
std::size_t checked_stack_size(std::size_t size);

}  // namespace weft::detail
