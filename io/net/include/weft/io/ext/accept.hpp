// Accepting connections as plain descriptors, for a protocol that is built on `Transport`. A failure is a
// `std::system_error`.
#pragma once

#include <atomic>
#include <exception>

#include <weft/ext/notify.hpp>
#include <weft/io/address.hpp>
#include <weft/io/ext/fd.hpp>
#include <weft/io/tcp.hpp>
#include <weft/time.hpp>

namespace weft::io {

struct Accepted {
  Fd fd;  ///< Non-blocking, and not yet attached to a loop.
  Address peer;
};

/// As `listener.accept()`, but it makes no stream of the connection.
Accepted accept_fd(const tcp::Listener& listener);

/// A TCP socket that listens, for `share_listener`. Loops only. It also throws if the loop cannot make its
/// poller.
Fd listen_on(const tcp::ListenOptions& options, bool reuse_port = false);

/// A listener on a copy of `socket`, so that several loops can accept from one port. Closing the listener
/// leaves `socket` listening. Loops only.
tcp::Listener share_listener(const Fd& socket);

/// The address that `socket` is bound to. For a Unix socket, this and a peer's address are 0.0.0.0, with port
/// 0.
Address local_address(const Fd& socket);

/// The pause of an accept loop that is short of descriptors, memory or room for clients. No event reports the
/// end of a shortage, so the loop tries again every 20 ms, and clients wait in the kernel's queue. Any loop.
class AcceptBackoff {
 public:
  /// `source` is what the error handler is told that the problem comes from.
  explicit AcceptBackoff(const char* source) noexcept : source_(source) {}

  /// Reports `problem`, unless one was reported in the last 10 s, and waits. Notifying `wake` ends the wait
  /// early. The wait does not keep the runtime alive.
  void pause(const std::exception_ptr& problem, ext::Notify* wake = nullptr);

 private:
  const char* const source_;
  std::atomic<TimePoint> next_report_{};
};

}  // namespace weft::io
