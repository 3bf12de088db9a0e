#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace weft::postgres {

/// What the server, or else this client, says about a failure.
struct Diagnostics {
  /// Five characters, such as "23505" for a duplicate key.
  std::string sqlstate;
  std::string message;
  /// It may quote the values of a row, so it is no part of an error's text.
  std::string detail{};
  /// The constraint that was violated, if any.
  std::string constraint{};
  /// The connection ended before the answer came, so the statement may have taken effect.
  bool outcome_unknown = false;
};

/// A statement has failed, or a value does not fit its type.
class Error : public std::runtime_error, public Diagnostics {
 public:
  explicit Error(Diagnostics diagnostics)
      : runtime_error("PostgreSQL: " + diagnostics.message + " (SQLSTATE " + diagnostics.sqlstate + ')'),
        Diagnostics(std::move(diagnostics)) {}
};

}  // namespace weft::postgres
