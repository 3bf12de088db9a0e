#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include <weft/io/encoding.hpp>

#include "types.hpp"

namespace weft::postgres {
namespace detail {
namespace {

/// What precedes each statement and each parameter in a pipeline's data.
struct Header {
  std::uint32_t size = 0;
  std::uint16_t parameters = 0;
  Kind kind = Kind::text;
  bool array = false;
};

std::uint32_t checked_size(std::size_t size) {
  if (size >= std::size_t{1} << 30) refuse("54000", "a statement or a parameter has a gigabyte or more");
  return static_cast<std::uint32_t>(size);
}

std::string_view take_item(std::string_view& rest, Header& header) noexcept {
  std::memcpy(&header, rest.data(), sizeof header);
  const std::string_view text(rest.data() + sizeof header, header.size);
  rest.remove_prefix(sizeof header + header.size + 1);
  return text;
}

void append_number(std::string& out, auto value) {
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr - text.data());
}

/// Whether `holds` is true of the parameter, or of each of its elements, which have no escapes.
bool all_values(const Parameter& parameter, bool (*holds)(std::string_view)) {
  if (!parameter.array) return holds(parameter.text);
  for (std::size_t start = 0; (start = parameter.text.find('"', start)) != std::string_view::npos;) {
    const std::size_t end = parameter.text.find('"', ++start);
    if (!holds(parameter.text.substr(start, end - start))) return false;
    start = end + 1;
  }
  return true;
}

template <class Float>
bool fits(std::string_view number) {
  return read_exactly<Float>(number).has_value();
}

bool is_midnight(std::string_view time) { return time.find("00:00:00.000000") != std::string_view::npos; }

}  // namespace

void refuse(const char* sqlstate, std::string message) { throw Error({sqlstate, std::move(message)}); }

void write_number(std::string& out, std::int64_t value) { append_number(out, value); }
void write_number(std::string& out, std::uint64_t value) { append_number(out, value); }
void write_number(std::string& out, float value) { append_number(out, std::isnan(value) ? NAN : value); }
void write_number(std::string& out, double value) {
  append_number(out, std::isnan(value) ? double{NAN} : value);
}

void write_time(std::string& out, std::chrono::sys_days day, std::chrono::nanoseconds time) {
  using std::chrono::sys_days;
  using std::chrono::year;
  if (day < sys_days(year::min() / 1 / 1) || day > sys_days(year::max() / 12 / 31))
    refuse("22008", "a time is out of range");
  if (time.count() % 1000 != 0)
    refuse("22008", "a time is more precise than PostgreSQL's; use std::chrono::floor<microseconds>");
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(std::chrono::floor<std::chrono::microseconds>(time));
  const int number(date.year());
  std::array<char, 128> text;
  const int size = std::snprintf(
      text.data(), text.size(), "%04d-%02u-%02u %02d:%02d:%02d.%06d+00%s", number > 0 ? number : 1 - number,
      unsigned{date.month()}, unsigned{date.day()}, static_cast<int>(clock.hours().count()),
      static_cast<int>(clock.minutes().count()), static_cast<int>(clock.seconds().count()),
      static_cast<int>(clock.subseconds().count()), number > 0 ? "" : " BC");
  out.append(text.data(), size);
}

void quote_element(std::string& out, std::size_t start, Kind kind) {
  if (kind == Kind::null) {
    out += "NULL";
    return;
  }
  const std::string text = kind == Kind::binary ? "\\x" + to_hex(out.substr(start)) : out.substr(start);
  out.resize(start);
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

Oid element_type(Oid array) noexcept {
  switch (array) {
    case 1001: return oid::bytea;
    case 1021: return oid::float4;
    case 1022: return oid::float8;
    case 1182: return oid::date;
    case 1183: return oid::time;
    case 1270: return oid::timetz;
    default: return 0;
  }
}

bool is_raw(const Parameter& parameter, Oid type) noexcept {
  // A type of the user's may be a domain over bytea.
  return type == oid::bytea ||
         (parameter.kind == Kind::binary && !parameter.array && type >= oid::first_of_users);
}

const char* misfit(const Parameter& parameter, Oid type) {
  const Kind kind = parameter.kind;
  if (kind == Kind::null) return nullptr;
  if (is_raw(parameter, type)) {
    return !parameter.array && (kind == Kind::text || kind == Kind::binary) ? nullptr : "bytea needs bytes";
  }
  if (parameter.array) type = element_type(type);
  if (kind == Kind::number) {
    if ((type == oid::float4 && !all_values(parameter, fits<float>)) ||
        (type == oid::float8 && !all_values(parameter, fits<double>))) {
      return "its floating-point type would round it";
    }
  } else if (kind == Kind::time) {
    if (type == oid::time || type == oid::timetz ||
        (type == oid::date && !all_values(parameter, is_midnight)))
      return "its type would drop the date or the time of day";
  } else if (parameter.text.find('\0') != std::string_view::npos) {
    return "text cannot hold a NUL byte";
  }
  // An array with no quotes has no values.
  if (parameter.array && type != 0 && parameter.text.find('"') == std::string_view::npos) return nullptr;
  if (parameter.array && (kind == Kind::binary) != (type == oid::bytea))
    return "bytea[] and arrays of weft::Bytes go only with each other";
  return nullptr;
}

std::optional<Statement> StatementReader::next() noexcept {
  while (unread_ > 0) next_parameter();
  if (rest_.empty()) return std::nullopt;
  Header header;
  const std::string_view sql = take_item(rest_, header);
  unread_ = header.parameters;
  return Statement{sql, unread_};
}

Parameter StatementReader::next_parameter() noexcept {
  --unread_;
  Header header;
  const std::string_view text = take_item(rest_, header);
  return {text, header.kind, header.array};
}

Pipeline StatementReader::prefixed(std::string_view prefix, const Pipeline& pipeline) {
  StatementReader reader(pipeline);
  const Statement statement = *reader.next();
  Pipeline longer;
  longer.begin_statement(std::string(prefix) += statement.sql, statement.parameters);
  longer.data_ += reader.rest_;
  longer.size_ = 1;
  return longer;
}

}  // namespace detail

void Pipeline::begin_statement(std::string_view sql, std::size_t parameters) {
  if (sql.find('\0') != std::string_view::npos) throw std::invalid_argument("a statement has a NUL byte");
  const detail::Header header{detail::checked_size(sql.size()), static_cast<std::uint16_t>(parameters)};
  if (data_.empty()) data_.reserve(sql.size() + 32 * (parameters + 1));
  data_.append(reinterpret_cast<const char*>(&header), sizeof header).append(sql) += '\0';
}

std::size_t Pipeline::begin_parameter() { return data_.append(sizeof(detail::Header), '\0').size(); }

void Pipeline::end_parameter(std::size_t start, detail::Kind kind, bool array) {
  const detail::Header header{
      .size = detail::checked_size(data_.size() - start), .kind = kind, .array = array};
  std::memcpy(data_.data() + start - sizeof header, &header, sizeof header);
  data_ += '\0';
}

}  // namespace weft::postgres
