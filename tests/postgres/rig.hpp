#pragma once

#include <string>

#include <weft/postgres.hpp>
#include <weft/runtime.hpp>

#include "support/measures.hpp"

namespace weft::test {

using postgres::Database;
using postgres::Transaction;

/// All tests share one server, which has a runtime of its own.
std::string url();
void stop_server();
void start_server();

/// Runs `body` on two loops, with a pool and an empty schema.
void with_database(const postgres::Options& options, ext::FunctionRef<void(const Database&)> body);

/// That of the `Error` which `body` throws, or "none".
std::string sqlstate_of(ext::FunctionRef<void()> body);

/// Waits until so many sessions are running a statement that begins with this.
void await_running(const std::string& sql, int count);

inline int rows_in_t(const Database& database) { return database.query("select count(*) from t").one<int>(); }
inline int backend_of(const postgres::Executor& on) { return on.query("select pg_backend_pid()").one<int>(); }

}  // namespace weft::test
