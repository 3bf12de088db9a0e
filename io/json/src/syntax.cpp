#include "syntax.hpp"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include <weft/io/detail/utf8.hpp>
#include "mismatch.hpp"

namespace weft::json::detail {
namespace {

Error error_at(std::string_view text, std::size_t offset, std::string reason, std::string path) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return Error(std::move(reason), std::move(path), 1 + std::ranges::count(before, '\n'),
               1 + line.size() - std::ranges::count_if(line, io::is_continuation));
}

class SyntaxChecker {
 public:
  explicit SyntaxChecker(std::string_view text) : text_(text) {}

  std::string run() {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) fail("the text is UTF-16, not UTF-8");
    do {
      if (value()) continue;
      while (!levels_.empty() && !next_item()) levels_.pop_back();
    } while (!levels_.empty());
    skip_space();
    if (at_ < text_.size()) expected(std::string(end_of_text));
    return respelled_.append(text_.substr(copied_));
  }

 private:
  struct OpenContainer {
    bool keyed;
    bool in_item = false;
    std::size_t index = 0;
    std::string_view key = {};  // NOLINT(readability-redundant-member-init)
  };

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool take(char c) {
    if (peek() != c) return false;
    ++at_;
    return true;
  }

  bool take(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  void skip_space() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  [[noreturn]] void fail(std::string reason) const {
    constexpr std::size_t most_levels = 32;
    std::string path;
    for (const OpenContainer& level : std::span(levels_).first(std::min(levels_.size(), most_levels))) {
      if (level.in_item) level.keyed ? append_key(path, level.key) : append_index(path, level.index);
    }
    if (levels_.size() > most_levels) path += "...";
    throw error_at(text_, at_, std::move(reason), std::move(path));
  }

  [[noreturn]] void expected(const std::string& what) const {
    if (at_ == text_.size()) fail("expected " + what + std::string(ends_early));
    if (peek() >= ' ' && peek() <= '~') fail("expected " + what + ", found '" + peek() + "'");
    constexpr std::string_view hex = "0123456789ABCDEF";
    fail("expected " + what + ", found the byte 0x" + hex[peek() >> 4 & 15] + hex[peek() & 15]);
  }

  /// True if it has opened a container, and stands before its first value.
  bool value() {
    skip_space();
    const char first = peek();
    if (first == '[' || first == '{') {
      if (levels_.size() == max_depth) fail("the nesting is deeper than " + std::to_string(max_depth));
      ++at_;
      skip_space();
      if (take(first == '[' ? ']' : '}')) return false;
      begin_item(levels_.emplace_back(OpenContainer{.keyed = first == '{'}));
      return true;
    }
    if (first == '"') {
      string();
    } else if (first == '-' || is_digit(first)) {
      number();
    } else if (!take("true") && !take("false") && !take("null")) {
      expected("a value");
    }
    return false;
  }

  void begin_item(OpenContainer& level) {
    if (level.keyed) {
      skip_space();
      if (peek() != '"') expected("a key in double quotes");
      level.key = string();
      skip_space();
      if (!take(':')) expected("':'");
    }
    level.in_item = true;
  }

  /// False at the end of the container.
  bool next_item() {
    OpenContainer& level = levels_.back();
    level.in_item = false;
    skip_space();
    if (take(level.keyed ? '}' : ']')) return false;
    if (!take(',')) expected(level.keyed ? "',' or '}'" : "',' or ']'");
    ++level.index;
    begin_item(level);
    return true;
  }

  std::string_view string() {
    const std::size_t start = ++at_;
    while (!take('"')) {
      if (static_cast<unsigned char>(peek()) < ' ') {
        if (at_ == text_.size()) expected("the closing '\"'");
        fail("a line break or other control character in a string must be escaped");
      }
      if (peek() == '\\') {
        escape();
        continue;
      }
      const std::size_t length = io::character_length(text_.substr(at_));
      if (length == 0) fail("the text is not UTF-8");
      at_ += length;
    }
    return text_.substr(start, at_ - 1 - start);
  }

  void escape() {
    const std::size_t start = at_++;
    if (!take('u')) {
      if (std::string_view("\"\\/bfnrt").find(peek()) == std::string_view::npos)
        expected("an escape after '\\'");
      ++at_;
      return;
    }
    const unsigned half = code_unit() & 0xFC00;
    if (half == 0xDC00 || (half == 0xD800 && (!take("\\u") || (code_unit() & 0xFC00) != 0xDC00))) {
      at_ = start;
      fail("the escape is half of a surrogate pair");
    }
  }

  unsigned code_unit() {
    const std::string_view digits = text_.substr(at_, 4);
    unsigned unit = 0;
    const auto length = std::from_chars(digits.begin(), digits.end(), unit, 16).ptr - digits.begin();
    at_ += length;
    if (length < 4) expected("four hexadecimal digits");
    return unit;
  }

  void digits() {
    if (!is_digit(peek())) expected("a digit");
    while (is_digit(peek())) ++at_;
  }

  void number() {
    const std::size_t start = at_;
    take('-');
    if (!take('0')) digits();
    if (is_digit(peek())) fail("a number may not have a leading zero");
    const std::size_t integer_end = at_;
    if (take('.')) digits();
    if (take('e') || take('E')) {
      if (!take('+')) take('-');
      digits();
    }
    const std::string_view spelling = text_.substr(start, at_ - start);
    const auto fits = [&](auto n) {
      return std::from_chars(spelling.begin(), spelling.end(), n).ec == std::errc();
    };
    if (at_ == integer_end && (fits(std::int64_t{}) || fits(std::uint64_t{}))) return;
    if (!fits(double{}) && overflows(spelling)) {
      at_ = start;
      fail("the number is too large for a double");
    }
    if (at_ > integer_end) return;
    respelled_.append(text_.substr(copied_, at_ - copied_)).append(".0");
    copied_ = at_;
  }

  /// `from_chars` does not tell this from an underflow, which gives zero.
  static bool overflows(std::string_view spelling) {
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    return std::isinf(strtod_l(std::string(spelling).c_str(), nullptr, plain));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<OpenContainer> levels_;
  /// Stands for the first `copied_` bytes of the text.
  std::string respelled_;
  std::size_t copied_ = 0;
};

}  // namespace

std::string check_syntax(std::string_view text) { return SyntaxChecker(text).run(); }

Error error_at_token(std::string_view text, std::size_t tokens, std::string reason, std::string path) {
  constexpr std::string_view between = " \t\r\n,:";
  std::size_t at = text.find_first_not_of(between);
  for (; tokens > 0; --tokens) {
    if (text[at] == '"') {
      at = end_of_string(text, at) + 1;
    } else {
      at = std::max(at + 1, text.find_first_of(" \t\r\n,[]{}", at));
    }
    at = text.find_first_not_of(between, at);
  }
  return error_at(text, at, std::move(reason), std::move(path));
}

}  // namespace weft::json::detail
