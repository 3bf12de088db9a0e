// The memory under the pool of small blocks. Faulting a region in and unmapping it cost more than all the
// work on its blocks, so a loop that empties one keeps it for the next burst, until its next trim. Any
// thread.
#pragma once

#include <cstddef>

namespace weft::detail {

/// Null if there is no memory.
void* take_region(std::size_t bytes) noexcept;
void give_region(void* region, std::size_t bytes) noexcept;

/// Unmaps one of the regions that are kept. False if there was none.
bool release_region() noexcept;

}  // namespace weft::detail
