#include "sqlite/connection.hpp"

#include <system_error>

#include <weft/entities/errors.hpp>

namespace weft::entities::sqlite {

bool Rows::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) connection_.fail();
  return code == SQLITE_ROW;
}

std::string_view Rows::text(int column) const noexcept {
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Rows::bind(int index, std::string_view text) noexcept {
  sqlite3_bind_text(statement_, index, text.empty() ? "" : text.data(), static_cast<int>(text.size()),
                    SQLITE_STATIC);
}

Connection::Connection(std::string path) : path_(std::move(path)) {
  sqlite3* database = nullptr;
  const int code = sqlite3_open_v2(path_.c_str(), &database,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (code != SQLITE_OK) fail();
}

void Connection::execute(const char* sql) {
  if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

sqlite3_stmt* Connection::prepared(const char* sql) {
  std::unique_ptr<sqlite3_stmt, Release>& statement = statements_[sql];
  if (sqlite3_stmt* made = nullptr; !statement) {
    if (sqlite3_prepare_v3(database_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr) != SQLITE_OK)
      fail();
    statement.reset(made);
  }
  return statement.get();
}

void Connection::fail(std::string_view cause) const {
  std::string text(cause);
  if (text.empty()) {
    const int code = sqlite3_errcode(database_.get());
    text = code == SQLITE_BUSY ? "another process or host has it open" : sqlite3_errmsg(database_.get());
    if (const int error = sqlite3_system_errno(database_.get());
        error != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
      text += " (" + std::generic_category().message(error) + ")";
  }
  throw StoreError("the store " + path_ + ": " + text);
}

}  // namespace weft::entities::sqlite
