// nghttp2 allocates several small blocks for each request, in bursts too long for malloc's own cache. These
// come from the loop's pool. nghttp2 frees a block without its size, so a header holds that.
#include <algorithm>
#include <cstddef>
#include <cstring>

#include <weft/ext/pool.hpp>

#include "h2/nghttp2.hpp"

namespace weft::http::h2 {
namespace {

struct alignas(std::max_align_t) BlockHeader {
  std::size_t size;  ///< With the header.
};

/// Larger blocks are a session's buffers, which last as long as it does.
constexpr std::size_t largest_pooled = 1024;

void* allocate(std::size_t size, void* /*user*/) noexcept {
  size += sizeof(BlockHeader);
  try {
    return new (size <= largest_pooled ? ext::allocate(size) : ::operator new(size)) BlockHeader{size} + 1;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

BlockHeader& header_of(void* block) noexcept { return static_cast<BlockHeader*>(block)[-1]; }

void deallocate(void* block, void* /*user*/) noexcept {
  if (block == nullptr) return;
  BlockHeader& header = header_of(block);
  header.size <= largest_pooled ? ext::deallocate(&header, header.size) : ::operator delete(&header);
}

void* allocate_zeroed(std::size_t count, std::size_t size, void* user) noexcept {
  void* const block = allocate(count * size, user);
  return block != nullptr ? std::memset(block, 0, count * size) : nullptr;
}

void* reallocate(void* block, std::size_t size, void* user) noexcept {
  void* const moved = allocate(size, user);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(size, header_of(block).size - sizeof(BlockHeader)));
  deallocate(block, user);
  return moved;
}

}  // namespace

nghttp2_mem* pooled_allocator() noexcept {
  static constinit nghttp2_mem allocator{nullptr, &allocate, &deallocate, &allocate_zeroed, &reallocate};
  return &allocator;
}

}  // namespace weft::http::h2
