#pragma once

#include <cstddef>
#include <new>

#include <weft/detail/local.hpp>

namespace weft::detail {
void* allocate_uncached(std::size_t size);
void deallocate_uncached(void* block, std::size_t size) noexcept;
constexpr std::size_t size_class(std::size_t size) noexcept { return (size - 1) / cache_line; }
}  // namespace weft::detail

namespace weft::ext {

/// As `allocate`, but null unless the calling loop has such a block in its cache.
[[gnu::always_inline]] inline void* allocate_cached(std::size_t size) noexcept {
  const std::size_t index = detail::size_class(size);
  if (index >= detail::size_classes) return nullptr;
  detail::FreeList& list = detail::local.free_lists[index];
  void* const block = list.head;
  if (block != nullptr) [[likely]] {
    list.head = *static_cast<void**>(block);
    ++list.room;
  }
  return block;
}

/// Memory that starts on a cache line, from the calling loop's cache when `size` is 1 to 1024 bytes. Any
/// thread may allocate, and any may free, also after the runtime has stopped.
[[gnu::always_inline]] inline void* allocate(std::size_t size) {
  void* const block = allocate_cached(size);
  return block != nullptr ? block : detail::allocate_uncached(size);
}

/// `size` is the one that `allocate` was given.
inline void deallocate(void* block, std::size_t size) noexcept {
  if (const std::size_t index = detail::size_class(size); index < detail::size_classes) {
    detail::FreeList& list = detail::local.free_lists[index];
    if (list.room > 0) [[likely]] {
      list.head = static_cast<void*>(::new (block) void*(list.head));
      --list.room;
      return;
    }
  }
  detail::deallocate_uncached(block, size);
}

/// A base that makes `new` and `delete` use the pool.
struct Pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner is the sized delete
  static void* operator new(std::size_t size) { return allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { deallocate(block, size); }
  static void* operator new(std::size_t size, std::align_val_t align) { return ::operator new(size, align); }
  static void operator delete(void* block, std::align_val_t align) noexcept {
    ::operator delete(block, align);
  }
};

}  // namespace weft::ext
