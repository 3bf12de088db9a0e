// The memory under the pool of small blocks.
//
// A slab is 32 KiB of blocks of one size. It belongs to an arena, and threads take turns at being given one,
// so that they seldom meet at a lock. Loops take and give blocks in batches. Any thread that frees a slab's
// last block frees the slab, so memory goes back to the system wherever its blocks end up. oneTBB's allocator
// cannot do that: it keeps a block that another thread has freed until its first thread allocates again.
//
// Faulting a slab in costs more than all the work on its blocks, so a loop that empties one keeps it for the
// next burst, until its next trim. Any thread may call these functions.
#pragma once

#include <cstddef>

namespace weft::detail {

/// Free blocks of one size, linked through their first word.
struct Blocks {
  void* head = nullptr;
  int count = 0;
};

inline void*& next_block(void* block) noexcept { return *static_cast<void**>(block); }

/// One block, or with `batch` all that are free in one slab. Throws `std::bad_alloc`.
Blocks take_blocks(std::size_t size_class, bool batch);

/// Frees the first `count` blocks of a list, and leaves `head` at the rest. True if that emptied a slab.
bool give_blocks(Blocks& blocks) noexcept;

/// Gives the memory of a few empty slabs back to the system. False if none is left.
bool release_empty_slabs() noexcept;

}  // namespace weft::detail
