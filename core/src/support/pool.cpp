#include "support/pool.hpp"

#include <oneapi/tbb/scalable_allocator.h>

#include <cstdint>
#include <utility>

#include <weft/ext/pool.hpp>

#include "support/regions.hpp"
#include "support/sanitizers.hpp"

namespace weft::detail {

namespace {

/// Sanitizers have to see every allocation.
constexpr bool transparent = WEFT_ASAN || WEFT_TSAN;
constexpr std::size_t cached_bytes_per_class = transparent ? 0 : 256 * 1024;

/// It is never destroyed, because handles may outlive `main`.
rml::MemoryPool* pool() {
  static rml::MemoryPool* const made = [] {
    const rml::MemPoolPolicy policy([](std::intptr_t, std::size_t& bytes) { return take_region(bytes); },
                                    [](std::intptr_t, void* region, std::size_t bytes) {
                                      give_region(region, bytes);
                                      return 0;
                                    });
    rml::MemoryPool* created = nullptr;
    if (rml::pool_create_v1(0, &policy, &created) != rml::POOL_OK) throw std::bad_alloc();
    return created;
  }();
  return made;
}

}  // namespace

void* allocate_uncached(std::size_t size) {
  if constexpr (transparent) return ::operator new(size, std::align_val_t{cache_line});
  // A cached block is used again for any size in its class.
  void* block = rml::pool_aligned_malloc(pool(), (size_class(size) + 1) * cache_line, cache_line);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void deallocate_uncached(void* block) noexcept {
  if constexpr (transparent) return ::operator delete(block, std::align_val_t{cache_line});
  rml::pool_free(pool(), block);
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
  while (release_region()) {
  }
}

}  // namespace weft::detail
