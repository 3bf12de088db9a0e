// The client's end of a WebSocket.
//
// `http::Client` makes the handshake: RFC 6455, section 4.1. Its connection then drives the same session as
// on a server. The session lives on the stack of a task, which gives it a task's lifetime.
#include <weft/http/websocket_client.hpp>

#include <algorithm>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/ext/notify.hpp>
#include <weft/io/secret.hpp>

#include "server/protocol_driver.hpp"
#include "websocket/deflate.hpp"
#include "websocket/handshake.hpp"
#include "websocket/session.hpp"

namespace weft::ws {
namespace {

http::Url http_url(std::string_view url) {
  if (!http::starts_ignoring_case(url, "ws://") && !http::starts_ignoring_case(url, "wss://"))
    throw std::invalid_argument("a WebSocket's URL must start with ws:// or wss://");
  return "http" + std::string(url.substr(2));
}

http::Fields handshake_headers(const std::string& key, const ConnectOptions& options) {
  http::Fields headers{{"Connection", "Upgrade"},
                       {"Upgrade", "websocket"},
                       {"Sec-WebSocket-Version", "13"},
                       {"Sec-WebSocket-Key", key}};
  std::string offers;
  for (const std::string& name : options.subprotocols) {
    if (!http::is_token(name)) throw std::invalid_argument("the subprotocol \"" + name + "\" is no token");
    offers.append(offers.empty() ? "" : ", ").append(name);
  }
  if (!offers.empty()) headers.push_back({"Sec-WebSocket-Protocol", offers});
  if (options.compress) headers.push_back({"Sec-WebSocket-Extensions", std::string(deflate_terms)});
  for (const http::Field& field : options.headers) {
    if (http::starts_ignoring_case(field.name, "Sec-WebSocket-") ||
        http::among(field.name, {"Connection", "Upgrade"}))
      throw std::invalid_argument("header \"" + field.name + "\": the WebSocket client sets it");
    headers.push_back(field);
  }
  return headers;
}

/// Checks the server's answer, and returns what it has agreed to. Throws `http::ClientError`.
WebSocketConfig read_answer(const http::ClientHead& answer, std::string_view key,
                            const ConnectOptions& options) {
  if (answer.status() != 101) throw HandshakeRefused(answer);
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) throw http::ClientError(http::ClientError::Cause::protocol, "GET", answer.url(), fault);
  };
  require(lists(answer.headers(), "Upgrade", "websocket") && lists(answer.headers(), "Connection", "upgrade"),
          "the server has switched to another protocol");
  require(answer.header("Sec-WebSocket-Accept") == accept_value(key), "Sec-WebSocket-Accept is wrong");
  const std::optional<std::string_view> subprotocol = answer.header("Sec-WebSocket-Protocol");
  require(!subprotocol || std::ranges::count(options.subprotocols, *subprotocol) > 0,
          "the server has chosen a subprotocol that was not offered");
  std::uint8_t window_bits = 0;
  any_element(answer.headers(), "Sec-WebSocket-Extensions", [&](std::string_view extension) {
    const std::optional<DeflateTerms> terms = DeflateTerms::parse(extension);
    require(options.compress && window_bits == 0 && terms && terms->server_no_context_takeover,
            "the server has chosen an extension that was not offered");
    constexpr std::uint8_t largest_window = 15;
    window_bits = terms->client_max_window_bits != 0 ? terms->client_max_window_bits : largest_window;
    return false;
  });
  return {.handlers = nullptr,
          .context = Context::current(),
          .subprotocol = Bytes(subprotocol.value_or("")),
          .max_message_size = options.max_message_size,
          .max_send_queue = options.max_send_queue,
          .ping_interval = options.ping_interval,
          .answer_timeout = options.answer_timeout,
          .deflate_window_bits = window_bits};
}

}  // namespace

class ClientSession final : public WebSocketSession {
 public:
  /// Returns once the session has begun.
  static Connection open(ByteStream stream, WebSocketConfig config, const http::Url& url, Delay stall_limit) {
    Connection connection;
    Promise<> begun;
    const Future<> has_begun = begun.future();
    connection.task_ = spawn({.name = "websocket"}, [&, begun = std::move(begun)] {
      ClientSession session(std::move(stream), std::move(config), url, stall_limit);
      connection.socket_ = session.socket();
      connection.handlers_owner_ = &session;
      begun.set_value();
      return session.run();
    });
    shield([&] { has_begun.wait(); });
    return connection;
  }

 private:
  /// A client has no budget beside its socket's own limits.
  ClientSession(ByteStream&& stream, WebSocketConfig&& config, const http::Url& url, Delay stall_limit)
      : WebSocketSession(Role::client, io::StreamDriver::transport_of(stream),
                         std::make_shared<http::MemoryBudget>(SIZE_MAX, 0), std::move(config)),
        name_("websocket to " + std::string(url.authority())),
        driver_(std::move(stream), *this, stall_limit) {}

  Close run() {
    const ext::LoopReference alive;
    Protocol& protocol = *this;
    protocol.start();
    try {
      await_end(never);
    } catch (const Cancelled&) {
      shield([&] {
        socket().close(Close::going_away);
        if (!await_end(now() + std::chrono::seconds(1))) protocol.abort();
        await_end(never);
      });
    }
    return outcome();
  }

  /// False if the deadline comes first.
  bool await_end(TimePoint deadline) { return has_ended_ || ended_.wait({"a WebSocket to close"}, deadline); }

  const http::ServerState* server() const noexcept override { return nullptr; }
  std::string name() const override { return name_; }
  void on_ended() noexcept override {
    has_ended_ = true;
    ended_.notify_all();
  }

  const std::string name_;
  http::ProtocolDriver driver_;
  ext::Notify ended_;
  bool has_ended_ = false;
};

Connection detail::connect(std::string_view url, std::unique_ptr<Handlers> handlers,
                           const ConnectOptions& options) {
  const std::string key = to_base64(random_bytes(16));
  const http::Client client = options.client ? *options.client : http::Client();
  const http::ClientStream answer =
      client.open({.url = http_url(url), .headers = handshake_headers(key, options)});
  WebSocketConfig config = read_answer(answer, key, options);
  config.handlers = std::move(handlers);
  return ClientSession::open(answer.take_connection(), std::move(config), answer.url(),
                             options.stall_timeout);
}

bool Connection::is_called_by_own_handler() const noexcept {
  const ext::RunContext* const running = ext::RunContext::current();
  return task_.valid() && task_.state() == FutureState::pending && running != nullptr &&
         running->owner() == handlers_owner_;
}

Connection::~Connection() {
  // A handler cannot wait for its own end.
  if (is_called_by_own_handler()) task_.detach().cancel();
}

Connection& Connection::operator=(Connection other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(handlers_owner_, other.handlers_owner_);
  std::swap(task_, other.task_);
  return *this;
}

Close Connection::join() const {
  if (is_called_by_own_handler())
    throw std::logic_error("a WebSocket's handler cannot join its own connection");
  return task_.get();
}

}  // namespace weft::ws
