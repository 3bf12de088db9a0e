#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <weft/io/address.hpp>

#include "net/resident.hpp"
#include "net/stream.hpp"

namespace weft::io {

/// A stream in blocking style: what `tcp::Stream` does, at home.
class Socket final : public Resident, Stream {
 public:
  Socket(Fd fd, const Address& peer) : Stream(std::move(fd)), peer_(peer) {}

  const Address& peer() const noexcept { return peer_; }

  void connect();

  /// Waits until `least` bytes have arrived or the stream has ended, and takes up to `most`.
  Bytes read(std::size_t least, std::size_t most);
  void write(std::string_view data);
  void flush();
  void shutdown();
  void close();

 private:
  Descriptor& descriptor() noexcept override { return *this; }
  void on_ready(Operation readiness) noexcept override;
  void on_input() noexcept override { wake_all(readers_); }
  void on_output() noexcept override;
  void on_dropped() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override;

  void write_borrowed(std::string_view data);
  void check_open(const char* operation) const;
  void check_output();
  std::system_error failure(int error, const char* operation) const;

  const Address peer_;
  Sleepers readers_;
  Sleepers writers_;
  bool shut_down_ = false;
  bool broken_ = false;  ///< By a cancelled write.
  bool close_called_ = false;
  bool dropped_ = false;
  bool output_error_thrown_ = false;
};

}  // namespace weft::io
