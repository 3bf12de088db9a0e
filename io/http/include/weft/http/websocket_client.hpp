// WebSocket (RFC 6455), as a client.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/http/client.hpp>
#include <weft/http/websocket.hpp>
#include <weft/task.hpp>

namespace weft::ws {

struct ConnectOptions {
  /// For the handshake, such as `Authorization` or `Origin`.
  http::Fields headers{};
  /// In order of preference. The server may choose none.
  std::vector<std::string> subprotocols{};

  /// Of a message from the server, with all its fragments. Past it: close code 1009.
  std::size_t max_message_size = Options().max_message_size;
  /// In bytes. Past it: close code 1008.
  std::size_t max_send_queue = Options().max_send_queue;

  /// From the answer to one ping until the next ping.
  Delay ping_interval = Options().ping_interval;
  /// How long the server may stay silent after a ping, or take to answer a close frame.
  Delay answer_timeout = Options().answer_timeout;
  /// How long the server may take none of what is queued for it.
  Delay stall_timeout = std::chrono::seconds(30);

  /// Offers permessage-deflate (RFC 7692), which then works as `Options::compress` describes.
  bool compress = false;

  /// Makes the handshake, with its `trust`, `proxy`, `headers` and time limits. By default a new one does.
  std::optional<http::Client> client{};
};

/// The server has answered the handshake with another status than 101. The cause is `status`.
class HandshakeRefused : public http::ClientError {
 public:
  explicit HandshakeRefused(const http::ClientHead& response)
      : ClientError(Cause::status, response.method(), response.url(),
                    "status " + std::to_string(response.status()) + " in place of a WebSocket"),
        response_(std::make_shared<http::ClientHead>(response)) {}

  const http::ClientHead& response() const noexcept { return *response_; }

 private:
  std::shared_ptr<const http::ClientHead> response_;
};

/// Owns a client's open WebSocket, which keeps the runtime alive. Like a `Task`, it also ends with the actor
/// or request that made it. Any thread.
class [[nodiscard]] Connection {
 public:
  /// Unless the socket is closing, closes it with 1001. Waits, shielded, until its handlers have ended, so
  /// they may refer to whatever outlives the connection. After a second it cancels them, and gives up on the
  /// server.
  ~Connection();
  Connection(Connection&&) noexcept = default;
  Connection& operator=(Connection other) noexcept;

  /// The handle for sending and closing, which the handlers get too.
  const Socket& socket() const noexcept { return socket_; }

  /// Waits until the socket has closed and its handlers have ended, and returns what `on_close` was told.
  /// Cancelling the caller leaves the socket alone. Throws `std::logic_error` in one of its own handlers.
  Close join() const;

 private:
  friend class ClientSession;

  Connection() = default;
  bool is_called_by_own_handler() const noexcept;

  Socket socket_;
  const ext::Owner* handlers_owner_ = nullptr;  ///< Only to compare with.
  Task<Close> task_;
};

namespace detail {
Connection connect(std::string_view url, std::unique_ptr<Handlers> handlers, const ConnectOptions& options);
}

/// Opens a WebSocket to a "ws://" or "wss://" URL, and waits for the handshake. `handler` is as for
/// `upgrade`, and runs on the calling loop. Throws `std::invalid_argument` for a bad URL, header or
/// subprotocol, and otherwise `http::ClientError`. No handler has run then. Loops only.
template <class H>
Connection connect(std::string_view url, H handler, const ConnectOptions& options = {}) {
  return detail::connect(url, std::make_unique<detail::HandlersOf<H>>(std::move(handler)), options);
}

}  // namespace weft::ws
