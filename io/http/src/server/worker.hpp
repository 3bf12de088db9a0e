#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/future.hpp>
#include <weft/io/ext/accept.hpp>

#include "server/state.hpp"

namespace weft::http {

/// One loop's part of a server: the connections on that loop. Only that loop may touch it, except where
/// noted.
class ServerWorker : public std::enable_shared_from_this<ServerWorker>, ext::Runnable {
 public:
  /// Accepted sockets. It is a list so that moving one to another loop cannot fail.
  using Clients = std::list<io::Accepted>;

  /// A connection, in any protocol.
  class TrackedConnection : public ext::Link<TrackedConnection> {
   public:
    /// Closes the connection once the request in progress, if any, is answered. Neither this call nor `abort`
    /// destroys the connection.
    virtual void drain() noexcept = 0;

    /// Cancels the running handlers, and closes the connection.
    virtual void abort() noexcept = 0;

   protected:
    ~TrackedConnection() = default;
  };

  /// Any thread. If `loop` cannot make its poller, clients go to `fallback`, whose loop has one.
  explicit ServerWorker(ext::Loop& loop, std::shared_ptr<ServerWorker> fallback = nullptr);

  /// Serves until `drain` has been called and the last connection has gone. If the caller is cancelled, this
  /// aborts the connections and waits for them.
  void run(ServerState& server);

  /// Opens a connection at once, or closes the socket if the worker is not serving.
  void adopt(io::Fd fd, const Address& peer) noexcept;

  void drain() noexcept;
  bool draining() const noexcept { return draining_; }

  // These are for any thread that keeps the runtime from ending.

  /// Queues the first of `clients` for the worker's loop. The caller has counted it in
  /// `ServerState::connections`. The worker must belong to a `shared_ptr`.
  void assign(Clients& clients) noexcept;

  /// Takes back the clients that are still queued.
  Clients withdraw() noexcept;

  /// The number of connections, queued or open.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  // For its connections.
  ServerState& server() const noexcept { return *server_; }
  Delay idle_timeout() const noexcept { return idle_timeout_; }
  void add(TrackedConnection& connection) noexcept { connections_.push_back(connection); }
  void remove(TrackedConnection& connection) noexcept;

 private:
  void open_assigned() noexcept;
  void open(io::Fd fd, const Address& peer) noexcept;
  void count_closed() noexcept;
  void check_drained() noexcept;

  ServerState* server_ = nullptr;
  ext::List<TrackedConnection, TrackedConnection> connections_;
  bool draining_ = false;
  Delay idle_timeout_ = std::chrono::seconds(0);  ///< The server's, or less while draining.
  const Promise<> drained_;
  ext::Loop& loop_;
  const std::shared_ptr<ServerWorker> fallback_;

  /// Other threads write the members below, so they have their own cache line, away from what each request
  /// reads.
  alignas(64) std::atomic<std::size_t> size_{0};  ///< It publishes nothing, so it is relaxed.
  std::mutex mutex_;                              ///< Guards the rest.
  Clients assigned_;
  std::shared_ptr<ServerWorker> posted_;  ///< Keeps the worker alive while it is posted.
};

}  // namespace weft::http
