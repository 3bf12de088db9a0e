#pragma once

#include <cstdint>
#include <string>

#include <weft/io/address.hpp>
#include <weft/io/tcp.hpp>
#include <weft/time.hpp>

#include "net/resident.hpp"
#include "net/sockets.hpp"
#include "poll/port_proxy.hpp"

namespace weft::io {

/// A listening socket of any family, at home.
class Listening : public Resident, Descriptor {
 public:
  void close();

 protected:
  enum class Ownership : std::uint8_t { own, shared };

  explicit Listening(Fd fd, Ownership ownership = Ownership::own)
      : Descriptor(std::move(fd)), ownership_(ownership) {}

  /// While descriptors or memory are short, it tells the error handler and keeps trying.
  Fd accept_from(ReturnedAddress& peer);
  void on_dropped() noexcept override;

 private:
  /// The address or the path, for errors.
  virtual std::string name() const = 0;

  Descriptor* descriptor() noexcept override { return this; }
  void on_ready(Operation /*readiness*/) noexcept override { wake_all(callers_); }
  int readable_fd() const noexcept override { return proxy_.fd_or(fd()); }
  void on_release() noexcept override { proxy_ = {}; }
  void on_closed() noexcept override;

  void sit_out(int shortage);

  const Ownership ownership_;
  PortProxy proxy_{fd()};
  Sleepers callers_;
  TimePoint quiet_until_;  ///< No shortage is reported before this.
};

/// A TCP socket that listens. Throws `std::system_error`, also if the calling loop can have no poller.
Fd listen_on(const tcp::ListenOptions& options);

/// What `tcp::Listener` does.
class Acceptor final : public Listening {
 public:
  struct Accepted {
    Fd fd;
    Address peer;
  };

  static Acceptor* listen(const tcp::ListenOptions& options);

  /// One for the calling loop, on a copy of `listener`. Closing it leaves the socket listening.
  static Acceptor* share(const Fd& listener);

  const Address& address() const noexcept { return address_; }

  Accepted accept();

 private:
  Acceptor(Fd fd, const Address& address, Ownership ownership)
      : Listening(std::move(fd), ownership), address_(address) {}

  std::string name() const override { return address_.text(); }

  const Address address_;
};

}  // namespace weft::io
