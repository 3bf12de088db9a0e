#include <weft/io/json_lines.hpp>

#include "syntax.hpp"

namespace weft::json::detail {

Error error_on_line(const Error& error, std::string_view line, std::size_t number) {
  std::string reason = error.reason();
  if (reason.ends_with(ends_early)) {
    reason.resize(reason.size() - ends_early.size());
    reason +=
        ", but the line ends: JSON Lines has a whole value on each line, so this is cut short or "
        "pretty-printed";
  } else if (reason.find(end_of_text) != std::string::npos && line.find('\r') != std::string_view::npos) {
    reason = "a carriage return does not end a line: JSON Lines needs LF or CRLF";
  }
  return Error(std::move(reason), error.path(), number, error.column());
}

}  // namespace weft::json::detail
