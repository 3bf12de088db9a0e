#pragma once

#include <atomic>
#include <cstddef>

namespace weft::detail {

/// What a channel needs to know of the type that it carries.
struct ItemType {
  std::size_t size;
  void (*move)(void* room, void* item) noexcept;
  void (*destroy)(void* item) noexcept;  ///< Null if there is nothing to do.
};

/// A FIFO of items in a chain of chunks, which come and go as it grows and shrinks; an empty one keeps three
/// at most. A chunk is its items and then the address of the next. It locks nothing.
class ItemQueue {
 public:
  /// `capacity` only keeps the chunks of a small queue small.
  ItemQueue(const ItemType& type, std::size_t capacity) noexcept;
  ItemQueue(const ItemQueue&) = delete;
  ItemQueue& operator=(const ItemQueue&) = delete;
  ~ItemQueue();

  const ItemType& type() const noexcept { return type_; }

  /// Without the owner's lock this is only a hint. It publishes nothing, so every access is relaxed.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  /// Makes room for the next `push`. Throws `std::bad_alloc`.
  void reserve() {
    if (back_ == back_end_) [[unlikely]]
      add_chunk();
  }

  /// Moves from `item`, after a `reserve`. Here and in `pop`, `type` is the queue's own; a caller that has it
  /// as a constant gets the move in line.
  void push(void* item, const ItemType& type) noexcept {
    std::byte* room = back_;
    back_ += type.size;
    size_.store(size() + 1, std::memory_order_relaxed);
    type.move(room, item);
  }

  /// Moves the oldest item into `room`. There must be one.
  void pop(void* room, const ItemType& type) noexcept {
    void* item = take_front();
    type.move(room, item);
    if (type.destroy != nullptr) type.destroy(item);
  }

 private:
  void* take_front() noexcept {
    if (front_ == front_end_) [[unlikely]]
      drop_chunk();
    std::byte* item = front_;
    front_ += type_.size;
    size_.store(size() - 1, std::memory_order_relaxed);
    return item;
  }

  void add_chunk();
  void drop_chunk() noexcept;
  void free_chunk(std::byte* chunk) const noexcept;

  std::atomic<std::size_t> size_{0};
  std::byte* front_ = nullptr;
  std::byte* back_ = nullptr;
  std::byte* front_end_ = nullptr;  ///< Where the items of the first chunk end.
  std::byte* back_end_ = nullptr;
  std::byte* spare_ = nullptr;
  const ItemType type_;
  const std::size_t span_;  ///< The bytes of items in a chunk.
};

}  // namespace weft::detail
