#include "support/pool.hpp"

#include <oneapi/tbb/scalable_allocator.h>

#include <weft/ext/pool.hpp>

#include "support/sanitizers.hpp"
#include "support/slabs.hpp"

namespace weft::detail {

namespace {

/// Sanitizers have to see every allocation.
constexpr bool transparent = WEFT_ASAN || WEFT_TSAN;

/// How many blocks of a size class a cache holds.
constexpr int cache_capacity(std::size_t size_class) noexcept {
  return transparent ? 0 : static_cast<int>(std::size_t{256} * 1024 / ((size_class + 1) * cache_line));
}

/// oneTBB's allocator must have been used before it is told to clean up.
constinit thread_local bool made_large_block = false;

}  // namespace

void* allocate_uncached(std::size_t size) {
  if constexpr (transparent) return ::operator new(size, std::align_val_t{cache_line});
  const std::size_t index = size_class(size);
  if (index >= size_classes) {
    made_large_block = true;
    void* const large = scalable_aligned_malloc(size, cache_line);
    return large != nullptr ? large : throw std::bad_alloc();
  }
  if (local.plan_trim == nullptr) return take_blocks(index, false).head;
  const Blocks blocks = take_blocks(index, true);
  local.free_lists[index] = {next_block(blocks.head), cache_capacity(index) - blocks.count + 1};
  local.plan_trim();
  return blocks.head;
}

void deallocate_uncached(void* block, std::size_t size) noexcept {
  if constexpr (transparent) return ::operator delete(block, std::align_val_t{cache_line});
  const std::size_t index = size_class(size);
  if (index >= size_classes) return scalable_aligned_free(block);
  FreeList& list = local.free_lists[index];
  ::new (block) void*(list.head);
  if (local.plan_trim == nullptr) {
    // This thread has no later trim.
    if (Blocks one{block, 1}; give_blocks(one)) release_empty_slabs();
    return;
  }
  if (list.head == nullptr) {
    list = {block, cache_capacity(index) - 1};
  } else {
    constexpr int batch = 64;
    Blocks newest{block, batch + 1};
    give_blocks(newest);
    list = {newest.head, batch};
  }
  local.plan_trim();
}

BlockCache::BlockCache(void (*plan_trim)() noexcept) noexcept { local.plan_trim = plan_trim; }

BlockCache::~BlockCache() {
  while (trim()) {
  }
  local.plan_trim = nullptr;
}

// Each cached block may be all that keeps a slab in use. A list is left with no room, so that its next use
// plans the next trim.
bool BlockCache::trim() noexcept {
  for (std::size_t index = 0; index < size_classes; ++index) {
    FreeList& list = local.free_lists[index];
    Blocks all{list.head, list.head == nullptr ? 0 : cache_capacity(index) - list.room};
    give_blocks(all);
    list = {};
  }
  if (release_empty_slabs()) return true;
  if (made_large_block) scalable_allocation_command(TBBMALLOC_CLEAN_THREAD_BUFFERS, nullptr);
  return false;
}

}  // namespace weft::detail
