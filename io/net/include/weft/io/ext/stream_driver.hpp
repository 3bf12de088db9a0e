// The base class for a state machine on a socket that blocking code has set up.
//
// Connecting, talking to a proxy and the TLS handshake are easiest to write with a `ByteStream`. The
// conversation that follows is cheapest with no task. A driver takes the stream over at that point, and sees
// its socket as a `Transport`.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include <weft/io/byte_stream.hpp>
#include <weft/io/ext/protocol_transport.hpp>

namespace weft::io {

/// Only the stream's loop may touch it, and the `on_` functions must not wait. What is not described here
/// means the same as in `Transport`.
class StreamDriver {
 public:
  StreamDriver(const StreamDriver&) = delete;
  StreamDriver& operator=(const StreamDriver&) = delete;

  /// The transport of a stream that a driver is about to take.
  static ProtocolTransport& transport_of(const ByteStream& stream) noexcept;

  /// Whether the kernel knows that the peer has closed, which the loop may not have seen yet.
  bool peer_has_closed() const noexcept;

 protected:
  /// `stream` is a TCP or Unix socket that the calling loop has used. It may have input already.
  explicit StreamDriver(ByteStream stream) noexcept;
  ~StreamDriver() = default;

  ProtocolTransport& transport() const noexcept { return transport_; }

  Buffer& input() const noexcept { return transport_.input(); }
  void receive_up_to(std::size_t limit) const noexcept { transport_.receive_up_to(limit); }
  bool input_ended() const noexcept { return transport_.input_ended(); }
  /// Throws what a read would, if an error has ended the input.
  void check_input() const;

  OutputQueue& output() const noexcept { return transport_.output(); }
  void send_output() const noexcept { transport_.send_output(); }
  int output_error() const noexcept { return transport_.output_error(); }

  /// Closes the socket, and gives up output that the kernel cannot take at once. Only `on_closed` follows.
  void close() noexcept;
  bool closing() const noexcept { return transport_.closing(); }

  /// Gives the stream back, with its unconsumed input. The driver may then only be destroyed.
  ByteStream release() noexcept;

  virtual void on_input() noexcept = 0;
  virtual void on_output() noexcept = 0;
  /// The last call. It may destroy this object.
  virtual void on_closed() noexcept = 0;
  virtual Delay stall_limit() const noexcept { return std::chrono::seconds::max(); }

 private:
  friend class StreamSocket;

  ProtocolTransport& transport_;
  ByteStream stream_;
};

/// As `handshake`, for a client on a TCP or Unix socket. If the stream speaks TLS already, as it does to an
/// HTTPS proxy, the new layer runs inside the old one.
void add_tls_layer(const ByteStream& stream, std::unique_ptr<TlsLayer> layer, std::string_view server);

}  // namespace weft::io
