#include <weft/detail/item_queue.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

#include <weft/ext/pool.hpp>

namespace weft::detail {

namespace {

constexpr std::size_t link_size = sizeof(std::byte*);

/// A chunk fills a cache line at least, and the largest pooled block at most. Large items get up to 8 KiB, or
/// there would be an allocation for every few, and a chunk always has room for one.
std::size_t span_for(std::size_t item_size, std::size_t capacity) noexcept {
  const std::size_t fewest = (cache_line - link_size) / item_size;
  const std::size_t largest = item_size <= cache_line ? size_classes * cache_line : 8192;
  const std::size_t most = (largest - link_size) / item_size;
  return std::max<std::size_t>(std::clamp(capacity, fewest, most), 1) * item_size;
}

}  // namespace

ItemQueue::ItemQueue(const ItemType& type, std::size_t capacity) noexcept
    : type_(type), span_(span_for(type.size, capacity)) {}

ItemQueue::~ItemQueue() {
  while (size() > 0) {
    void* item = take_front();
    if (type_.destroy != nullptr) type_.destroy(item);
  }
  if (front_end_ != back_end_) drop_chunk();  // One that was reserved and never used.
  if (back_end_ != nullptr) free_chunk(back_end_ - span_);
  free_chunk(spare_);
}

void ItemQueue::add_chunk() {
  std::byte* chunk = std::exchange(spare_, nullptr);
  if (chunk == nullptr) chunk = static_cast<std::byte*>(ext::allocate(span_ + link_size));
  if (back_end_ == nullptr) {
    front_ = chunk;
    front_end_ = chunk + span_;
  } else {
    std::memcpy(back_end_, static_cast<const void*>(&chunk), link_size);
  }
  back_ = chunk;
  back_end_ = chunk + span_;
}

void ItemQueue::drop_chunk() noexcept {
  std::memcpy(static_cast<void*>(&front_), front_end_, link_size);
  free_chunk(std::exchange(spare_, front_end_ - span_));
  front_end_ = front_ + span_;
}

void ItemQueue::free_chunk(std::byte* chunk) const noexcept {
  if (chunk != nullptr) ext::deallocate(chunk, span_ + link_size);
}

}  // namespace weft::detail
