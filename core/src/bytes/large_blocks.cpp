#include <weft/io/detail/large_blocks.hpp>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <new>
#include <utility>

#include <weft/ext/sanitizers.hpp>

namespace weft::io {
namespace {

#if WEFT_ASAN
constexpr std::size_t most_bytes = 0;  // It has to see every block freed.
#else
constexpr std::size_t most_bytes = std::size_t{12} << 20;
#endif

constexpr std::chrono::seconds between_reviews(1);

constinit thread_local LargeBlocks* own = nullptr;

void discard_pages(std::span<char> block) noexcept {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = block.data();
  std::size_t size = block.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size / page * page, MADV_DONTNEED);
}

}  // namespace

LargeBlocks::LargeBlocks() noexcept
    : Alarm([](Alarm& self) noexcept { static_cast<LargeBlocks&>(self).review(); }) {
  set_referenced(false);
  own = this;
}

LargeBlocks::~LargeBlocks() {
  own = nullptr;
  free_all();
}

std::span<char> LargeBlocks::allocate(std::size_t size) {
  for (std::size_t i = own != nullptr ? own->count_ : 0; i-- > 0;) {
    const std::size_t spare = own->spares_[i].size();
    if (spare >= size && spare - size <= size / 4) return own->take(i);
  }
  return {static_cast<char*>(::operator new(size)), size};
}

void LargeBlocks::deallocate(std::span<char> block) noexcept {
  count_freed(block.size());
  const bool is_short = own != nullptr && own->short_for_ > 0;
  if (is_short) discard_pages(block);
  if (own == nullptr || is_short || block.size() > most_bytes) return ::operator delete(block.data());
  while (own->count_ == own->spares_.size() || own->bytes_ + block.size() > most_bytes) own->free_oldest();
  own->spares_[own->count_++] = block;
  own->bytes_ += block.size();
}

void LargeBlocks::count_freed(std::size_t size) noexcept {
  if (own == nullptr) return;
  own->freed_ += size;
  if (!own->armed()) own->arm(now() + between_reviews);
}

void LargeBlocks::note_shortage() noexcept {
  if (own == nullptr || std::exchange(own->short_for_, 2) > 0) return;
  own->arm(now() + between_reviews);
  malloc_trim(0);
}

void LargeBlocks::review() noexcept {
  constexpr std::size_t least_spike = std::size_t{16} << 20;
  free_all();
  const std::size_t freed = std::exchange(freed_, 0);
  most_freed_ = std::max(most_freed_, freed);
  if (most_freed_ >= least_spike && freed <= most_freed_ / 4) {
    most_freed_ = 0;
    malloc_trim(0);
  }
  if (short_for_ > 0) --short_for_;
  if (most_freed_ >= least_spike || short_for_ > 0) arm(now() + between_reviews);
}

std::span<char> LargeBlocks::take(std::size_t index) noexcept {
  const std::span<char> block = spares_[index];
  std::shift_left(spares_.begin() + index, spares_.begin() + count_--, 1);
  bytes_ -= block.size();
  return block;
}

void LargeBlocks::free_all() noexcept {
  while (count_ > 0) free_oldest();
}

}  // namespace weft::io
