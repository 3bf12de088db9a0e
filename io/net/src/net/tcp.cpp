#include <weft/io/tcp.hpp>

#include "net/acceptor.hpp"
#include "net/socket.hpp"

namespace weft::tcp {

Stream::Stream(io::Socket* socket) noexcept : ByteStream(socket) {}

Address Stream::peer() const { return io::Socket::of(*this).address(); }

Listener::Listener(io::Acceptor* acceptor) noexcept : Handle(acceptor) {}

io::Acceptor& Listener::acceptor() const { return static_cast<io::Acceptor&>(resident()); }

Stream Listener::accept() const {
  io::Acceptor& source = acceptor();
  Stream stream;
  source.call([&] {
    auto [fd, peer] = source.accept();
    stream = Stream(new io::Socket(std::move(fd), peer));
  });
  return stream;
}

void Listener::close() const { at_home(acceptor(), &io::Acceptor::close); }
Address Listener::address() const { return acceptor().address(); }

Listener listen(const ListenOptions& options) { return Listener(io::Acceptor::listen(options)); }

}  // namespace weft::tcp
