#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include <weft/io/bytes.hpp>

namespace weft::io {

/// A contiguous queue of bytes. It takes a block from the loop's allocator when it is filled and gives it
/// back when it is emptied. A byte is never overwritten or moved within its block, so `Bytes` may share the
/// block meanwhile.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;

  /// Holds `bytes`, with no room after them.
  explicit Buffer(Bytes bytes) noexcept : held_(std::move(bytes)) {}

  /// `Bytes` that own nothing, for as long as the caller keeps `text` alive.
  static Bytes borrow(std::string_view text) noexcept { return {{}, text}; }

  /// `Bytes` that take over the one reference to `storage`, which keeps `text` alive.
  static Bytes adopt(detail::Storage& storage, std::string_view text) noexcept {
    return {ext::Ref<detail::Storage>::adopt(&storage), text};
  }

  /// Makes `target` a copy of `text`. If nothing else shares the block of `target`, and `text` fills at least
  /// half of it, the block is used again. `text` must not point into it.
  static void assign(Bytes& target, std::string_view text);

  std::string_view view() const noexcept { return held_.view_; }
  std::size_t size() const noexcept { return held_.size(); }
  bool empty() const noexcept { return held_.empty(); }

  /// How much may be written at `end` and then committed.
  std::size_t room() const noexcept { return room_; }
  char* end() noexcept { return const_cast<char*>(held_.end()); }

  /// Makes room for `count` bytes, if need be by copying the contents to a new block.
  void reserve(std::size_t count) {
    if (count > room_) grow(count);
  }

  /// As `reserve`, for a piece that has been received. A long burst comes in pieces, and room for many saves
  /// moving the first ones again and again.
  void expect(std::size_t count) {
    constexpr std::size_t burst = std::size_t{64} * 1024;
    if (count > room_) grow(count < burst / 4 ? count : std::max({count, burst, 3 * size()}));
  }

  void commit(std::size_t count) noexcept {
    held_.view_ = {held_.data(), size() + count};
    room_ -= count;
  }

  void append(std::string_view text) {
    if (text.empty()) return;
    reserve(text.size());
    std::memcpy(end(), text.data(), text.size());
    commit(text.size());
  }

  void consume(std::size_t count) noexcept {
    held_.view_.remove_prefix(count);
    if (empty()) clear();
  }

  /// The first `count` bytes, shared.
  Bytes peek(std::size_t count) const { return held_.slice(0, count); }

  /// Removes the first `count` bytes and returns them, without a copy.
  Bytes take(std::size_t count) noexcept {
    if (count == size()) {
      room_ = 0;
      return std::move(held_);
    }
    Bytes taken(held_.storage_, {held_.data(), count});
    held_.view_.remove_prefix(count);
    return taken;
  }

  /// As `take`, for a count that may be large. A small rest is moved out, or it would keep the block alive.
  Bytes take_large(std::size_t count) {
    constexpr std::size_t large = std::size_t{64} * 1024;
    if (count > large && size() > count && size() - count < count) [[unlikely]]
      return split(count);
    return take(count);
  }

  /// Removes everything, and copies it if it would keep much more memory alive than it needs.
  Bytes take_compact();

  void swap(Buffer& other) noexcept {
    std::swap(held_, other.held_);
    std::swap(room_, other.room_);
  }

  void clear() noexcept { take(size()); }

 private:
  void grow(std::size_t count);
  Bytes split(std::size_t count);

  Bytes held_;
  std::size_t room_ = 0;
};

}  // namespace weft::io
