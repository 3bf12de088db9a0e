#pragma once

#include <weft/io/address.hpp>
#include <weft/io/tcp.hpp>

#include "net/resident.hpp"

namespace weft::io {

/// A non-blocking TCP socket for the family of `address`, with Nagle's delay turned off.
Fd open_tcp(const Address& address);

/// A listening socket: what `tcp::Listener` does, at home.
class Acceptor final : public Resident, Descriptor {
 public:
  struct Accepted {
    Fd fd;
    Address peer;
  };

  static Acceptor* listen(const tcp::ListenOptions& options);

  const Address& address() const noexcept { return address_; }

  Accepted accept();
  void close();

 private:
  Acceptor(Fd fd, const Address& address) : Descriptor(std::move(fd)), address_(address) {}

  Descriptor* descriptor() noexcept override { return this; }
  void on_ready(Operation /*readiness*/) noexcept override { wake_all(callers_); }
  void on_dropped() noexcept override;
  void on_closed() noexcept override;

  const Address address_;
  Sleepers callers_;
};

}  // namespace weft::io
