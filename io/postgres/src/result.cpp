#include <libpq-fe.h>

#include <array>
#include <charconv>
#include <new>
#include <stdexcept>

#include <weft/postgres/result.hpp>

#include "types.hpp"

namespace weft::postgres {
namespace detail {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::string significant_digits(std::string_view number) {
  std::string digits;
  for (const char c : number.substr(0, number.find('e'))) {
    if (c >= (digits.empty() ? '1' : '0') && c <= '9') digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

template <class Wide>
Wide read_within(const Cell& cell, Wide least, Wide most) {
  const std::optional<Wide> value = parse<Wide>(cell.text);
  if (value && *value >= least && *value <= most) return *value;
  refuse("22003", "it is no integer from " + std::to_string(least) + " to " + std::to_string(most));
}

template <class Float>
Float read_float(const Cell& cell, Oid same_type) {
  const auto value = cell.type == same_type ? parse<Float>(cell.text) : read_exactly<Float>(cell.text);
  if (value) return *value;
  refuse("22003", "it is no number, or the C++ type would round it; to allow that, cast it in SQL");
}

/// Reads a time as the ISO date style writes it: `2001-02-03 04:05:06.7+08:09:10 BC`.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : rest_(text) {}

  std::chrono::sys_time<std::chrono::microseconds> read() {
    const bool before_christ = rest_.ends_with(" BC");
    if (before_christ) rest_.remove_suffix(3);
    const int year = number();
    const unsigned month = skip('-') ? number() : 0;
    const unsigned day = skip('-') ? number() : 0;
    std::chrono::microseconds time{};
    if (skip(' ')) time = clock();
    if (skip('.')) {
      for (int unit = 100'000; unit > 0 && digit_follows(); unit /= 10, rest_.remove_prefix(1))
        time += std::chrono::microseconds(unit * (rest_[0] - '0'));
    }
    if (skip('+')) time -= clock();
    if (skip('-')) time += clock();
    const auto date = std::chrono::year(before_christ ? 1 - year : year) / std::chrono::month(month) / day;
    if (!rest_.empty() || !date.ok()) fail();
    return std::chrono::sys_days(date) + time;
  }

 private:
  [[noreturn]] static void fail() { refuse("22007", "it is no date or timestamp, or is out of range"); }

  bool digit_follows() const noexcept { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool skip(char c) noexcept {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number() {
    std::int16_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (!digit_follows() || error != std::errc()) fail();
    rest_ = {end, rest_.end()};
    return value;
  }

  std::chrono::seconds clock() {
    std::chrono::seconds time = std::chrono::hours(number());
    if (skip(':')) time += std::chrono::minutes(number());
    if (skip(':')) time += std::chrono::seconds(number());
    return time;
  }

  std::string_view rest_;
};

}  // namespace

template <class Float>
std::optional<Float> read_exactly(std::string_view text) {
  const std::optional<Float> value = parse<Float>(text);
  if (!value) return value;
  std::array<char, 32> buffer;
  const std::string_view shortest(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), *value).ptr);
  return shortest == text || significant_digits(shortest) == significant_digits(text) ? value : std::nullopt;
}
template std::optional<float> read_exactly(std::string_view);
template std::optional<double> read_exactly(std::string_view);

bool read_bool(const Cell& cell) {
  if (cell.text == "t" || cell.text == "true") return true;
  if (cell.text == "f" || cell.text == "false") return false;
  refuse("22018", "it is no boolean");
}

std::int64_t read_integer(const Cell& cell, std::int64_t least, std::int64_t most) {
  return read_within(cell, least, most);
}
std::uint64_t read_integer(const Cell& cell, std::uint64_t least, std::uint64_t most) {
  return read_within(cell, least, most);
}

void read_number(const Cell& cell, float& value) { value = read_float<float>(cell, oid::float4); }
void read_number(const Cell& cell, double& value) { value = read_float<double>(cell, oid::float8); }

std::string read_string(const Cell& cell) {
  if (cell.type != oid::bytea) return std::string(cell.text);
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(cell.text.data()), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

std::chrono::sys_time<std::chrono::microseconds> read_time(const Cell& cell) {
  return TimeReader(cell.text).read();
}

void read_elements(const Cell& cell, ext::FunctionRef<void(const Cell&)> take) {
  const std::string_view text = cell.text;
  const auto require = [](bool holds) {
    if (!holds) refuse("2202E", "it is no array with one dimension that starts at 1");
  };
  require(text.starts_with('{') && text.ends_with('}'));
  if (text.size() == 2) return;
  std::string element;
  for (std::size_t at = 1; at < text.size(); ++at) {
    element.clear();
    const bool quoted = text[at] == '"';
    if (quoted) {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        element += text[at] == '\\' ? text[++at] : text[at];
      ++at;
    } else {
      const std::size_t end = text.find_first_of(",{}\"", at);
      element = text.substr(at, end - at);
      at = end;
    }
    require(at + 1 == text.size() || (at < text.size() && text[at] == ','));
    take({element, element_type(cell.type), !quoted && element == "NULL"});
  }
}

}  // namespace detail

void Result::Clear::operator()(pg_result* result) const noexcept { PQclear(result); }

std::size_t Result::size() const noexcept { return PQntuples(native()); }
std::size_t Result::columns() const noexcept { return PQnfields(native()); }

std::uint64_t Result::affected() const noexcept {
  return detail::parse<std::uint64_t>(PQcmdTuples(native())).value_or(0);
}

std::size_t Result::column(std::string_view name) const {
  std::optional<std::size_t> found;
  for (int index = 0, end = PQnfields(native()); index < end; ++index) {
    if (PQfname(native(), index) != name) continue;
    if (found) detail::refuse("42702", "the result has two columns called " + std::string(name));
    found = index;
  }
  if (!found) detail::refuse("42703", "the result has no column called " + std::string(name));
  return *found;
}

detail::Cell Result::cell(std::size_t row, std::size_t column) const {
  if (row >= size() || column >= columns()) throw std::out_of_range("the result has no such row or column");
  const auto r = static_cast<int>(row);
  const auto c = static_cast<int>(column);
  const std::size_t size = PQgetlength(native(), r, c);
  return {{PQgetvalue(native(), r, c), size},
          PQftype(native(), c),
          size == 0 && PQgetisnull(native(), r, c) == 1};
}

void Result::blame(std::size_t column, const Error& error) const {
  const std::string name = PQfname(native(), static_cast<int>(column));
  throw Error({error.sqlstate, "cannot read column " + name + ": " + error.message});
}

void Result::require_one_row() const {
  if (size() != 1)
    detail::refuse(empty() ? "P0002" : "P0003", "expected one row, and got " + std::to_string(size()));
}

void Result::require_columns(std::size_t count) const {
  if (columns() == count) return;
  detail::refuse("42804", "the result has " + std::to_string(columns()) + " columns, and the C++ type has " +
                              std::to_string(count));
}

}  // namespace weft::postgres
