#pragma once

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/ext/pool.hpp>
#include <weft/io/ext/buffer.hpp>

namespace weft::io {

/// As many pieces as one system call sends.
using Pieces = std::array<iovec, 16>;

/// Bytes that are waiting to be sent. Small writes are copied together and large ones are shared. Nothing
/// moves until it is consumed, so the kernel may read the front while the back grows. An empty queue holds
/// no memory.
class OutputQueue {
 public:
  /// What fits in this is copied, not shared.
  static constexpr std::size_t usual_block = 4000;

  OutputQueue() = default;
  OutputQueue(const OutputQueue&) = delete;
  OutputQueue& operator=(const OutputQueue&) = delete;
  ~OutputQueue() { clear(); }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  /// How many bytes have ever been consumed.
  std::uint64_t consumed() const noexcept { return consumed_; }

  /// Where to write up to `count` bytes, which is not zero, before `commit`.
  char* reserve(std::size_t count) {
    if (last_ == nullptr || last_->buffer.room() < count) add_room(count);
    return last_->buffer.end();
  }

  void commit(std::size_t count) noexcept {
    last_->buffer.commit(count);
    size_ += count;
  }

  void copy(std::string_view text) {
    if (text.empty()) return;
    std::memcpy(reserve(text.size()), text.data(), text.size());
    commit(text.size());
  }

  /// Keeps `bytes` alive until they are consumed, or copies them if that is cheaper.
  void share(const Bytes& bytes);

  /// Moves all of `other` to the back, piece by piece as it is.
  void splice(OutputQueue& other) noexcept;

  /// As `splice`, but a little is copied, so that a long queue is not made of blocks that are nearly empty.
  void append(OutputQueue& other);

  /// Describes the front in `pieces`, and returns the part of them that it used.
  std::span<iovec> front(Pieces& pieces) const noexcept;

  void consume(std::size_t count) noexcept;

  /// Consumes `count` bytes by adding them to `other`.
  void pass_front(OutputQueue& other, std::size_t count);

  /// Discards everything, which does not count as consumed.
  void clear() noexcept;

 private:
  struct Piece : ext::Pooled {
    explicit Piece(Bytes bytes) noexcept : buffer(std::move(bytes)) {}
    Buffer buffer;
    Piece* next = nullptr;
  };

  void add_room(std::size_t count);
  void push(Piece* piece) noexcept;
  void pop() noexcept;

  Piece* first_ = nullptr;
  Piece* last_ = nullptr;
  std::size_t size_ = 0;
  std::uint64_t consumed_ = 0;
};

}  // namespace weft::io
