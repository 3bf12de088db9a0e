// Recognises libstdc++'s containers in raw memory. In each function, `words` begins with the candidate.
#pragma once

#include <cstddef>
#include <span>

#include "actor/process_memory.hpp"

namespace weft::actor_detail {

/// The most words that the functions below look at.
inline constexpr std::size_t container_words = 5;

/// Whether the words are the beginning, the end and the capacity of a `std::vector`.
bool is_vector(ProcessMemory& memory, std::span<const ProcessMemory::Word> words);

/// If the words at `address` belong to a map, a set or a list, the address of a node that is linked to all
/// the others. Else zero.
ProcessMemory::Word first_node(ProcessMemory& memory, ProcessMemory::Word address,
                               std::span<const ProcessMemory::Word> words);

}  // namespace weft::actor_detail
