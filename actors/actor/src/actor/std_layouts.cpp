#include "actor/std_layouts.hpp"

#include <algorithm>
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

/// Each of its two iterators is an item, the two ends of its block, and its slot.
std::optional<Sequence> deque_at(ProcessMemory& memory, std::span<const Word> words) {
  if (words.size() < 8 || !std::ranges::all_of(words.first(8), is_pointer)) return std::nullopt;
  const Word block_bytes = words[2] - words[1];
  const auto is_iterator = [&](std::span<const Word> at) {
    return at[1] <= at[0] && at[0] < at[2] && at[2] - at[1] == block_bytes &&
           memory.read_word(at[3]) == at[1];
  };
  if (words[3] > words[7] || !is_iterator(words) || !is_iterator(words.subspan(4))) return std::nullopt;
  return Sequence{8, words[0], words[4], words[3], words[7], block_bytes};
}

}  // namespace

std::optional<Sequence> sequence_at(ProcessMemory& memory, std::span<const Word> words) {
  if (words.size() < 3 || !std::ranges::all_of(words.first(3), is_pointer)) return std::nullopt;
  if (const std::optional<Sequence> deque = deque_at(memory, words)) return deque;
  const Word begin = words[0];
  const Word end = words[1];
  const Word capacity = words[2];
  if (begin > end || end > capacity || begin == capacity) return std::nullopt;
  // Three pointers may also rise by chance, but then they do not lie in one block.
  if (memory.knows_blocks() && capacity - begin > memory.block_size(begin)) return std::nullopt;
  return Sequence{3, begin, end};
}

Word first_node(ProcessMemory& memory, Word address, std::span<const Word> words) {
  if (words.size() < 2 || !is_pointer(words[0])) return 0;
  // A shared object follows its two counts and their virtual table. The first count is zero once it is
  // destroyed.
  if (words[0] == words[1] + 2 * sizeof(Word))
    return static_cast<std::uint32_t>(memory.read_word(words[1] + sizeof(Word))) != 0 ? words[1] : 0;
  if (words.size() < 3) return 0;
  // A hash table: its buckets, their number, its first node, its size and its greatest load factor.
  if (words.size() >= 5 && is_count(words[1]) && is_pointer(words[2]) && is_count(words[3]) &&
      is_load_factor(words[4]))
    return words[2];
  if (!is_pointer(words[1])) return 0;
  // A list: its first and last nodes, and its size. A tree: its root, its first and last nodes, and its size.
  // The second word of the node points back to the container, which an old copy of these words would not be.
  const bool has_size = is_count(words[2]) || (words.size() >= 4 && is_count(words[3]));
  if (!has_size) return 0;
  const Word back = memory.read_word(words[0] + sizeof(Word));
  return back == address || back == address - sizeof(Word) ? words[0] : 0;
}

}  // namespace weft::actor_detail
