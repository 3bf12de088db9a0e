#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace weft::json {

/// How many arrays and objects may stand inside one another.
inline constexpr std::size_t max_depth = 512;

/// The input is not JSON, or not what the program asked for. `what()` holds all that the accessors give.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string reason, std::string path = {}, std::size_t line = 0, std::size_t column = 0);

  /// Such as "expected a string, found a number".
  const std::string& reason() const noexcept { return reason_; }

  /// Such as "items[2].price". Empty for the document itself.
  const std::string& path() const noexcept { return path_; }

  /// Both count from 1, and a column is a character. Both are 0 for an error from a `Value`, which has no
  /// text.
  std::size_t line() const noexcept { return line_; }
  std::size_t column() const noexcept { return column_; }

 private:
  std::string reason_;
  std::string path_;
  std::size_t line_;
  std::size_t column_;
};

/// The program has a value that JSON cannot express. The text gives its path.
struct WriteError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

}  // namespace weft::json
