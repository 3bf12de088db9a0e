#include "actor/std_layouts.hpp"

#include <bit>
#include <cstdint>

namespace weft::actor_detail {

namespace {

using Word = ProcessMemory::Word;

bool is_pointer(Word word) noexcept { return word != 0 && word % sizeof(Word) == 0; }
bool is_count(Word word) noexcept { return word != 0 && word <= UINT32_MAX; }

bool is_load_factor(Word word) noexcept {
  const auto factor = std::bit_cast<float>(static_cast<std::uint32_t>(word));
  return factor >= 0.1F && factor <= 10;
}

}  // namespace

// Three pointers may also rise by chance, but then they do not lie in one block.
bool is_vector(ProcessMemory& memory, std::span<const Word> words) {
  if (words.size() < 3) return false;
  const Word begin = words[0];
  const Word end = words[1];
  const Word capacity = words[2];
  return is_pointer(begin) && is_pointer(end) && is_pointer(capacity) && begin <= end && end <= capacity &&
         begin < capacity && (!memory.knows_blocks() || capacity - begin <= memory.block_size(begin));
}

Word first_node(ProcessMemory& memory, Word address, std::span<const Word> words) {
  if (words.size() < 3 || !is_pointer(words[0])) return 0;
  // A hash table: its buckets, their number, its first node, its size and its greatest load factor.
  if (words.size() >= 5 && is_count(words[1]) && is_pointer(words[2]) && is_count(words[3]) &&
      is_load_factor(words[4]))
    return words[2];
  if (!is_pointer(words[1])) return 0;
  // A list: its first and last nodes, and its size. A tree: its root, its first and last nodes, and its size.
  // The second word of the node points back to the container, which an old copy of these words would not be.
  if (!is_count(words[2]) && !(words.size() >= 4 && is_count(words[3]))) return 0;
  const Word back = memory.read_word(words[0] + sizeof(Word));
  return back == address || back == address - sizeof(Word) ? words[0] : 0;
}

}  // namespace weft::actor_detail
