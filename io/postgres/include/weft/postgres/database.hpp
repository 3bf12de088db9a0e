#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/flow/sources.hpp>
#include <weft/postgres/pipeline.hpp>
#include <weft/postgres/result.hpp>
#include <weft/time.hpp>

namespace weft::postgres {

namespace detail {
class Pool;
struct Session;
}  // namespace detail

struct Options {
  /// The most connections that the pool opens, for all loops together.
  std::size_t connections = 10;
  /// How long a statement or a transaction waits for a connection before it throws `Error`.
  Delay wait_timeout = std::chrono::seconds(30);
  /// A connection is closed when it has been idle for this long.
  Delay idle_timeout = std::chrono::minutes(10);
  /// A connection is replaced at about this age, once it is free.
  Delay max_lifetime = std::chrono::hours(1);
  /// How many statements each connection keeps prepared. With zero, none is prepared under a name.
  std::size_t prepared_statements = 256;
  /// Whether quick SELECTs that wait for a connection may share one. If one of them then holds up the others,
  /// it is rolled back and runs again by itself.
  bool share_connections = true;
  /// About the most bytes that the result of one statement may have. Use `stream` for more.
  std::size_t max_result = std::size_t{256} << 20;
};

enum class Isolation : std::uint8_t { server_default, read_committed, repeatable_read, serializable };

struct TransactionOptions {
  Isolation isolation = Isolation::server_default;
  bool read_only = false;
};

struct Notification {
  std::string channel;
  std::string payload;
};

/// What runs statements: a `Database` or a `Transaction`. Copies share it, and any thread may use it.
///
/// Cancelling a call cancels its statement on the server, and waits up to half a second for the answer. If
/// the statement has succeeded all the same, so does the call.
class Executor {
 public:
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;

  /// Runs one statement, in which `$1`, `$2` and so on stand for the parameters, and waits for all of its
  /// result. Throws `Error`.
  template <class... Parameters>
  Result query(std::string_view sql, const Parameters&... parameters) const {
    return std::move(run(std::move(Pipeline().add(sql, parameters...))).front());
  }

  /// Runs the statements in one round trip, and returns a result for each. Outside a transaction, they take
  /// effect together or not at all. Throws the first `Error`.
  std::vector<Result> run(Pipeline statements) const;

  /// The rows of a SELECT, which each run fetches through a cursor as its reader takes them. A run on a
  /// `Database` is a transaction of its own. Never waits.
  template <class Row, class... Parameters>
  Flow<Row> stream(std::string_view sql, const Parameters&... parameters) const {
    return flow::create<Row>([self = *this, select = Pipeline().add(sql, parameters...)](auto& emit) {
      self.fetch(select, [&](const Result& part) {
        const detail::RowReader<Row> reader(part);
        for (std::size_t row = 0; row < part.size(); ++row) emit(reader.read(row));
      });
    });
  }

 protected:
  Executor(std::shared_ptr<detail::Pool> pool, std::shared_ptr<detail::Session> session) noexcept
      : pool_(std::move(pool)), session_(std::move(session)) {}

  void transact(ext::FunctionRef<void(const class Transaction&)> body,
                const TransactionOptions& options) const;
  void fetch(const Pipeline& select, ext::FunctionRef<void(const Result&)> take) const;

  std::shared_ptr<detail::Pool> pool_;
  std::shared_ptr<detail::Session> session_;  ///< Null outside a transaction.
};

/// Runs statements in order, on the connection of one transaction. Once that has ended they throw `Error`.
class Transaction : public Executor {
  friend class Executor;
  using Executor::Executor;
};

/// A pool of connections to one database, for all the loops of a runtime. The connections close with the last
/// handle or with the runtime, which they do not keep alive while they are idle.
class Database : public Executor {
 public:
  /// `settings` is a connection string or URI of libpq's; if it is malformed, this throws
  /// `std::invalid_argument`. Connections are made when they are needed. Never waits. Loops only.
  explicit Database(std::string_view settings, const Options& options = {});

  /// Calls `body(transaction)`, commits, and returns its result. If `body` throws, it rolls back. It returns
  /// only if the server has confirmed the commit; SQLSTATE 08007 means that the outcome is not known.
  template <class F>
  std::invoke_result_t<F&, const Transaction&> transaction(F&& body,
                                                           const TransactionOptions& options = {}) const {
    ext::Slot<std::invoke_result_t<F&, const Transaction&>> result;
    transact([&](const Transaction& open) { result.fill([&]() -> decltype(auto) { return body(open); }); },
             options);
    return result.take();
  }

  /// What is sent to these channels by NOTIFY. Each run needs a loop, and has a connection of its own outside
  /// the pool. It fails if it cannot connect at first, and later reconnects for as long as it takes. What is
  /// sent meanwhile is missed, so `on_listening` is called each time that the server has begun to listen.
  /// Never waits.
  Flow<Notification> listen(std::vector<std::string> channels, std::function<void()> on_listening = {}) const;
};

}  // namespace weft::postgres
