// The part of `StreamSocket` that only TLS needs.
#include <stdexcept>

#include <weft/io/ext/stream_driver.hpp>
#include <weft/io/ext/tls_layer.hpp>

#include "stream_socket.hpp"

namespace weft::io {

void StreamSocket::handshake(std::unique_ptr<TlsLayer> layer, std::string_view server) {
  flush();
  check_open("TLS handshake with");
  secure() ? nest_tls(std::move(layer)) : start_tls(std::move(layer));
  secured_ = false;
  while (!secured_ && !input_ended() && !closing()) wait(readers_);
  if (!secured_) {
    const std::string peer = server.empty() ? name() : std::string(server) + " at " + name();
    raise(closing() ? EBADF : input_error(), "TLS handshake with " + peer);
  }
  receive_up_to(high_water);
  if (!server.empty()) expects_input_ = true;  // A server sends session tickets after the handshake, unasked.
}

void StreamSocket::on_secured() noexcept {
  secured_ = true;
  readers_.notify_all();
}

void handshake(const tcp::Stream& stream, std::unique_ptr<TlsLayer> layer, std::string_view server) {
  StreamSocket& socket = StreamSocket::of(stream);
  socket.call([&] {
    if (socket.tls_layer() != nullptr)
      throw std::logic_error("the connection to " + socket.name() + " already speaks TLS");
    socket.handshake(std::move(layer), server);
  });
}

void add_tls_layer(const ByteStream& stream, std::unique_ptr<TlsLayer> layer, std::string_view server) {
  on_home_loop(StreamSocket::of(stream), &StreamSocket::handshake, std::move(layer), server);
}

void read_tls_layer(const tcp::Stream& stream, ext::FunctionRef<void(const TlsLayer&)> read) {
  StreamSocket& socket = StreamSocket::of(stream);
  socket.call([&] {
    if (socket.tls_layer() == nullptr)
      throw std::logic_error("the connection to " + socket.name() + " does not speak TLS");
    read(*socket.tls_layer());
  });
}

}  // namespace weft::io
