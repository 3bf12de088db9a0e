// A connection has no task. Callers append their commands to its output, which leaves at the end of the turn,
// and take a place in a queue. Replies come in the same order, and each is moved straight to its caller. A
// caller that is cancelled leaves its place empty, and its replies are dropped.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include <weft/ext/alarm.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/ref.hpp>
#include <weft/io/ext/stream_driver.hpp>

#include "protocol.hpp"
#include "settings.hpp"

namespace weft::redis::detail {

/// Connects, with TLS if the settings say so.
ByteStream dial(const Settings& settings);

/// AUTH and SELECT, as far as they are needed.
Pipeline greeting(const Settings& settings);

/// One loop only. Its socket holds a reference until it has closed.
class Connection final : public ext::Counted, io::StreamDriver, ext::Alarm {
 public:
  using Counted::release;

  /// Waits until it has logged in. Throws `Error`.
  static ext::Ref<Connection> open(const Settings& settings);

  /// Asks the server, on another connection, to end the blocking command of the client with this id.
  using Unblock = ext::FunctionRef<void(std::int64_t id)>;

  /// Sends the request, and waits until `replies` has all of its replies. Throws `Error` only if the
  /// connection fails.
  void exchange(const Request& request, Reply* replies);

  /// The same for a request that may block, on a connection that the caller has to itself. If the caller is
  /// cancelled, the connection is closed.
  void exchange_blocking(const Request& request, Reply* replies, Unblock unblock);

  bool is_open() const noexcept { return failure_.empty(); }

  /// Whether it is open and owes no reply.
  bool is_idle() const noexcept { return is_open() && places_.empty(); }

  /// Closes it, and fails the calls that wait.
  void fail(std::string_view reason) noexcept;

 private:
  struct Call;
  struct Place {
    Call* call;  ///< Null if the caller has left.
    std::size_t missing;
  };

  Connection(ByteStream stream, const Options& options);

  void await_room();
  void send(const Request& request, Call& call);
  void check(const Call& call) const;
  void deliver(Reply& reply);

  void on_input() noexcept override;
  void on_output() noexcept override;
  void on_closed() noexcept override;

  Reader reader_;
  const Delay reply_timeout_;
  std::deque<Place> places_;
  ext::Notify room_;
  std::string failure_;
  std::optional<std::int64_t> id_;  ///< Unless the server does not tell.
  bool logged_in_ = false;
};

}  // namespace weft::redis::detail
