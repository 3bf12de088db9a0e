#pragma once

#include <cstddef>
#include <memory>

#include <weft/ext/list.hpp>

#include "client/dialer.hpp"
#include "client/transfer.hpp"

namespace weft::http::client {

class ConnectionPool;

/// One loop's connections to one scheme, host and port, and the transfers that are queued for them. Nothing
/// here waits.
///
/// Only connections with room for a request are ever looked at, so open streams cost other requests nothing.
/// A new connection is made by a task of the loop's, for the transfer at the front of the queue.
class Origin {
 public:
  Origin(ConnectionPool& pool, std::shared_ptr<const Dialer> dialer) noexcept;

  ConnectionPool& pool() const noexcept { return pool_; }
  const Dialer& dialer() const noexcept { return *dialer_; }
  bool is_in_use() const noexcept { return count_ + dials_ > 0 || !queue_.empty(); }

  /// Starts the transfer as soon as it has a connection. One that is sent `again` goes first.
  void submit(Transfer& transfer, bool again) noexcept;
  /// For a transfer that ends before it has a connection.
  void withdraw(Transfer& transfer) noexcept;

  void add(ClientConnection& connection) noexcept;
  /// The connection has room for a request.
  void offer(ClientConnection& connection) noexcept;
  void remove(ClientConnection& connection) noexcept;

  void close_idle() noexcept;
  /// Fails every transfer and closes every connection.
  void close(const TransferFailure& failure) noexcept;

 private:
  void dispatch() noexcept;
  ClientConnection* connection_for(const Transfer& transfer) noexcept;
  bool may_dial() const noexcept;
  void start_dial(Transfer& transfer) noexcept;
  void on_dialed(Transfer& transfer, Dialed dialed);
  void on_dial_failed(Transfer& transfer, const TransferFailure& failure) noexcept;

  ConnectionPool& pool_;
  const std::shared_ptr<const Dialer> dialer_;  ///< A dial that has been cancelled may outlive the origin.
  ext::List<Transfer> queue_;
  ext::List<ClientConnection, InOrigin> connections_;
  ext::List<ClientConnection, WithRoom> with_room_;  ///< The most recently used first.
  std::size_t count_ = 0;                            ///< The size of `connections_`.
  std::size_t dials_ = 0;
  /// Whether the next connection is likely to speak HTTP/2. If so, a burst of requests waits for that one.
  bool expects_http2_;
  bool dispatching_ = false;
};

}  // namespace weft::http::client
