#include <limits>
#include <stdexcept>

#include <weft/io/tcp.hpp>

#include "net/acceptor.hpp"
#include "net/socket.hpp"

namespace weft::tcp {
namespace {

Bytes read_between(io::Socket& socket, std::size_t least, std::size_t most) {
  Bytes taken;
  socket.call([&] { taken = socket.read(least, most); });
  return taken;
}

template <class Resident>
void call(Resident& resident, void (Resident::*operation)()) {
  resident.call([&] { (resident.*operation)(); });
}

}  // namespace

Stream::Stream(io::Socket* socket) noexcept : Handle(socket) {}

io::Socket& Stream::socket() const { return static_cast<io::Socket&>(resident()); }

Bytes Stream::read() const { return read_between(socket(), 1, std::numeric_limits<std::size_t>::max()); }

std::size_t Stream::read(std::span<char> buffer) const {
  if (buffer.empty()) throw std::invalid_argument("read was given an empty buffer");
  const Bytes taken = read_between(socket(), 1, buffer.size());
  return taken.view().copy(buffer.data(), buffer.size());
}

Bytes Stream::read_exactly(std::size_t count) const { return read_between(socket(), count, count); }

void Stream::write(std::string_view data) const {
  io::Socket& target = socket();
  target.call([&] { target.write(data); });
}

void Stream::flush() const { call(socket(), &io::Socket::flush); }
void Stream::shutdown() const { call(socket(), &io::Socket::shutdown); }
void Stream::close() const { call(socket(), &io::Socket::close); }
Address Stream::peer() const { return socket().peer(); }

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

void Listener::close() const { call(acceptor(), &io::Acceptor::close); }
Address Listener::address() const { return acceptor().address(); }

Listener listen(const ListenOptions& options) { return Listener(io::Acceptor::listen(options)); }

Stream connect(const Address& address) {
  ext::require_loop("connect");
  auto* socket = new io::Socket(io::open_tcp(address), address);
  Stream stream(socket);
  call(*socket, &io::Socket::connect);
  return stream;
}

}  // namespace weft::tcp
