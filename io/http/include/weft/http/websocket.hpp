// WebSocket (RFC 6455), as a server.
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

#include <weft/ext/pool.hpp>
#include <weft/ext/ref.hpp>
#include <weft/http/request.hpp>
#include <weft/http/response.hpp>
#include <weft/io/bytes.hpp>
#include <weft/time.hpp>

namespace weft::ws {

/// A whole message, text or binary. Copies share its bytes. Any thread; nothing here waits.
class Message {
 public:
  /// Throws `std::invalid_argument` unless the text is UTF-8.
  static Message text(Bytes utf8);
  static Message text(std::string_view utf8) { return text(Bytes(utf8)); }

  static Message binary(Bytes bytes) noexcept { return {std::move(bytes), false}; }

  bool is_text() const noexcept { return is_text_; }
  const Bytes& bytes() const noexcept { return bytes_; }
  std::string_view view() const noexcept { return bytes_; }

 private:
  friend class WebSocketSession;

  Message(Bytes bytes, bool is_text) noexcept : bytes_(std::move(bytes)), is_text_(is_text) {}

  Bytes bytes_;
  bool is_text_;
};

/// Why a socket has closed: what the side that began it said.
struct Close {
  /// An application's own codes are from 4000 to 4999.
  enum : std::uint16_t {
    normal = 1000,
    going_away = 1001,
    protocol_error = 1002,
    unsupported_data = 1003,
    no_code = 1005,  ///< The client gave none. Never sent.
    lost = 1006,     ///< The connection ended with no close frame. Never sent.
    invalid_text = 1007,
    policy_violation = 1008,
    too_big = 1009,
    internal_error = 1011,
    try_again_later = 1013,  ///< The server's `max_buffered_bytes` has no room for a message.
  };

  int code = normal;
  /// Both sides have sent their close frames. If not, the last messages may not have arrived.
  bool clean = false;
  std::string reason{};
};

class SendQueue;

/// A copyable handle for sending. Any thread may use it, also after the socket has closed or the runtime has
/// stopped. It does not keep the connection open. A default-constructed one is a closed socket.
class Socket {
 public:
  Socket() noexcept;
  Socket(const Socket& other) noexcept;
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket other) noexcept;
  ~Socket();

  /// Queues a message, after all that the caller has sent. Never waits. False if the socket is closing or
  /// closed, as it is from the moment that a message finds more than `Options::max_send_queue` bytes queued.
  /// So a client never misses a message and gets a later one.
  bool send(const Message& message) const;

  /// Text. Throws `std::invalid_argument` unless it is UTF-8.
  bool send(std::string_view utf8) const;

  /// Binary.
  bool send(const Bytes& bytes) const;

  /// Waits while more than 64 KiB, or `Options::max_send_queue`, are queued, for a producer that should go at
  /// the client's pace. Returns `is_open`. Cancelling it changes nothing.
  bool wait_for_room() const;

  /// Begins the closing handshake, after what is queued, unless it has begun. No more messages are handled.
  /// Never waits. The reason is cut to the 123 bytes that fit. Throws `std::invalid_argument` for a code that
  /// may not be sent, and unless the reason is UTF-8.
  void close(int code = Close::normal, std::string_view reason = {}) const;

  // None of these waits.

  bool is_open() const noexcept;

  /// How many bytes the kernel has yet to take.
  std::size_t queued() const noexcept;

  /// The one that was agreed, or none. It lasts as long as this handle.
  std::string_view subprotocol() const noexcept;

  bool operator==(const Socket&) const = default;

 private:
  friend class WebSocketSession;
  friend class TestSession;
  friend struct std::hash<Socket>;

  ext::Ref<SendQueue> queue_;
};

struct Options {
  /// The pages that may connect beside the server's own, as "https://example.com", or "*" for all. Any other
  /// gets 403. A client that names no origin is no browser, and is let in.
  std::vector<std::string> origins{};
  /// In order of preference. A client that offers only others gets 400.
  std::vector<std::string> subprotocols{};

  /// Of a message from the client, with all its fragments. Past it: close code 1009.
  std::size_t max_message_size = std::size_t{16} << 20;
  /// In bytes. Past it: close code 1008.
  std::size_t max_send_queue = std::size_t{16} << 20;

  /// From the answer to one ping until the next ping.
  Delay ping_interval = std::chrono::seconds(30);
  /// How long a client may stay silent after a ping, or take to answer a close frame.
  Delay answer_timeout = std::chrono::seconds(20);

  /// Agrees to permessage-deflate (RFC 7692) with a client that offers it. `send` then compresses each
  /// message of 256 bytes to 1 MiB, on the calling thread. `max_message_size` applies before and after
  /// decompression.
  bool compress = false;
};

namespace detail {

struct Handlers : ext::Pooled {
  virtual ~Handlers() = default;
  virtual void on_open(const Socket& socket) = 0;
  virtual void on_message(const Socket& socket, Message&& message) = 0;
  virtual void on_close(const Socket& socket, const Close& close) = 0;
};

template <class H>
class HandlersOf final : public Handlers {
 public:
  explicit HandlersOf(H&& handler) : handler_(std::move(handler)) {}

  void on_open(const Socket& socket) override {
    if constexpr (requires { &H::on_open; } || requires { handler_.on_open(socket); })
      handler_.on_open(socket);
  }

  void on_message(const Socket& socket, Message&& message) override {
    if constexpr (std::is_invocable_v<H&, const Socket&, Message>) {
      handler_(socket, std::move(message));
    } else {
      static_assert(
          requires { handler_.on_message(socket, std::move(message)); },
          "a WebSocket's handler is a function of (const weft::ws::Socket&, const weft::ws::Message&), "
          "or has such a member named on_message");
      handler_.on_message(socket, std::move(message));
    }
  }

  void on_close(const Socket& socket, const Close& close) override {
    if constexpr (requires { &H::on_close; } || requires { handler_.on_close(socket, close); }) {
      handler_.on_close(socket, close);
    }
  }

 private:
  H handler_;
};

http::Response upgrade(const http::Request& request, std::unique_ptr<Handlers> handlers,
                       const Options& options);

}  // namespace detail

/// What a GET handler returns to make its connection a WebSocket. If the request is no valid handshake, it is
/// a 400, 403 or 426 that says why. Never waits.
///
/// `handler` is the socket's own state. It is a function that takes each message, or has these members, of
/// which only the second is required:
///
///     void on_open(const Socket&);
///     void on_message(const Socket&, const Message&);
///     void on_close(const Socket&, const Close&);
///
/// They run one at a time on the connection's loop, in the context that is current here, and may wait. An
/// exception is reported, and closes the socket with 1011. Tasks and callbacks that they start are cancelled
/// and joined before `on_close`. That runs exactly once if `on_open` has been called, and as `defer` would.
template <class H>
[[nodiscard]] http::Response upgrade(const http::Request& request, H handler, const Options& options = {}) {
  return detail::upgrade(request, std::make_unique<detail::HandlersOf<H>>(std::move(handler)), options);
}

}  // namespace weft::ws

template <>
struct std::hash<weft::ws::Socket> {
  std::size_t operator()(const weft::ws::Socket& socket) const noexcept {
    return std::hash<const void*>()(socket.queue_.get());
  }
};
