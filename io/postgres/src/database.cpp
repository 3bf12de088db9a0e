#include <algorithm>
#include <array>
#include <cctype>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/metrics.hpp>
#include <weft/postgres/database.hpp>
#include <weft/tracing.hpp>

#include "worker.hpp"

namespace weft::postgres {
namespace {

void describe_call(const tracing::Span& span, const detail::Pool& pool, const Pipeline& statements) {
  const std::string_view sql = detail::StatementReader(statements).next()->sql;
  std::string operation;
  for (const unsigned char c : sql.substr(std::min(sql.find_first_not_of(" \t\r\n("), sql.size()))) {
    if (std::isalpha(c) == 0) break;
    operation += static_cast<char>(std::toupper(c));
  }
  if (statements.size() > 1) {
    operation = "BATCH";
    span.set("db.operation.batch.size", statements.size());
  }
  if (!operation.empty()) span.rename(operation), span.set("db.operation.name", operation);
  span.set("db.system.name", "postgresql");
  span.set("db.query.text", sql);
  if (!pool.settings.database.empty()) span.set("db.namespace", pool.settings.database);
  if (!pool.settings.host.empty()) span.set("server.address", pool.settings.host);
}

std::string begin_statement(const TransactionOptions& options) {
  constexpr std::array levels{"", " isolation level read committed", " isolation level repeatable read",
                              " isolation level serializable"};
  return std::string("begin") + levels.at(static_cast<std::size_t>(options.isolation)) +
         (options.read_only ? " read only" : "");
}

void commit(const Transaction& transaction) {
  try {
    // The server answers with no error if it rolls back instead.
    if (PQcmdStatus(transaction.query("commit").native()) == std::string_view("COMMIT")) return;
  } catch (const Error& error) {
    if (!error.outcome_unknown) throw;
    throw Error({.sqlstate = "08007",
                 .message = "the transaction may or may not have been committed: " + error.message,
                 .outcome_unknown = true});
  }
  detail::refuse("25P02", "the transaction was rolled back, because one of its statements had failed");
}

/// The workers keep the pool alive, so the users' handles have a count of their own.
std::shared_ptr<detail::Pool> handle_to(const std::shared_ptr<detail::Pool>& pool) {
  return {pool.get(), [pool](detail::Pool*) { pool->close(); }};
}

}  // namespace

std::vector<Result> Executor::run(Pipeline statements) const {
  static const metrics::Histogram seconds(
      "weft_postgres_call_seconds", "Time for a statement or a pipeline, with its wait for a connection.");
  if (statements.size() == 0) return checkpoint(), std::vector<Result>();
  const tracing::Span span("postgresql", tracing::SpanKind::client);
  if (span.recording()) describe_call(span, *pool_, statements);
  const auto call = ext::Ref<detail::Call>::adopt(new detail::Call(std::move(statements), session_));
  const TimePoint start = now();
  const ext::AtExit count([&] { seconds.observe(now() - start); });
  try {
    pool_->run(*call, start);
    if (call->answer.failure) throw Error(std::move(*call->answer.failure));
  } catch (const Error& error) {
    metrics::Counter("weft_postgres_errors_total", "Calls that failed.", {{"sqlstate", error.sqlstate}})
        .add();
    span.set("db.response.status_code", error.sqlstate);
    span.fail(error.sqlstate);  // The server's message may quote a parameter.
    throw;
  } catch (...) {
    span.fail(std::current_exception());
    throw;
  }
  return std::move(call->answer.results);
}

void Executor::transact(ext::FunctionRef<void(const Transaction&)> body,
                        const TransactionOptions& options) const {
  const Transaction transaction(pool_, std::make_shared<detail::Session>());
  // The worker rolls back what is still open then, before it serves anyone else.
  const ext::AtExit end([&] { transaction.pool_->end(*transaction.session_, detail::transaction_ended()); });
  transaction.query(begin_statement(options));
  try {
    body(transaction);
  } catch (const std::exception&) {
    try {
      transaction.query("rollback");  // So that the locks are free when the caller goes on.
    } catch (...) {                   // NOLINT(bugprone-empty-catch): the first exception is the cause
    }
    throw;
  }
  commit(transaction);
}

void Executor::fetch(const Pipeline& select, ext::FunctionRef<void(const Result&)> take) const {
  if (!session_) return transact([&](const Transaction& own) { own.fetch(select, take); }, {});
  constexpr std::size_t most_rows = 1024;
  constexpr std::size_t aimed_bytes = std::size_t{1} << 20;
  const std::string cursor = "weft_cursor_" + std::to_string(++session_->cursors);
  run(detail::StatementReader::prefixed("declare " + cursor + " no scroll cursor for ", select));
  for (std::size_t rows = 1;;) {
    const Result part = query("fetch " + std::to_string(rows) + " from " + cursor);
    take(part);
    if (part.size() < rows) break;
    const std::size_t bytes = PQresultMemorySize(part.native());
    if (bytes > aimed_bytes && rows > 1) rows /= 4;
    if (bytes < aimed_bytes / 4 && rows < most_rows) rows *= 4;
  }
  query("close " + cursor);
}

Database::Database(std::string_view settings, const Options& options)
    : Executor(handle_to(std::make_shared<detail::Pool>(settings, options)), nullptr) {}

}  // namespace weft::postgres
