// The pieces of grammar that requests, responses and routes share.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace weft::http {

/// The ASCII letters and digits, and some more characters.
class Alphabet {
 public:
  consteval explicit Alphabet(std::string_view more) {
    for (int c = 0; c < 26; ++c)
      connections_['a' + c] = connections_['A' + c] = connections_['0' + c % 10] = true;
    for (const char c : more) connections_[static_cast<unsigned char>(c)] = true;
  }

  bool contains_all(std::string_view text) const noexcept {
    return std::ranges::all_of(text, [this](char c) { return connections_[static_cast<unsigned char>(c)]; });
  }

 private:
  std::array<bool, 256> connections_{};
};

/// A number in decimal.
class Digits {
 public:
  explicit Digits(std::uint64_t number) noexcept
      : end_(std::to_chars(text_.begin(), text_.end(), number).ptr) {}
  std::string_view text() const noexcept { return {text_.data(), end_}; }

 private:
  std::array<char, 20> text_{};
  const char* end_;
};

bool is_token(std::string_view text) noexcept;

/// Whether `text` has no control character but the tab.
bool is_field_value(std::string_view text) noexcept;

/// What comes before the port, and the port's digits, which are empty if there is none.
inline std::pair<std::string_view, std::string_view> split_authority(std::string_view text) noexcept {
  std::size_t end = text.size();
  while (end > 0 && text[end - 1] >= '0' && text[end - 1] <= '9') --end;
  if (end == 0 || text[end - 1] != ':') return {text, ""};
  return {text.substr(0, end - 1), text.substr(end)};
}

/// Whether `text` is a host with an optional port, or empty.
bool is_authority(std::string_view text) noexcept;

constexpr char to_lower(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}

bool same_letters(const char* a, const char* b, std::size_t size) noexcept;

inline bool equal_ignoring_case(std::string_view a, std::string_view b) noexcept {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the sizes are equal
  return a.size() == b.size() && same_letters(a.data(), b.data(), a.size());
}

/// Whether `name` is one of `names`, in any case.
template <class Names = std::initializer_list<std::string_view>>
bool among(std::string_view name, const Names& names) noexcept {
  return std::ranges::any_of(names, [&](std::string_view other) { return equal_ignoring_case(name, other); });
}

/// What the %XX at the start of `text` stands for, if there is one.
std::optional<char> escaped_byte(std::string_view text) noexcept;

/// Replaces each %XX, and each "+" with `plus`. Any other "%" stays, as browsers expect.
std::string percent_decode(std::string_view text, char plus);

}  // namespace weft::http
