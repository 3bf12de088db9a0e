// How another protocol takes over a connection that began as HTTP/1.1.
//
// A descriptor cannot move to another object while the kernel has operations on it. So the HTTP/1.1
// connection remains the transport, stays in its worker's list, and forwards its events to the new protocol.
#pragma once

#include <memory>

#include <weft/ext/pool.hpp>
#include <weft/ext/ref.hpp>
#include <weft/http/request.hpp>
#include <weft/io/ext/protocol_transport.hpp>

#include "server/worker.hpp"

namespace weft::http {

/// A connection as its protocol sees it. Only its loop may touch it.
class ServerTransport : public io::ProtocolTransport {
 public:
  ServerWorker& worker() const noexcept { return worker_; }
  const Address& peer() const noexcept { return peer_; }

  /// Tells `request`, whose head has been read, what TLS has established.
  void describe_security(IncomingRequest& request) {
    if (!secure()) return;
    request.set_secure();
    if (may_have_certificate_) [[unlikely]]
      add_certificate(request);
  }

  /// Destroys the connection and its protocol. The protocol calls this once, in `on_closed` or at any later
  /// time. A server's shutdown waits for the call.
  virtual void dispose() noexcept = 0;

 protected:
  ServerTransport(ServerWorker& worker, io::Fd fd, const Address& peer) noexcept
      : ProtocolTransport(std::move(fd)), worker_(worker), peer_(peer) {}
  ~ServerTransport() = default;

 private:
  void add_certificate(IncomingRequest& request);

  ServerWorker& worker_;
  const Address peer_;
  bool may_have_certificate_ = true;
};

/// A protocol that has taken over a transport. The transport owns it. Its functions neither wait nor run
/// users' code: for that it queues an `ext::Runnable`. It also keeps its own timeouts, except that the
/// transport's output fails after `stall_timeout`.
class Protocol : public ext::Pooled {
 public:
  Protocol() = default;
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;
  virtual ~Protocol() = default;

  /// The first call. The transport may already have input, output or an error. If a `drain`, `abort` or
  /// `on_closed` is due, it follows at once.
  virtual void start() noexcept = 0;

  // As for `io::Transport`.
  virtual void on_input() noexcept = 0;
  virtual void on_output() noexcept = 0;
  virtual void on_closed() noexcept = 0;

  // As for `ServerWorker::TrackedConnection`. Either may come more than once, and after `on_closed`.
  virtual void drain() noexcept = 0;
  virtual void abort() noexcept = 0;
};

/// What a 101 response carries. Copies of the response share it.
class Upgrade : public ext::Counted {
 public:
  /// The response that switches to the protocol with this name. If a filter changes its status, nothing is
  /// switched.
  static Response response(std::string_view name, const ext::Ref<Upgrade>& upgrade);

  /// Null unless `response` switches protocols.
  static Upgrade* of(const Response& response) noexcept;

  /// Called when the 101 is in the transport's output. The protocol must not use the transport before
  /// `start`.
  virtual std::unique_ptr<Protocol> take_over(ServerTransport& transport) = 0;
};

}  // namespace weft::http
