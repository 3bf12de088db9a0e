// The SQL types that need special care, and how a statement's parameters are matched with their types.
#pragma once

#include <postgres_ext.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <weft/postgres/error.hpp>
#include <weft/postgres/pipeline.hpp>

namespace weft::postgres::detail {

/// These numbers are the same in every server.
namespace oid {
inline constexpr Oid bytea = 17;
inline constexpr Oid float4 = 700;
inline constexpr Oid float8 = 701;
inline constexpr Oid date = 1082;
inline constexpr Oid time = 1083;
inline constexpr Oid timetz = 1266;
inline constexpr Oid first_of_users = 16384;
}  // namespace oid

/// The type of an array's elements if it is one of those above, and else zero.
Oid element_type(Oid array) noexcept;

/// Reads a number that `Float` holds well enough to print it again with the same digits.
template <class Float>
std::optional<Float> read_exactly(std::string_view text);

/// A NUL follows the text of each of these two.
struct Parameter {
  std::string_view text;
  Kind kind;
  bool array;
};

struct Statement {
  std::string_view sql;
  std::size_t parameters;

  const char* c_str() const noexcept {
    return sql.data();
  }  // NOLINT(bugprone-suspicious-stringview-data-usage)
};

/// Goes through the statements of a pipeline.
class StatementReader {
 public:
  explicit StatementReader(const Pipeline& pipeline) noexcept : rest_(pipeline.data_) {}

  /// Skips what is left of the last statement's parameters.
  std::optional<Statement> next() noexcept;
  Parameter next_parameter() noexcept;

  /// The first statement of `pipeline`, with `prefix` before its text.
  static Pipeline prefixed(std::string_view prefix, const Pipeline& pipeline);

 private:
  std::string_view rest_;
  std::size_t unread_ = 0;
};

/// Why a parameter of this type would not come back equal, or null. The server makes the other checks.
const char* misfit(const Parameter& parameter, Oid type);

/// Whether the parameter must go in binary format, because the server would read escapes into its text.
bool is_raw(const Parameter& parameter, Oid type) noexcept;

}  // namespace weft::postgres::detail
