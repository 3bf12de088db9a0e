// How messages lie in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <typeinfo>
#include <utility>

#include <weft/context.hpp>
#include <weft/ext/pool.hpp>

namespace weft::actor_detail {

using detail::cache_line;

class Ask;
class Cell;
struct Record;

struct DropAsk {
  void operator()(Ask* ask) const noexcept;
};

/// A responder's hold on an ask.
using AskHold = std::unique_ptr<Ask, DropAsk>;

/// What can be done with one type of message for one class of actor.
struct RecordOps {
  /// Calls the handler, and destroys the record. It throws the actor's failure. It returns `size`, so that
  /// the way to the next record does not lead through memory.
  std::size_t (*deliver)(Cell&, Record&);
  void (*destroy)(Record&) noexcept;
  void* (*message)(Record&) noexcept;
  AskHold* (*ask)(Record&) noexcept;  ///< Null if nobody waits for a reply.
  std::size_t (*bytes)(const void* message) noexcept;
  const std::type_info& type;
  std::string_view type_name;
  std::uint16_t size;  ///< Of the record.
  bool urgent;
};

/// The head of a message, whose payload follows.
struct Record {
  const RecordOps* ops;
  Context context;
};

/// A block of the pool that holds records end to end.
struct Chunk {
  static constexpr std::size_t largest = 1024;

  static constexpr std::size_t least_for(std::size_t record_size) noexcept {
    return (detail::size_class(sizeof(Chunk) + record_size) + 1) * cache_line;
  }
  static Chunk* make_in(void* block, std::size_t size) noexcept {
    return ::new (block) Chunk{.size = static_cast<std::uint16_t>(size)};
  }

  /// One of at least `size` bytes that has space for a record of `record_size`.
  static Chunk* make(std::size_t record_size, std::size_t size = 0) {
    size = std::max(size, least_for(record_size));
    return make_in(ext::allocate(size), size);
  }
  void free() noexcept { ext::deallocate(this, size); }

  void* at(std::size_t offset) noexcept { return reinterpret_cast<std::byte*>(this) + offset; }
  bool empty() const noexcept { return begin == end; }
  Record& record_at(std::size_t offset) noexcept { return *std::launder(static_cast<Record*>(at(offset))); }
  Record& front() noexcept { return record_at(begin); }

  /// The caller must destroy the record before it frees the chunk.
  Record& pop() noexcept {
    Record& record = front();
    begin = static_cast<std::uint16_t>(begin + record.ops->size);
    return record;
  }

  template <class Build>
  void push(std::size_t record_size, Build&& build) {
    build(at(end));
    end = static_cast<std::uint16_t>(end + record_size);
  }

  Chunk* next = nullptr;
  std::uint16_t begin = sizeof(Chunk);  ///< Offsets from `this`.
  std::uint16_t end = sizeof(Chunk);
  std::uint16_t size;
  bool signal = false;  ///< Its one record was let in without room.
};

/// A queue of chunks in one word: a ring, known by its last. Its user empties it.
class Chain {
 public:
  Chain() = default;
  Chain(Chain&& other) noexcept : last_(std::exchange(other.last_, nullptr)) {}
  Chain& operator=(Chain&&) = delete;

  bool empty() const noexcept { return last_ == nullptr; }
  Chunk& front() const noexcept { return *last_->next; }

  void push_back(Chunk& chunk) noexcept {
    chunk.next = last_ == nullptr ? &chunk : std::exchange(last_->next, &chunk);
    last_ = &chunk;
  }

  Chunk& pop_front() noexcept {
    Chunk& first = front();
    if (&first == last_) {
      last_ = nullptr;
    } else {
      last_->next = first.next;
    }
    return first;
  }

  /// Null unless the chain holds exactly one record.
  Chunk* pop_lone_record() noexcept {
    if (last_ == nullptr || last_->next != last_ || last_->empty() ||
        last_->begin + last_->front().ops->size != last_->end)
      return nullptr;
    return std::exchange(last_, nullptr);
  }

  /// Moves all of `other` to the front of this chain.
  void prepend(Chain& other) noexcept {
    Chunk* const other_last = std::exchange(other.last_, nullptr);
    if (last_ == nullptr) {
      last_ = other_last;
    } else if (other_last != nullptr) {
      std::swap(last_->next, other_last->next);
    }
  }

  /// The last chunk, after adding a larger one if it has no space for a record of this size.
  Chunk& with_space(std::size_t record_size) {
    if (last_ == nullptr) {
      push_back(*Chunk::make(record_size));
    } else if (last_->end + record_size > last_->size) {
      push_back(*Chunk::make(record_size, std::min<std::size_t>(4 * last_->size, Chunk::largest)));
    }
    return *last_;
  }

  /// As `with_space`, but null if that would take a call.
  Chunk* with_space_at_hand(std::size_t record_size) noexcept {
    if (last_ != nullptr) return last_->end + record_size <= last_->size ? last_ : nullptr;
    const std::size_t size = Chunk::least_for(record_size);
    if (void* const block = ext::allocate_cached(size)) push_back(*Chunk::make_in(block, size));
    return last_;
  }

 private:
  Chunk* last_ = nullptr;
};

}  // namespace weft::actor_detail
