#pragma once

#include <string>

#include <weft/io/address.hpp>
#include <weft/io/tcp.hpp>
#include <weft/time.hpp>

#include "net/resident.hpp"
#include "net/sockets.hpp"

namespace weft::io {

/// A listening socket of any family, at home.
class Listening : public Resident, Descriptor {
 public:
  void close();

 protected:
  explicit Listening(Fd fd) : Descriptor(std::move(fd)) {}

  /// While descriptors or memory are short, it tells the error handler and keeps trying.
  Fd accept_from(ReturnedAddress& peer);
  void on_dropped() noexcept override;

 private:
  /// The address or the path, for errors.
  virtual std::string name() const = 0;

  Descriptor* descriptor() noexcept override { return this; }
  void on_ready(Operation /*readiness*/) noexcept override { wake_all(callers_); }
  void on_closed() noexcept override;

  void sit_out(int shortage);

  Sleepers callers_;
  TimePoint quiet_until_;  ///< No shortage is reported before this.
};

/// What `tcp::Listener` does.
class Acceptor final : public Listening {
 public:
  struct Accepted {
    Fd fd;
    Address peer;
  };

  static Acceptor* listen(const tcp::ListenOptions& options);

  const Address& address() const noexcept { return address_; }

  Accepted accept();

 private:
  Acceptor(Fd fd, const Address& address) : Listening(std::move(fd)), address_(address) {}

  std::string name() const override { return address_.text(); }

  const Address address_;
};

}  // namespace weft::io
