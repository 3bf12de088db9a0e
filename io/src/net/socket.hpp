#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include <weft/io/address.hpp>

#include "net/conduit.hpp"
#include "net/stream.hpp"

namespace weft::io {

/// A stream socket, a pipe or a terminal in blocking style.
class Socket final : public Conduit, Stream {
 public:
  Socket(Fd fd, const Address& peer) : Stream(std::move(fd)), peer_(peer) {}
  Socket(Fd fd, std::string name, Medium medium) : Stream(std::move(fd), medium), peer_(std::move(name)) {}

  /// Takes over a non-blocking descriptor of any kind that can be polled. Throws `std::system_error`.
  static Socket* adopt(Fd fd, std::string name);

  /// For one that was made with an address.
  const Address& address() const { return std::get<Address>(peer_); }
  void connect();

  void write(std::string_view data) override;
  void write_shared(const Bytes& data) override;
  void flush() override;
  /// A pipe is closed, since it has only one direction.
  void shutdown() override;
  void close() override;
  std::string name() const override;

 private:
  Descriptor* descriptor() noexcept override { return this; }
  Buffer& unread() noexcept override { return input(); }
  bool fill(std::size_t count) override;
  void on_taken() noexcept override;
  void on_ready(Operation readiness) noexcept override;
  void on_input() noexcept override { wake_all(readers_); }
  void on_output() noexcept override;
  void on_dropped() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override;

  void await_room();
  void write_borrowed(std::string_view data);
  void check_open(const char* operation) const;
  void check_output();
  std::system_error failure(int error, const char* operation) const;

  const std::variant<Address, std::string> peer_;
  Sleepers readers_;
  Sleepers writers_;
  bool shut_down_ = false;
  bool broken_ = false;  ///< By a cancelled write.
  bool close_called_ = false;
  bool dropped_ = false;
  bool output_error_thrown_ = false;
};

}  // namespace weft::io
