// A parsed document is simdjson's tape, whose format that library documents: a word for each token, in the
// order of the text, with a tag in its top byte. A number has its bits in a second word. A string's word
// holds an offset into a buffer of strings, each after its 32-bit length. An opening bracket's holds the
// number of items and the index after its closing bracket. Reading it here keeps simdjson out of programs'
// builds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace weft::json::detail {

enum class Tag : char {
  null = 'n',
  yes = 't',
  no = 'f',
  int64 = 'l',
  uint64 = 'u',
  real = 'd',
  string = '"',
  array = '[',
  array_end = ']',
  object = '{',
  object_end = '}',
};

inline constexpr int tag_shift = 56;

constexpr std::uint64_t word_of(Tag tag) noexcept { return static_cast<std::uint64_t>(tag) << tag_shift; }

struct Tape {
  /// The document's value starts at index 1.
  const std::uint64_t* words = nullptr;
  const char* strings = nullptr;
};

/// A place on a tape.
struct TapeNode {
  const Tape* tape;
  const std::uint64_t* word;

  /// What `count` gives for that many items or more.
  static constexpr std::size_t most_counted = 0xFF'FFFF;

  Tag tag() const noexcept { return static_cast<Tag>(*word >> tag_shift); }
  bool is_number() const noexcept {
    return tag() == Tag::int64 || tag() == Tag::real || tag() == Tag::uint64;
  }
  bool is_container() const noexcept { return tag() == Tag::array || tag() == Tag::object; }
  bool is_end() const noexcept { return tag() == Tag::array_end || tag() == Tag::object_end; }

  std::uint64_t bits() const noexcept { return word[1]; }
  std::size_t count() const noexcept { return *word >> 32 & most_counted; }

  std::string_view text() const noexcept {
    const char* start = tape->strings + (*word ^ word_of(Tag::string));
    std::uint32_t size = 0;
    std::memcpy(&size, start, sizeof size);
    return {start + sizeof size, size};
  }

  /// A container's first item or key, or a key's value.
  TapeNode inner() const noexcept { return {tape, word + 1}; }

  /// What follows this value and all that it holds.
  TapeNode next() const noexcept {
    return {tape, is_container() ? tape->words + static_cast<std::uint32_t>(*word) : word + 1 + is_number()};
  }

  /// The number of words that this value takes.
  std::size_t span() const noexcept { return static_cast<std::size_t>(next().word - word); }
};

}  // namespace weft::json::detail
