#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/notify.hpp>
#include <weft/io/poller.hpp>
#include <weft/postgres/database.hpp>

namespace weft::postgres::detail {

/// What the server has answered, up to a sync.
struct Answer {
  std::vector<Result> results;  ///< Of the statements before the one that failed, if one did.
  std::optional<Diagnostics> failure;
  bool stale = false;  ///< The failure says that a prepared statement is gone or out of date.
};

/// One of libpq's connections in pipeline mode, with calls that wait instead of blocking. It belongs to the
/// task that made it. If any of its functions throws `Error`, the connection is of no more use.
class Connection {
 public:
  using Handle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

  /// Waits until it is connected.
  Connection(const std::string& settings, std::size_t max_result);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  PGconn* get() const noexcept { return connection_.get(); }

  /// Takes what one of libpq's functions returns.
  void require(int success) const;

  /// Queues a statement with no parameters.
  void send(const char* sql) const;

  /// Ends an implicit transaction, and starts to send what is queued.
  void sync();

  /// While it is corked, what `sync` sends is collected into full packets.
  void cork(bool corked) const noexcept;

  /// Reads up to the next sync, and calls `wait` whenever it needs more input.
  Answer collect(std::size_t expected, ext::FunctionRef<void()> wait);

  /// As `collect`, for what must take no more than a few seconds. Interrupts are ignored.
  Answer collect_quickly();

  /// Runs a trivial statement, and throws unless it succeeds.
  void execute(const char* sql);

  /// Puts the role and the settings back to what they were at first, and ends any LISTEN.
  void reset_session();

  /// Waits for the socket, an `interrupt` or the deadline, and then sends and receives what it can. False if
  /// it was interrupted.
  bool exchange(TimePoint deadline = never);

  /// Reads all that has arrived on an idle connection, which throws if the server has closed it.
  void check();

  /// Any thread.
  void interrupt() noexcept;

  /// Asks the server to cancel whatever runs now. Once this returns, the request cannot hit what is sent
  /// later.
  void cancel() const;

  /// Cancels until the server has answered all that was sent, or has ignored ten requests. Only closing
  /// the connection may follow.
  void cancel_all();

  std::optional<Notification> take_notification() const;

  bool in_transaction() const noexcept { return PQtransactionStatus(get()) != PQTRANS_IDLE; }

 private:
  class Socket;

  static void on_notice(void* self, const PGresult* notice) noexcept;
  void set_formats();
  bool is_ready() const noexcept;
  void receive();

  const Handle connection_;
  const std::size_t max_result_;
  std::unique_ptr<Socket, void (*)(Socket*)> socket_;
  ext::AtomicNotify changed_;
  std::atomic<bool> interrupted_{false};
  const bool edge_triggered_ = this_loop::poller() == PollerKind::epoll;
  bool ready_ = false;
  bool unsent_ = false;
  std::optional<Diagnostics> farewell_;  ///< Why the server is closing an idle connection.
  // Since the last result.
  std::size_t reads_ = 0;
  std::size_t received_ = 0;
};

}  // namespace weft::postgres::detail
