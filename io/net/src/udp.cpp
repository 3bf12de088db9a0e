#include <optional>
#include <stdexcept>

#include <weft/io/ext/loop_bound.hpp>
#include <weft/io/resolve.hpp>
#include <weft/io/udp.hpp>

#include "poll/port_proxy.hpp"
#include "poll/reactor.hpp"
#include "socket_calls.hpp"

namespace weft {

/// The implementation of `udp::Socket`. Its functions run on its home loop.
class io::DatagramSocket final : public LoopBound, Descriptor {
 public:
  static udp::Socket adopt(Fd fd, const std::optional<Address>& peer, PortProxy proxy = {}) {
    const Address own = local_address(fd);
    return udp::Socket(new DatagramSocket(std::move(fd), own, peer, std::move(proxy)));
  }

  const Address& address() const noexcept { return address_; }

  udp::Datagram receive() {
    for (;;) {
      const std::span<char> room = Reactor::current().scratch();
      ReturnedAddress from;
      const ssize_t size = closing() ? -1 : network_stack().recvfrom(fd(), room, from.get(), &from.size);
      if (size >= 0)
        return {.data = Bytes(std::string_view(room.data(), size)), .from = Address(*from.get())};
      if (const int error = last_error(); error != EAGAIN) {
        throw os_error(error, peer_ ? "receive from " + peer_->text() : "receive on " + address_.text());
      }
      await(Operation::readable);
      wait(receivers_);
    }
  }

  void send_to(std::string_view data, const Address& to) { transmit(data, to, to.native()); }

  void send_to_peer(std::string_view data) {
    if (!peer_) throw std::logic_error("send needs a socket from udp::connect; use send_to");
    transmit(data, *peer_, nullptr);  // With no address, the kernel need not look for the route again.
  }

  void close() { close_and_join(); }

 private:
  DatagramSocket(Fd fd, const Address& address, const std::optional<Address>& peer, PortProxy proxy)
      : Descriptor(std::move(fd)), address_(address), peer_(peer), proxy_(std::move(proxy)) {}

  void transmit(std::string_view data, const Address& to, const sockaddr* native) {
    iovec piece{.iov_base = const_cast<char*>(data.data()), .iov_len = data.size()};
    while (closing() ||
           network_stack().sendto(fd(), {&piece, 1}, native, native != nullptr ? to.native_size() : 0) < 0) {
      if (const int error = last_error(); error != EAGAIN) {
        throw os_error(error, "send " + std::to_string(data.size()) + " bytes from " + address_.text() +
                                  " to " + to.text());
      }
      await(Operation::writable);
      wait(senders_);
    }
  }

  int last_error() const noexcept { return closing() ? EBADF : errno; }

  Descriptor* descriptor() noexcept override { return this; }
  void on_ready(Operation readiness) noexcept override {
    (readiness == Operation::readable ? receivers_ : senders_).notify_all();
  }
  int readable_fd() const noexcept override { return proxy_.fd_or(fd()); }
  void on_release() noexcept override { proxy_ = {}; }
  void on_dropped() noexcept override { Descriptor::close(); }

  void on_closed() noexcept override {
    receivers_.notify_all();
    senders_.notify_all();
    finish();
  }

  const Address address_;
  const std::optional<Address> peer_;
  PortProxy proxy_;
  ext::Notify receivers_;
  ext::Notify senders_;
};

namespace udp {

using io::DatagramSocket;

Socket::Socket(DatagramSocket* socket) noexcept : Handle(socket) {}

DatagramSocket& Socket::socket() const { return static_cast<DatagramSocket&>(object()); }

Datagram Socket::receive() const { return on_home_loop(socket(), &DatagramSocket::receive); }
void Socket::send_to(std::string_view data, const Address& to) const {
  on_home_loop(socket(), &DatagramSocket::send_to, data, to);
}
void Socket::send(std::string_view data) const {
  on_home_loop(socket(), &DatagramSocket::send_to_peer, data);
}
void Socket::close() const { on_home_loop(socket(), &DatagramSocket::close); }
Address Socket::address() const { return socket().address(); }

Socket bind(const BindOptions& options) {
  ext::require_loop("bind");
  const Address wanted(options.host, options.port);
  io::Fd fd = io::open_socket(wanted, SOCK_DGRAM);
  if (options.broadcast) io::set_option(fd, SOL_SOCKET, SO_BROADCAST, 1);
  if (options.receive_buffer > 0) io::set_option(fd, SOL_SOCKET, SO_RCVBUF, options.receive_buffer);
  io::bind_to(fd, wanted, "bind to");
  io::PortProxy proxy = options.port != 0 ? io::PortProxy(fd.get()) : io::PortProxy();
  return DatagramSocket::adopt(std::move(fd), std::nullopt, std::move(proxy));
}

Socket connect(const Address& peer) {
  ext::require_loop("connect");
  io::Fd fd = io::open_socket(peer, SOCK_DGRAM);
  if (io::network_stack().connect(fd.get(), peer.native(), peer.native_size()) < 0) {
    const int error = errno;
    throw io::os_error(error, "connect to " + peer.text());
  }
  return DatagramSocket::adopt(std::move(fd), peer);
}

Socket connect(std::string_view host, std::uint16_t port) {
  const std::vector<Address> addresses = resolve(host, port);
  for (std::size_t next = 0;;) {
    try {
      return connect(addresses[next]);
    } catch (const std::system_error&) {
      if (++next == addresses.size()) throw;
    }
  }
}

}  // namespace udp
}  // namespace weft
