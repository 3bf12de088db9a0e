#include <algorithm>
#include <array>
#include <chrono>

#include <weft/io/uds.hpp>
#include <weft/task.hpp>

#include "acceptor.hpp"
#include "poll/reactor.hpp"
#include "socket_file.hpp"
#include "stream_socket.hpp"

namespace weft {
namespace {

uds::Stream stream_of(io::Fd fd, std::string name) {
  return uds::Stream(new io::StreamSocket(std::move(fd), std::move(name), io::DescriptorKind::socket));
}

}  // namespace

/// The implementation of `uds::Listener`.
class io::LocalAcceptor final : public ListeningSocket {
 public:
  LocalAcceptor(Fd fd, SocketFile file) : ListeningSocket(std::move(fd)), file_(std::move(file)) {}

  std::string name() const override { return file_.path(); }

  uds::Stream accept() {
    ReturnedAddress unnamed;
    return stream_of(accept_from(unnamed), "a client of " + name());
  }

 private:
  void on_dropped() noexcept override {
    file_.remove();
    ListeningSocket::on_dropped();
  }

  SocketFile file_;
};

namespace uds {

Stream::Stream(io::StreamSocket* socket) noexcept : ByteStream(socket) {}

Peer Stream::peer() const {
  auto& socket = static_cast<io::StreamSocket&>(impl());
  ucred found{};
  socket.call([&] { socket.get_option(SOL_SOCKET, SO_PEERCRED, &found, sizeof found); });
  return {.pid = found.pid, .uid = found.uid, .gid = found.gid};
}

Listener::Listener(io::LocalAcceptor* acceptor) noexcept : Handle(acceptor) {}

io::LocalAcceptor& Listener::acceptor() const { return static_cast<io::LocalAcceptor&>(object()); }

Stream Listener::accept() const { return on_home_loop(acceptor(), &io::LocalAcceptor::accept); }
void Listener::close() const { on_home_loop(acceptor(), &io::LocalAcceptor::close); }
std::string Listener::path() const { return acceptor().name(); }

Listener listen(const ListenOptions& options) {
  ext::require_loop("listen");
  io::Reactor::current();  // If the loop cannot make its poller, this is the call that throws.
  io::Fd fd = io::open_local();
  io::SocketFile file = io::listen_at(fd, options);
  return Listener(new io::LocalAcceptor(std::move(fd), std::move(file)));
}

Stream connect(std::string_view path) {
  ext::require_loop("connect");
  checkpoint();
  const io::LocalAddress address(path);
  io::Fd fd = io::open_local();
  // No event says that a full backlog has room again.
  constexpr std::chrono::milliseconds longest_pause(32);
  for (std::chrono::milliseconds pause(1);; pause = std::min(2 * pause, longest_pause)) {
    const int error = address.connect(fd);
    if (error == 0) return stream_of(std::move(fd), address.path());
    if (error != EAGAIN) throw io::os_error(error, "connect to " + address.path());
    sleep_for(pause);
  }
}

std::pair<Stream, Stream> pair() {
  std::array<int, 2> ends{};
  io::checked(io::network_stack().socketpair(ends), "socketpair");
  io::Fd first(ends[0]);
  io::Fd second(ends[1]);
  return {stream_of(std::move(first), "a socket pair"), stream_of(std::move(second), "a socket pair")};
}

}  // namespace uds
}  // namespace weft
