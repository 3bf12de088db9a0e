#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include <weft/io/address.hpp>
#include <weft/io/ext/byte_stream_impl.hpp>
#include <weft/io/ext/protocol_transport.hpp>
#include <weft/io/tcp.hpp>

namespace weft::io {

class StreamDriver;

/// A stream socket, a pipe or a terminal in blocking style: tasks wait on it for the events of a `Transport`.
class StreamSocket final : public ByteStreamImpl, ProtocolTransport {
 public:
  StreamSocket(Fd fd, const Address& peer) : ProtocolTransport(std::move(fd)), peer_(peer) {}
  StreamSocket(Fd fd, std::string name, DescriptorKind kind)
      : ProtocolTransport(std::move(fd), kind), peer_(std::move(name)) {}

  using Transport::end_input;
  using Transport::tls_layer;

  /// `stream` must be one of these.
  static StreamSocket& of(const ByteStream& stream) {
    struct Access : ByteStream {
      using ByteStream::impl;
    };
    return static_cast<StreamSocket&>((stream.*&Access::impl)());
  }

  /// For a TCP socket.
  const Address& address() const { return std::get<Address>(peer_); }
  void connect();
  void get_option(int level, int option, void* value, unsigned size);

  void handshake(std::unique_ptr<TlsLayer> layer, std::string_view server);

  void write(std::string_view data) override;
  void write_shared(const Bytes& data) override;
  void flush() override;
  /// A pipe is closed, since it has only one direction.
  void shutdown() override;
  void close() override;
  std::string name() const override;

 private:
  friend class StreamDriver;

  Descriptor* descriptor() noexcept override { return this; }
  Buffer& unread() noexcept override { return input(); }
  bool fill(std::size_t count) override;
  void on_taken() noexcept override;
  void on_ready(Operation readiness) noexcept override;
  void on_input() noexcept override;
  void on_secured() noexcept override;
  void on_output() noexcept override;
  void on_dropped() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override;

  /// Returns to the usual receive limit. Readers that need a higher limit wake up and set it again.
  void lower_limit() noexcept;
  void await_room();
  void write_borrowed(std::string_view data);
  void check_open(const char* operation) const;
  void check_output();
  [[noreturn]] void fail(int error, const char* operation) const;
  [[noreturn]] void raise(int error, const std::string& operation) const;

  /// For a socket that has been dropped or closed: takes the next step towards closing its descriptor.
  void close_when_sent() noexcept;
  bool peer_may_send() noexcept;

  const std::variant<Address, std::string> peer_;
  StreamDriver* driver_ = nullptr;  ///< While there is one, it gets the events and no task waits.
  ext::Notify readers_;
  ext::Notify writers_;
  bool expects_input_ = false;    ///< The peer is likely to send what nobody will read.
  bool closed_to_users_ = false;  ///< Reads and writes throw, though the descriptor may still be open.
  bool secured_ = false;          ///< The TLS handshake is done.
  bool shut_down_ = false;
  bool broken_ = false;  ///< By a cancelled write.
  bool close_called_ = false;
  bool dropped_ = false;  ///< The last handle was dropped, or `close` was called.
  bool output_error_thrown_ = false;
};

}  // namespace weft::io
