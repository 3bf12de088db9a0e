#include <weft/io/tcp.hpp>

#include "acceptor.hpp"
#include "stream_socket.hpp"

namespace weft::tcp {

Stream::Stream(io::StreamSocket* socket) noexcept : ByteStream(socket) {}

Address Stream::peer() const { return io::StreamSocket::of(*this).address(); }

Listener::Listener(io::Acceptor* acceptor) noexcept : Handle(acceptor) {}

Stream Listener::accept() const {
  io::Acceptor& source = io::Acceptor::of(*this);
  Stream stream;
  source.call([&] {
    auto [fd, peer] = source.accept();
    stream = Stream(new io::StreamSocket(std::move(fd), peer));
  });
  return stream;
}

void Listener::close() const { on_home_loop(io::Acceptor::of(*this), &io::Acceptor::close); }
Address Listener::address() const { return io::Acceptor::of(*this).address(); }

Listener listen(const ListenOptions& options) {
  io::Fd fd = io::listen_on(options);
  const Address bound = io::local_address(fd);
  return Listener(new io::Acceptor(std::move(fd), bound, io::Acceptor::Ownership::own));
}

}  // namespace weft::tcp
