#include "support/pool.hpp"

#include <oneapi/tbb/scalable_allocator.h>

#include <utility>

#include <weft/ext/pool.hpp>

#include "support/sanitizers.hpp"

namespace weft::detail {

namespace {
/// Sanitizers have to see every allocation.
constexpr bool transparent = WEFT_ASAN || WEFT_TSAN;
constexpr std::size_t cached_bytes_per_class = transparent ? 0 : 256 * 1024;
}  // namespace

void* allocate_uncached(std::size_t size) {
  if constexpr (transparent) return ::operator new(size, std::align_val_t{cache_line});
  // A cached block is used again for any size in its class.
  void* block = scalable_aligned_malloc((size_class(size) + 1) * cache_line, cache_line);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void deallocate_uncached(void* block) noexcept {
  if constexpr (transparent) return ::operator delete(block, std::align_val_t{cache_line});
  scalable_aligned_free(block);
}

BlockCache::BlockCache() noexcept {
  for (std::size_t index = 0; index < size_classes; ++index) {
    local.free_lists[index].room = static_cast<int>(cached_bytes_per_class / ((index + 1) * cache_line));
  }
}

BlockCache::~BlockCache() {
  for (FreeList& list : local.free_lists) {
    while (list.head != nullptr)
      deallocate_uncached(std::exchange(list.head, *static_cast<void**>(list.head)));
    list.room = 0;
  }
}

}  // namespace weft::detail
