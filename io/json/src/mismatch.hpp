#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/json.hpp>

namespace weft::json::detail {

/// What the `refuse` functions throw. It is caught while the tape still lives.
struct Mismatch {
  TapeNode node;
  std::string reason;
  /// The key that `node` lacks.
  std::optional<std::string> missing;

  std::string path() const;

  /// The number of values, keys and brackets before `node`.
  std::size_t tokens_before() const noexcept;
};

void append_key(std::string& path, std::string_view key);
void append_index(std::string& path, std::size_t index);

}  // namespace weft::json::detail
