// The lines of records, snapshots and requests. `docs/entities-format.md` lists those that are stored.
//
// A line is fields between tabs. A field is a word, a number or a JSON text, and none of these has a tab or a
// line break in it. The requests are:
//
//     ask ID CALLER NUMBER FLOOR TYPE VERSION MESSAGE     `tell` is the same, with no result
//     deliver KIND POSITION TYPE VERSION MESSAGE          any number of these, from the relay
//     wake TIME
//     erase
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/entities/detail/payload.hpp>
#include <weft/entities/store.hpp>

namespace weft::entities::detail {

/// A user's text, such as a key, which becomes a JSON string.
struct Quoted {
  std::string_view text;
};

inline void add_field(std::string& out, std::string_view word) { out += word; }
inline void add_field(std::string& out, std::integral auto number) { out += std::to_string(number); }
inline void add_field(std::string& out, Quoted quoted) { out += json::write(quoted.text).view(); }
inline void add_field(std::string& out, const Payload& payload) {
  out.append(payload.type)
      .append(1, '\t')
      .append(std::to_string(payload.version))
      .append(1, '\t')
      .append(payload.text);
}

template <class... Field>
void add_line(std::string& out, std::string_view verb, const Field&... fields) {
  out += verb;
  ((out += '\t', add_field(out, fields)), ...);
  out += '\n';
}

template <class... Field>
std::string line_of(std::string_view verb, const Field&... fields) {
  std::string line;
  line.reserve(112);  // Most lines then need one allocation.
  add_line(line, verb, fields...);
  return line;
}

/// Takes what comes before `separator` off the front of `text`, along with the separator.
inline std::string_view take_until(std::string_view& text, char separator) noexcept {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Calls `visit` with each line, less its line break.
void each_line(std::string_view lines, auto visit) {
  while (!lines.empty()) visit(take_until(lines, '\n'));
}

/// Reads a line from left to right. A field of the wrong form throws.
class Fields {
 public:
  explicit Fields(std::string_view line) noexcept : rest_(line) {}

  std::string_view word() noexcept { return take_until(rest_, '\t'); }
  std::string quoted() { return json::parse<std::string>(word()); }
  Payload payload() { return {word(), number<int>(), word()}; }
  std::string_view rest() const noexcept { return rest_; }

  template <class Number = std::uint64_t>
  Number number() {
    const std::string_view digits = word();
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size())
      throw std::runtime_error("a line lacks a number");
    return value;
  }

 private:
  std::string_view rest_;
};

/// A *position* names one line of a log: it is the record's offset, and then the line's number in so many
/// bits.
inline constexpr int line_bits = 20;

/// Calls `visit(position, verb, fields)` for each line of the record.
void each_line(const store::Record& record, auto visit) {
  std::uint64_t position = record.offset << line_bits;
  each_line(record.lines, [&](std::string_view line) {
    Fields fields(line);
    const std::string_view verb = fields.word();
    visit(position++, verb, fields);
  });
}

/// A stored type or version that another build of the program may know.
struct UnknownPayload : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Such as `account "alice"`.
std::string title_of(std::string_view kind, std::string_view key);

/// Throws `std::invalid_argument` unless `text` is fit to be a key. `what` is its name in the error.
void check_name(std::string_view text, const char* what);

}  // namespace weft::entities::detail
