#pragma once

#include <utility>

#include <weft/io/ext/stream_driver.hpp>

#include "server/protocol.hpp"

namespace weft::http {

/// Gives the events of a connection that this process has made to a `Protocol`, as an HTTP/1.1 connection
/// does with its own. Only the connection's loop may touch it.
class ProtocolDriver final : io::StreamDriver {
 public:
  /// `protocol` is not called before the loop next polls, and must last until its `on_closed`.
  ProtocolDriver(ByteStream stream, Protocol& protocol, Delay stall_limit) noexcept
      : StreamDriver(std::move(stream)), protocol_(protocol), stall_limit_(stall_limit) {}

  using StreamDriver::transport;

 private:
  void on_input() noexcept override { protocol_.on_input(); }
  void on_output() noexcept override { protocol_.on_output(); }
  void on_closed() noexcept override { protocol_.on_closed(); }
  Delay stall_limit() const noexcept override { return stall_limit_; }

  Protocol& protocol_;
  const Delay stall_limit_;
};

}  // namespace weft::http
