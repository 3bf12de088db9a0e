#include <weft/io/ext/buffer.hpp>

#include <algorithm>
#include <limits>
#include <new>

#include <weft/ext/pool.hpp>

#include <weft/io/detail/large_blocks.hpp>

namespace weft::io {
namespace {

/// A header, with the bytes after it.
class BufferBlock : public detail::Storage {
 public:
  static BufferBlock* make(std::size_t capacity) {
    if (capacity > std::numeric_limits<std::size_t>::max() / 2) throw std::bad_alloc();
    const std::size_t size = (sizeof(BufferBlock) + capacity + granule - 1) / granule * granule;
    if (size <= largest_pooled) return new (ext::allocate(size)) BufferBlock(size);
    const std::span<char> memory = LargeBlocks::allocate(size);
    return new (memory.data()) BufferBlock(memory.size());
  }

  /// Null unless `storage` is a block to which the caller has the only reference.
  static BufferBlock* if_unshared(Storage* storage) noexcept {
    return storage != nullptr && storage->is_unshared(&destroy) ? static_cast<BufferBlock*>(storage)
                                                                : nullptr;
  }

  char* bytes() noexcept { return reinterpret_cast<char*>(this + 1); }
  std::size_t capacity() const noexcept { return size_ - sizeof(BufferBlock); }

 private:
  static constexpr std::size_t granule = 64;
  /// The pool keeps what it is given, so larger blocks come from the allocator that returns them to the
  /// system.
  static constexpr std::size_t largest_pooled = std::size_t{80} * 1024;

  explicit BufferBlock(std::size_t size) noexcept : Storage(&destroy), size_(size) {}

  static void destroy(Storage& storage) noexcept {
    auto* block = static_cast<BufferBlock*>(&storage);
    if (block->size_ <= largest_pooled) return ext::deallocate(block, block->size_);
    LargeBlocks::deallocate({reinterpret_cast<char*>(block), block->size_});
  }

  std::size_t size_;
};

}  // namespace

void Buffer::assign(Bytes& target, std::string_view text) {
  BufferBlock* const block = BufferBlock::if_unshared(target.storage_.get());
  if (block == nullptr || text.size() > block->capacity() || text.size() < block->capacity() / 2) {
    target = Bytes(text);
  } else {
    target.view_ = {block->bytes(), text.copy(block->bytes(), text.size())};
  }
}

void Buffer::grow(std::size_t count) {
  const std::size_t used = size();
  BufferBlock* block = BufferBlock::make(used + std::max(count, used));
  if (used > 0) std::memcpy(block->bytes(), held_.data(), used);
  held_ = Bytes(ext::Ref<detail::Storage>::adopt(block), {block->bytes(), used});
  room_ = block->capacity() - used;
}

Bytes Buffer::split(std::size_t count) {
  Bytes rest(view().substr(count));
  room_ = 0;
  return std::exchange(held_, std::move(rest)).slice(0, count);
}

Bytes Buffer::take_compact() {
  constexpr std::size_t tolerated = 256;
  const bool wasteful = room_ > size() / 4 + tolerated;
  Bytes all = take(size());
  return wasteful ? Bytes(all.view()) : all;
}

}  // namespace weft::io
