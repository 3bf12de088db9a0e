// SQLite's handles, with errors as exceptions. One thread at a time.
#pragma once

#include <sqlite3.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace weft::entities::sqlite {

class Connection;

/// One run of a statement. What it has been given and what it gives must not outlive it.
class [[nodiscard]] Rows {
 public:
  Rows(const Connection& connection, sqlite3_stmt* statement, const auto&... parameters)
      : connection_(connection), statement_(statement) {
    add(parameters...);
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() { sqlite3_reset(statement_); }

  /// False after the last row.
  bool next();
  std::uint64_t number(int column) const noexcept { return sqlite3_column_int64(statement_, column); }
  std::string_view text(int column) const noexcept;

  /// Sets the next parameters.
  void add(const auto&... parameters) noexcept { (bind(++bound_, parameters), ...); }

 private:
  void bind(int index, std::integral auto number) noexcept {
    sqlite3_bind_int64(statement_, index, static_cast<std::int64_t>(number));
  }
  void bind(int index, std::string_view text) noexcept;
  void bind(int index, std::nullptr_t /*null*/) noexcept { sqlite3_bind_null(statement_, index); }

  const Connection& connection_;
  sqlite3_stmt* const statement_;
  int bound_ = 0;
};

/// Each call throws `StoreError`, which names the file.
class Connection {
 public:
  explicit Connection(std::string path);

  /// Runs statements that have no parameters.
  void execute(const char* sql);
  /// `sql` is static, by whose address the prepared statement is found again.
  Rows query(const char* sql, const auto&... parameters) { return {*this, prepared(sql), parameters...}; }
  void run(const char* sql, const auto&... parameters) { query(sql, parameters...).next(); }
  /// The first column of the first row, or zero.
  std::uint64_t number(const char* sql, const auto&... parameters) {
    Rows rows = query(sql, parameters...);
    return rows.next() ? rows.number(0) : 0;
  }

  bool in_transaction() const noexcept { return sqlite3_get_autocommit(database_.get()) == 0; }

  /// With SQLite's last error, unless a cause is given.
  [[noreturn]] void fail(std::string_view cause = {}) const;

 private:
  struct Release {
    void operator()(sqlite3* database) const noexcept { sqlite3_close(database); }
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
  };

  sqlite3_stmt* prepared(const char* sql);

  const std::string path_;
  std::unique_ptr<sqlite3, Release> database_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Release>> statements_;
};

}  // namespace weft::entities::sqlite
