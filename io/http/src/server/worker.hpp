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

/// One loop's part of a server. Only that loop may touch it, except where noted.
class ServerWorker : public std::enable_shared_from_this<ServerWorker>, ext::Runnable {
 public:
  /// A list, so that passing one on cannot fail.
  using Clients = std::list<io::Accepted>;

  /// A connection, in any protocol.
  class TrackedConnection : public ext::Link<TrackedConnection> {
   public:
    /// Closes once the request that has begun, if any, is answered. Neither call destroys the member.
    virtual void drain() noexcept = 0;

    /// Cancels what is running, and closes.
    virtual void abort() noexcept = 0;

   protected:
    ~TrackedConnection() = default;
  };

  /// Any thread. If `loop` cannot make its poller, clients go to `fallback`, whose loop has one.
  explicit ServerWorker(ext::Loop& loop, std::shared_ptr<ServerWorker> fallback = nullptr);

  /// Serves until `drain` has been called and the last member has gone. If it is cancelled, it aborts the
  /// members and waits for them.
  void run(ServerState& server);

  /// Takes a new connection at once, or closes it if the shard is not serving.
  void adopt(io::Fd fd, const Address& peer) noexcept;

  void drain() noexcept;
  bool draining() const noexcept { return draining_; }

  // Any thread that keeps the runtime open.

  /// Moves the first of `clients`, which the site has counted, to the queue of the shard's loop. The shard
  /// must belong to a `shared_ptr`.
  void assign(Clients& clients) noexcept;

  /// Takes back the clients that its loop has not got to.
  Clients withdraw() noexcept;

  /// Its connections, queued or open.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  // For members.
  ServerState& server() const noexcept { return *server_; }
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
  const Promise<> drained_;
  ext::Loop& loop_;
  const std::shared_ptr<ServerWorker> fallback_;

  /// What other threads write is on a line of its own, away from what each request reads.
  alignas(64) std::atomic<std::size_t> size_{0};  ///< It publishes nothing, so it is relaxed.
  std::mutex mutex_;                              ///< Guards the rest.
  Clients assigned_;
  std::shared_ptr<ServerWorker> posted_;  ///< Itself, while it is queued on its loop.
};

}  // namespace weft::http
