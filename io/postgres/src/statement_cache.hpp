#pragma once

#include <postgres_ext.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/time.hpp>

namespace weft::postgres::detail {

/// What one connection knows of the statements that it has run most recently.
class StatementCache {
 public:
  struct Entry {
    std::string name;                       ///< Empty until it is prepared.
    std::optional<std::vector<Oid>> types;  ///< Of its parameters, once the server has described them.
    /// It has run as a SELECT, INSERT, UPDATE, DELETE or MERGE, with no `set_config`. So it changes neither
    /// the schema nor the settings, and does not commit.
    bool ordinary = false;
    bool quick = false;  ///< When it last ran.
    /// A moving average of the time for which it has occupied the connection.
    std::chrono::nanoseconds usual_time{0};
    /// From when it may share a connection, if it is quick. Only a SELECT ever may.
    TimePoint shares_from = never;
    std::uint64_t last_use = 0;
  };

  explicit StatementCache(std::size_t capacity) : capacity_(capacity) {}

  /// Entries stay where they are until `trim`.
  Entry* find(std::string_view sql) noexcept;
  Entry& find_or_add(std::string_view sql);

  std::string new_name() { return "weft_" + std::to_string(++names_); }

  /// The statement must be described and prepared again.
  void invalidate(Entry& entry);

  /// Drops the least recently used entries that are over the limits.
  void trim();

  /// The names that the server should deallocate.
  std::vector<std::string> take_unused_names() noexcept { return std::exchange(unused_names_, {}); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Entries = std::unordered_map<std::string, Entry, Hash, std::equal_to<>>;

  static constexpr std::size_t most_bytes = std::size_t{4} << 20;

  const std::size_t capacity_;
  Entries entries_;
  Entries::value_type* latest_ = nullptr;
  std::vector<std::string> unused_names_;
  std::size_t bytes_ = 0;
  std::uint64_t uses_ = 0;
  std::uint64_t names_ = 0;
};

}  // namespace weft::postgres::detail
