#pragma once

#include <cstdint>
#include <string>

#include <weft/io/address.hpp>
#include <weft/io/ext/accept.hpp>
#include <weft/io/ext/loop_bound.hpp>
#include <weft/io/tcp.hpp>

#include "poll/port_proxy.hpp"
#include "socket_calls.hpp"

namespace weft::io {

/// Whether an error of `accept` belongs to a connection that died in the queue, and not to the listener.
bool is_clients_error(int error) noexcept;

/// A listening socket of any family. Its functions run on its home loop.
class ListeningSocket : public LoopBound, Descriptor {
 public:
  /// A shared socket goes on listening when this copy of its descriptor is closed.
  enum class Ownership : std::uint8_t { own, shared };

  void close();

 protected:
  explicit ListeningSocket(Fd fd, Ownership ownership = Ownership::own)
      : Descriptor(std::move(fd)), ownership_(ownership) {}

  /// While descriptors or memory are short, it tells the error handler and keeps trying.
  Fd accept_from(ReturnedAddress& peer);
  void on_dropped() noexcept override;

 private:
  /// The address or the path, for errors.
  virtual std::string name() const = 0;

  Descriptor* descriptor() noexcept override { return this; }
  void on_ready(Operation /*readiness*/) noexcept override { callers_.notify_all(); }
  int readable_fd() const noexcept override { return proxy_.fd_or(fd()); }
  void on_release() noexcept override { proxy_ = {}; }
  void on_closed() noexcept override;

  const Ownership ownership_;
  PortProxy proxy_{fd()};
  ext::Notify callers_;
  AcceptBackoff backoff_{"listener"};
};

/// The implementation of `tcp::Listener`.
class Acceptor final : public ListeningSocket {
 public:
  Acceptor(Fd fd, const Address& address, Ownership ownership)
      : ListeningSocket(std::move(fd), ownership), address_(address) {}

  static Acceptor& of(const tcp::Listener& listener) { return static_cast<Acceptor&>(listener.object()); }

  const Address& address() const noexcept { return address_; }

  Accepted accept();

 private:
  std::string name() const override { return address_.text(); }

  const Address address_;
};

}  // namespace weft::io
