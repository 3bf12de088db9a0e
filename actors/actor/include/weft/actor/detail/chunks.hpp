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
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>

namespace weft::actor_detail {

using detail::cache_line;

class Ask;
class ActorCell;
struct Envelope;

struct DropAsk {
  void operator()(Ask* ask) const noexcept;
};

/// A responder's reference to an ask.
using AskRef = std::unique_ptr<Ask, DropAsk>;

/// What can be done with one type of message for one class of actor.
struct EnvelopeOps {
  /// Calls the handler, and destroys the envelope. It throws the actor's failure. It returns `size`, so that
  /// the way to the next envelope does not lead through memory.
  std::size_t (*deliver)(ActorCell&, Envelope&);
  void (*destroy)(Envelope&) noexcept;
  void* (*message)(Envelope&) noexcept;
  AskRef* (*ask)(Envelope&) noexcept;  ///< Null if nobody waits for a reply.
  std::size_t (*bytes)(const void* message) noexcept;
  const std::type_info& type;
  std::string_view type_name;
  std::uint16_t size;  ///< Of the envelope.
  bool urgent;
};

/// The header of a message in a mailbox. The message itself follows.
struct Envelope {
  const EnvelopeOps* ops;
  Context context;
};

/// A block of the pool that holds envelopes end to end.
struct Chunk {
  static constexpr std::size_t largest = 1024;

  static Chunk& make(std::size_t least_size);

  /// One of at least `least_size` bytes, in which `build` has made an envelope.
  template <class Build>
  [[gnu::always_inline]] static Chunk& holding(std::size_t envelope_size, Build&& build,
                                               std::size_t least_size = 0) {
    const auto free = [](Chunk* unused) { unused->free(); };
    std::unique_ptr<Chunk, decltype(free)> chunk(&make(std::max(sizeof(Chunk) + envelope_size, least_size)));
    build(chunk->at(sizeof(Chunk)));
    chunk->end = static_cast<std::uint16_t>(sizeof(Chunk) + envelope_size);
    return *chunk.release();
  }

  void free() noexcept { ext::deallocate(this, size); }

  std::byte* at(std::size_t offset) noexcept { return reinterpret_cast<std::byte*>(this) + offset; }
  bool empty() const noexcept { return begin == end; }
  Envelope& envelope_at(std::size_t offset) noexcept {
    return *std::launder(reinterpret_cast<Envelope*>(at(offset)));
  }
  Envelope& front() noexcept { return envelope_at(begin); }

  /// The caller must destroy the envelope before it frees the chunk.
  Envelope& pop() noexcept {
    Envelope& envelope = front();
    begin = static_cast<std::uint16_t>(begin + envelope.ops->size);
    return envelope;
  }

  Chunk* next = nullptr;
  std::uint16_t begin = sizeof(Chunk);  ///< Offsets from `this`.
  std::uint16_t end = sizeof(Chunk);
  std::uint16_t size;
  bool signal = false;   ///< Its one envelope is a message of the runtime's.
  bool weighed = false;  ///< Its first envelope counts against the limit in bytes.
};

/// A message for an actor that was idle. It stands for the actor in the run queue, so its dispatch finds it
/// without the mailbox's lock. The envelope follows it, in a block of the pool.
struct FirstMessage : ext::Runnable {
  template <class Build>
  [[gnu::always_inline]] static FirstMessage& make(ActorCell& cell, std::size_t envelope_size,
                                                   Build&& build) {
    const auto free = [envelope_size](void* block) {
      ext::deallocate(block, sizeof(FirstMessage) + envelope_size);
    };
    std::unique_ptr<void, decltype(free)> block(ext::allocate(sizeof(FirstMessage) + envelope_size), free);
    build(static_cast<FirstMessage*>(block.get()) + 1);
    return *::new (block.release()) FirstMessage(cell);
  }

  Envelope& envelope() noexcept { return *std::launder(reinterpret_cast<Envelope*>(this + 1)); }

  /// Makes the block a chunk, for a message that must go into the mailbox after all.
  Chunk& to_chunk() noexcept {
    const auto end = static_cast<std::uint16_t>(sizeof(FirstMessage) + envelope().ops->size);
    return *::new (static_cast<void*>(this)) Chunk{.begin = sizeof(FirstMessage), .end = end, .size = end};
  }

  static void dispatch(Runnable& self) noexcept;

  ActorCell& cell;

 private:
  explicit FirstMessage(ActorCell& its_cell) noexcept : Runnable(&dispatch), cell(its_cell) {}
};

/// A queue of chunks in one word: a ring, known by its last. Its user empties it.
///
/// The top of the word, which no address uses, says where the next envelope goes. So a sender touches only
/// the cache line that it fills, and the last chunk's own `end` is out of date until `settle`.
class ChunkQueue {
 public:
  ChunkQueue() = default;
  ChunkQueue(ChunkQueue&& other) noexcept : word_(std::exchange(other.word_, 0)) {}
  ChunkQueue& operator=(ChunkQueue&&) = delete;

  bool empty() const noexcept { return word_ == 0; }

  Chunk& front() noexcept { return *settle()->next; }

  void push_back(Chunk& chunk) noexcept {
    Chunk* const last = settle();
    chunk.next = last == nullptr ? &chunk : std::exchange(last->next, &chunk);
    word_ = reinterpret_cast<std::uintptr_t>(&chunk);
  }

  Chunk& pop_front() noexcept {
    Chunk* const last = settle();
    Chunk& first = *last->next;
    if (&first == last) {
      word_ = 0;
    } else {
      last->next = first.next;
    }
    return first;
  }

  /// Moves all of `other` to the front of this queue.
  void prepend(ChunkQueue& other) noexcept {
    if (other.empty()) return;
    Chunk* const other_last = other.settle();
    other.word_ = 0;
    if (empty()) {
      word_ = reinterpret_cast<std::uintptr_t>(other_last);
    } else {
      std::swap(last()->next, other_last->next);
    }
  }

  /// Has `build` make an envelope at the back. If that throws, the queue is as it was.
  template <class Build>
  [[gnu::always_inline]] void push(std::size_t envelope_size, Build&& build) {
    const std::uintptr_t word = word_;
    const std::size_t space = word >> space_shift;
    if (envelope_size <= space) [[likely]] {
      build(last()->at(size_of_last(word) - space));
      word_ = word - (envelope_size << space_shift);
      return;
    }
    Chunk& chunk = Chunk::holding(envelope_size, build, empty() ? Chunk::largest / 4 : Chunk::largest);
    push_back(chunk);
    word_ |= std::uintptr_t{chunk.size} / cache_line | static_cast<std::uintptr_t>(chunk.size - chunk.end)
                                                           << space_shift;
  }

 private:
  // While the last chunk is being filled, the word has its size in cache lines at the bottom, and the space
  // that is left at the top. Otherwise both are zero.
  static constexpr int space_shift = 52;
  static constexpr std::uintptr_t lines_mask = cache_line - 1;
  static constexpr std::uintptr_t address_mask = ((std::uintptr_t{1} << space_shift) - 1) & ~lines_mask;

  static std::size_t size_of_last(std::uintptr_t word) noexcept { return (word & lines_mask) * cache_line; }
  Chunk* last() const noexcept { return reinterpret_cast<Chunk*>(word_ & address_mask); }

  /// Ends the filling of the last chunk, and returns that.
  Chunk* settle() noexcept {
    Chunk* const chunk = last();
    if ((word_ & lines_mask) != 0)
      chunk->end = static_cast<std::uint16_t>(size_of_last(word_) - (word_ >> space_shift));
    word_ &= address_mask;
    return chunk;
  }

  std::uintptr_t word_ = 0;
};

}  // namespace weft::actor_detail
