#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/flow/flow.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/redis/pipeline.hpp>
#include <weft/redis/reply.hpp>
#include <weft/time.hpp>

namespace weft::redis {

namespace detail {
struct ClientState;
class Lease;
}  // namespace detail

struct Options {
  /// For a connection with its login, and for the wait for a dedicated one.
  Delay connect_timeout = std::chrono::seconds(10);
  /// A connection is given up if it owes a reply and is silent for this long, unless the command is one that
  /// blocks.
  Delay reply_timeout = std::chrono::seconds(30);
  /// The most connections that each loop has for blocking commands and sessions.
  std::size_t dedicated_connections = 1024;
  /// A longer reply ends its connection.
  std::size_t max_reply = std::size_t{513} << 20;
  /// Makes the connections for a `rediss://` URL, as `weft::tls::connect` does.
  std::function<ByteStream(const std::string& host, std::uint16_t port)> tls{};
};

struct Subscription {
  std::vector<std::string> channels{};
  /// Such as "news.*".
  std::vector<std::string> patterns{};
  /// Called each time that the server has confirmed all of them. What was published before is missed.
  std::function<void()> on_subscribed{};
};

struct Message {
  std::string channel;
  std::string payload;
  std::string pattern{};  ///< The one that matched, if any.
};

/// What runs commands: a `Client` or a `Session`. Copies share it, and any thread may use it.
///
/// No command is ever sent twice. A call that is cancelled returns at once, and its command may still run.
/// Only a blocking command is called back from the server, and if it has taken an item by then, the call
/// succeeds.
class Executor {
 public:
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;

  /// Sends one command and waits for its reply: `command("SET", key, value, "EX", 60)`. An argument is text,
  /// bytes or a number, which make one word each, or a pair or a range of those. Throws `Error`, or
  /// `std::invalid_argument` for a command that would disturb other users of the connection.
  template <class... Arguments>
  Reply command(const Arguments&... arguments) const {
    return detail::with_words([this](detail::Words words) { return run_words(words); }, arguments...);
  }

  /// Sends the commands together, and waits for a reply to each. Throws the first `Error` among them.
  std::vector<Reply> run(const Pipeline& commands) const;

 protected:
  Executor(std::shared_ptr<detail::ClientState> client, std::shared_ptr<detail::Lease> lease) noexcept
      : client_(std::move(client)), lease_(std::move(lease)) {}

  Reply run_words(detail::Words words) const;
  std::optional<std::vector<Reply>> run_atomically(const Pipeline& commands) const;
  /// `check` throws if the replies tell of a failure.
  void exchange(const detail::Request& request, Reply* replies, ext::FunctionRef<void()> check) const;

  std::shared_ptr<detail::ClientState> client_;
  std::shared_ptr<detail::Lease> lease_;  ///< Null outside a session.
};

/// The sole use of one connection, for WATCH and whatever else depends on a connection. It never reconnects.
/// Once it has ended, its calls throw `std::logic_error`.
class Session : public Executor {
 public:
  /// As `Client::transaction`, but empty, with nothing done, if a watched key has changed.
  [[nodiscard]] std::optional<std::vector<Reply>> transaction(const Pipeline& commands) const {
    return run_atomically(commands);
  }

 private:
  friend class Client;
  using Executor::Executor;
};

/// A client of one server, for all the loops of a runtime. Each loop has a connection that its tasks share,
/// and what they send in one turn leaves together. Idle connections do not keep the runtime alive. Dropping
/// the last handle closes them, and waits for their loops to do that.
class Client : public Executor {
 public:
  /// `url` is `redis://[[user]:password@]host[:port][/database]`, the same with `rediss` for TLS, or
  /// `unix://[[user]:password@]/path[?db=database]`. If it is malformed, this throws `std::invalid_argument`.
  /// Connections are made when they are needed. Never waits. Loops only.
  explicit Client(std::string_view url, Options options = {});

  /// As `run`, between MULTI and EXEC.
  std::vector<Reply> transaction(const Pipeline& commands) const { return run_atomically(commands).value(); }

  /// Calls `body(session)`, and returns its result.
  template <class F>
  std::invoke_result_t<F&, const Session&> session(F&& body) const {
    ext::Slot<std::invoke_result_t<F&, const Session&>> result;
    in_session([&](const Session& open) { result.fill([&]() -> decltype(auto) { return body(open); }); });
    return result.take();
  }

  /// What is published to these channels. Each run needs a loop, and has a connection of its own, which it
  /// reads only as fast as its reader. It fails if it cannot subscribe at first, and later subscribes again
  /// for as long as it takes. Never waits.
  Flow<Message> subscribe(Subscription subscription) const;

 private:
  void in_session(ext::FunctionRef<void(const Session&)> body) const;
};

}  // namespace weft::redis
