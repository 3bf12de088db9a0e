#pragma once

#include <string>
#include <string_view>

namespace weft::postgres::detail {

/// A connection string or URI that libpq has accepted.
struct Settings {
  /// Throws `std::invalid_argument`, whose text never shows a password.
  explicit Settings(std::string_view given);

  std::string text;
  /// For spans, where the text names them.
  std::string host;
  std::string database;
};

}  // namespace weft::postgres::detail
