#include "numbers.hpp"

#include <array>
#include <bit>
#include <charconv>

#include <weft/io/json/value.hpp>

#include "syntax.hpp"

namespace weft::json::detail {
namespace {

bool in_mantissa(char c) noexcept { return is_digit(c) || c == '.'; }
bool in_number(char c) noexcept { return in_mantissa(c) || c == '-' || c == '+' || c == 'e' || c == 'E'; }

/// The search looks at one byte in sixteen, except near digits.
bool has_long_mantissa(std::string_view text) noexcept {
  constexpr std::size_t length = 16;
  for (std::size_t end = length; end <= text.size();) {
    std::size_t run = 0;
    while (run < length && in_mantissa(text[end - 1 - run])) ++run;
    if (run == length) return true;
    end += length - run;
  }
  return false;
}

/// Near zero, a double has fewer digits and then none.
bool has_tiny_exponent(std::string_view text) noexcept {
  for (std::size_t at = 0; (at = text.find('-', at + 1)) != std::string_view::npos && at + 3 < text.size();) {
    if ((text[at - 1] | ' ') == 'e' && is_digit(text[at + 1]) && is_digit(text[at + 2]) &&
        is_digit(text[at + 3]))
      return true;
  }
  return false;
}

bool has_long_number(std::string_view text) noexcept {
  return has_long_mantissa(text) || has_tiny_exponent(text);
}

/// `number`, by way of its shortest spelling. What has none, or is out of range, is cast.
template <class To, class From>
To respell(From number) noexcept {
  std::array<char, 32> text;
  auto result = static_cast<To>(number);
  std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), number).ptr, result);
  return result;
}

}  // namespace

std::vector<LongNumber> find_long_numbers(std::string_view text, TapeNode root) {
  std::vector<LongNumber> found;
  if (!has_long_number(text)) return found;
  TapeNode node = root;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      at = end_of_string(text, at);
    } else if (text[at] == '-' || is_digit(text[at])) {
      const std::size_t start = at;
      while (at + 1 < text.size() && in_number(text[at + 1])) ++at;
      const std::string_view spelling = text.substr(start, at + 1 - start);
      while (!node.is_number()) ++node.word;
      if (node.tag() == Tag::real && has_long_number(spelling)) found.push_back({node.word, spelling});
      node = node.next();
    }
  }
  return found;
}

double widen(float number) noexcept { return respell<double>(number); }

float narrow(double number) noexcept {
  // Rounding twice goes wrong only if the first has ended halfway between two floats.
  constexpr std::uint64_t half = std::uint64_t{1} << 28;
  const bool halfway = std::bit_cast<std::uint64_t>(number) % (2 * half) == half;
  return halfway ? respell<float>(number) : static_cast<float>(number);
}

}  // namespace weft::json::detail
