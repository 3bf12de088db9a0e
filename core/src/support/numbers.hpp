// Numbers as reports write them, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>

namespace weft::detail {

/// As `std::to_chars` writes it.
template <class Number, class... How>
std::string digits(Number number, How... how) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number, how...).ptr};
}

inline std::string hexadecimal(std::uintptr_t number) { return "0x" + digits(number, 16); }

inline std::string decimal(double number, int places) {
  return digits(number, std::chars_format::fixed, places);
}

}  // namespace weft::detail
