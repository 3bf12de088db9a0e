// Finding and writing the characters that a JSON string cannot hold as they are.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "document.hpp"

namespace weft::json::detail {

/// The compiler makes vector instructions of these on any machine.
using Block = signed char __attribute__((vector_size(string_padding)));

inline Block load(const char* text) {
  Block block;
  std::memcpy(&block, text, sizeof block);
  return block;
}

/// How many bytes at the start of `block` go into a string as they are.
template <bool known_utf8>
std::size_t plain_bytes(Block block) {
  static_assert(std::endian::native == std::endian::little);
  const Block odd = known_utf8 ? block >> 5 == 0 : block < ' ';
  const auto [low, high] =
      std::bit_cast<std::array<std::uint64_t, 2>>(odd | (block == '"') | (block == '\\'));
  return (low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(high)) / 8;
}

/// Up to 16 bytes, with zeros after them, and without touching what follows.
inline Block load_short(const char* text, std::size_t size) {
  const auto part = [&]<class T>(T word, std::size_t offset) -> std::uint64_t {
    std::memcpy(&word, text + offset, sizeof word);
    return word;
  };
  std::array<std::uint64_t, 2> words{};
  if (size > 8) {
    words = {part(std::uint64_t{}, 0), part(std::uint64_t{}, size - 8) >> (16 - size) * 8};
  } else if (size >= 4) {
    words[0] = part(std::uint32_t{}, 0) | part(std::uint32_t{}, size - 4) << (size - 4) * 8;
  } else {
    for (std::size_t i = 0; i < size; ++i) words[0] |= part(std::uint8_t{}, i) << i * 8;
  }
  return std::bit_cast<Block>(words);
}

/// Writes the escape of a quote, a backslash or a control character, in at most 6 bytes.
inline void put_escape(char byte, char*& out) {
  const auto put = [&](std::string_view part) {
    for (const char c : part) *out++ = c;
  };
  switch (byte) {
    case '"': put("\\\""); break;
    case '\\': put("\\\\"); break;
    case '\n': put("\\n"); break;
    case '\r': put("\\r"); break;
    case '\t': put("\\t"); break;
    case '\b': put("\\b"); break;
    case '\f': put("\\f"); break;
    default: put(byte < 16 ? "\\u000" : "\\u001"); *out++ = "0123456789abcdef"[byte & 15];
  }
}

}  // namespace weft::json::detail
