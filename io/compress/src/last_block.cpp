// Deflate does not say where a block ends, and libdeflate does not say where it put the last. So this walks
// the stream (RFC 1951, section 3.2), and looks up only how long each symbol is. That is several times faster
// than having zlib inflate it.
#include "last_block.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

namespace weft::io {
namespace {

constexpr unsigned longest_code = 15;
constexpr unsigned end_of_block = 256;
constexpr unsigned most_literals_and_lengths = 288;
constexpr unsigned most_distances = 32;

struct BitReader {
  static constexpr unsigned at_hand = 57;

  const char* stream;
  std::size_t position = 0;

  /// At least the next `at_hand`.
  std::uint64_t peek() const noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, stream + position / 8, sizeof word);
    return le64toh(word) >> position % 8;
  }

  unsigned take(unsigned count) noexcept {
    const auto value = static_cast<unsigned>(peek()) & ((1U << count) - 1);
    position += count;
    return value;
  }

  void skip_to_byte() noexcept { position = (position + 7) / 8 * 8; }
};

/// A Huffman code, as a table from the next bits to one byte about the symbol that they begin with.
class HuffmanTable {
 public:
  void build(std::span<const std::uint8_t> lengths, const auto& describe) noexcept {
    std::array<unsigned, longest_code + 1> counts{};
    for (const unsigned length : lengths) ++counts[length];
    std::array<unsigned, longest_code + 1> ends{counts[0]};
    for (unsigned length = 1; length <= longest_code; ++length)
      ends[length] = ends[length - 1] + counts[length];
    std::array<std::uint16_t, most_literals_and_lengths> sorted;
    for (std::size_t symbol = lengths.size(); symbol-- > 0;) {
      sorted[--ends[lengths[symbol]]] = static_cast<std::uint16_t>(symbol);
    }

    // Codes are sent with their highest bit first, so `code` counts in mirror image.
    std::size_t size = 1;
    unsigned code = 0;
    entries_[0] = 0;
    for (unsigned length = 1, next = counts[0]; next < lengths.size(); ++length, size *= 2) {
      std::memcpy(&entries_[size], entries_.data(), size);
      for (const unsigned end = next + counts[length]; next < end; ++next) {
        entries_[code] = static_cast<std::uint8_t>(describe(unsigned{sorted[next]}, length));
        unsigned bit = 1U << (length - 1);
        for (; (code & bit) != 0; bit >>= 1) code ^= bit;
        code |= bit;
      }
    }
    mask_ = size - 1;
  }

  unsigned operator[](std::uint64_t bits) const noexcept { return entries_[bits & mask_]; }

 private:
  std::size_t mask_;
  std::array<std::uint8_t, std::size_t{1} << longest_code> entries_;
};

class BlockSkipper {
 public:
  explicit BlockSkipper(std::size_t stream_size) noexcept : stream_bits_(8 * stream_size) {}

  /// From just after the bit that says whether the block is the last.
  void skip(BitReader& bits, bool last) noexcept {
    switch (bits.take(2)) {
      case 0: return skip_stored(bits);
      case 1: use_fixed_codes(); break;
      default: read_codes(bits);
    }
    if (!last || !jump_to_end(bits)) skip_symbols(bits);
  }

 private:
  // An entry is the number of bits to skip, with one of these.
  static constexpr unsigned is_match = 0x80;
  static constexpr unsigned is_end = 0x40;
  static constexpr unsigned bit_count = 0x3f;

  static void skip_stored(BitReader& bits) noexcept {
    bits.skip_to_byte();
    const std::size_t size = bits.take(16);
    bits.position += 16 + 8 * size;
  }

  void use_codes(std::span<const std::uint8_t> lengths, std::size_t literals) noexcept {
    end_length_ = lengths[end_of_block];
    literals_.build(lengths.first(literals), [](unsigned symbol, unsigned length) {
      if (symbol <= end_of_block) return symbol == end_of_block ? is_end | length : length;
      return is_match | (length + (symbol < 265 || symbol == 285 ? 0 : (symbol - 261) / 4));
    });
    distances_.build(lengths.subspan(literals), [](unsigned symbol, unsigned length) {
      return length + (symbol < 4 ? 0 : symbol / 2 - 1);
    });
  }

  void use_fixed_codes() noexcept {
    std::array<std::uint8_t, most_literals_and_lengths + most_distances> lengths;
    lengths.fill(8);
    std::fill(&lengths[144], &lengths[256], 9);
    std::fill(&lengths[256], &lengths[280], 7);
    std::fill_n(&lengths[most_literals_and_lengths], most_distances, 5);
    use_codes(lengths, most_literals_and_lengths);
  }

  void read_codes(BitReader& bits) noexcept {
    constexpr std::array<std::uint8_t, 19> order{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                 11, 4,  12, 3, 13, 2, 14, 1, 15};
    const unsigned literals = 257 + bits.take(5);
    const unsigned total = literals + 1 + bits.take(5);
    std::array<std::uint8_t, order.size()> first_lengths{};
    for (unsigned i = 0, count = 4 + bits.take(4); i < count; ++i) {
      first_lengths[order[i]] = static_cast<std::uint8_t>(bits.take(3));
    }
    HuffmanTable& of_lengths = distances_;  // which is free until they have been read
    of_lengths.build(first_lengths, [](unsigned symbol, unsigned length) { return symbol << 3 | length; });

    std::array<std::uint8_t, most_literals_and_lengths + most_distances> lengths{};
    for (unsigned i = 0; i < total;) {
      const unsigned entry = of_lengths[bits.peek()];
      bits.position += entry & 7;
      switch (const unsigned symbol = entry >> 3) {
        case 16:
          for (const unsigned end = i + 3 + bits.take(2); i < end; ++i) lengths[i] = lengths[i - 1];
          break;
        case 17: i += 3 + bits.take(3); break;
        case 18: i += 11 + bits.take(7); break;
        default: lengths[i++] = static_cast<std::uint8_t>(symbol);
      }
    }
    use_codes({lengths.data(), total}, literals);
  }

  /// The last block ends within the last byte. Mostly its closing symbol fits there in only one place.
  bool jump_to_end(BitReader& bits) const noexcept {
    unsigned places = 0;
    std::size_t found = 0;
    for (std::size_t end = std::max(stream_bits_ - 7, bits.position + end_length_); end <= stream_bits_;
         ++end) {
      if ((literals_[BitReader{bits.stream, end - end_length_}.peek()] & is_end) == 0) continue;
      ++places;
      found = end;
    }
    if (places == 1) bits.position = found;
    return places == 1;
  }

  /// No branch could predict whether a distance follows, so one is always looked up.
  void skip_symbols(BitReader& outer) const noexcept {
    BitReader bits = outer;
    unsigned entry = literals_[bits.peek()];
    while ((entry & is_end) == 0) {
      const std::uint64_t next = bits.peek() >> (entry & bit_count);
      const unsigned distance = distances_[next] & (0U - entry / is_match);
      const unsigned used = (entry & bit_count) + distance;
      bits.position += used;
      // The next symbol is nearly always within the bits at hand, and then need not wait for a load.
      if (used + longest_code <= BitReader::at_hand) [[likely]] {
        entry = literals_[next >> distance];
      } else {
        entry = literals_[bits.peek()];
      }
    }
    bits.position += entry & bit_count;
    outer = bits;
  }

  const std::size_t stream_bits_;
  unsigned end_length_ = 0;
  HuffmanTable literals_;
  HuffmanTable distances_;
};

}  // namespace

std::size_t leave_open(char* stream, std::size_t size) {
  std::memset(stream + size, 0, leave_open_room);
  const auto skipper = std::make_unique<BlockSkipper>(size);
  BitReader bits{stream};
  for (bool last = false; !last;) {
    const std::size_t start = bits.position;
    last = bits.take(1) != 0;
    stream[start / 8] = static_cast<char>(stream[start / 8] & ~(1 << start % 8));
    skipper->skip(bits, last);
  }
  if (bits.position % 8 == 0) return size;

  // The new block's header and length are all zeros. Only the length's complement is not.
  stream[size - 1] = static_cast<char>(stream[size - 1] & ((1 << bits.position % 8) - 1));
  bits.position += 3;
  bits.skip_to_byte();
  std::memset(stream + bits.position / 8 + 2, 0xff, 2);
  return bits.position / 8 + 4;
}

}  // namespace weft::io
