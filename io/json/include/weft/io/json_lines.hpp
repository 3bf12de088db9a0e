// JSON Lines: one value on each line. Putting a flow together never waits; each item counts as a wait, and
// a large one goes to the pool. Any thread.
#pragma once

#include <cstddef>
#include <string_view>

#include <weft/flow/flow.hpp>
#include <weft/io/json.hpp>
#include <weft/io/lines.hpp>

namespace weft::json {

namespace detail {
/// What `error`, from parsing one line, means for the whole.
Error error_on_line(const Error& error, std::string_view line, std::size_t number);
}  // namespace detail

struct LinesOptions {
  /// How each line is read into a struct.
  ParseOptions fields = {};  // NOLINT(readability-redundant-member-init): it may be left out

  std::size_t max_line = std::size_t{16} << 20;
};

/// The value on each line of `chunks`, however those are cut. Blank lines are skipped. A run fails at the
/// first bad line, with an `Error` or a `TooLong` that gives its number.
template <class T = Value>
Flow<T> parse_lines(const Flow<Bytes>& chunks, const LinesOptions& options = {}) {
  return flow::detail::erased<T>(
      [lines = split_lines(chunks, options.max_line), fields = options.fields](flow::detail::Sink<T> sink) {
        std::size_t number = 0;
        const auto parse_line = [&](std::string_view line) {
          try {
            return parse_offloaded<T>(line, fields);
          } catch (const Error& error) {
            throw detail::error_on_line(error, line, number);
          }
        };
        return lines.run([&](const Bytes& line) {
          ++number;
          return line.view().find_first_not_of(" \t\r") == std::string_view::npos || sink(parse_line(line));
        });
      });
}

/// One chunk for each item, which ends with a line feed. `options.indent` is ignored.
template <class T, class Body>
Flow<Bytes> write_lines(const Flow<T, Body>& items, WriteOptions options = {}) {
  options.indent = 0;
  return items.map([options](const T& item) {
    return detail::TextWriter::run([&](detail::TextWriter& out) { detail::put(out, item); }, options,
                                   {.offloads = true, .as_line = true});
  });
}

}  // namespace weft::json
