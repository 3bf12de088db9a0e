// Recognises libstdc++'s containers in raw memory. In each function, `words` begins with the candidate.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "actor/process_memory.hpp"

namespace weft::actor_detail {

/// The most words that the functions below look at.
inline constexpr std::size_t container_words = 8;

/// Where the items of a `std::vector` or a `std::deque` lie.
struct Sequence {
  using Word = ProcessMemory::Word;

  std::size_t words = 0;  ///< Of the container itself.
  Word begin = 0;         ///< In the first block.
  Word end = 0;           ///< In the last block.

  // A deque has an array of pointers to its blocks. A vector has one block, and these are zero.
  Word first_slot = 0;
  Word last_slot = 0;
  std::size_t block_bytes = 0;
};

std::optional<Sequence> sequence_at(ProcessMemory& memory, std::span<const ProcessMemory::Word> words);

/// If the words at `address` belong to a map, a set or a list, the address of a node that is linked to all
/// the others. If they are a pointer from `std::make_shared`, that of its block. Else zero.
ProcessMemory::Word first_node(ProcessMemory& memory, ProcessMemory::Word address,
                               std::span<const ProcessMemory::Word> words);

}  // namespace weft::actor_detail
