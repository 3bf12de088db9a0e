// A simulated UDP socket.
#include <deque>
#include <optional>
#include <utility>

#include "simulated/socket.hpp"

namespace weft::io::simulated {
namespace {

class DatagramSocket final : public Socket {
 public:
  DatagramSocket(Internet& internet, const Host& host, int family)
      : Socket(internet, host, family, SOCK_DGRAM) {}

  int connect(const SocketAddress& peer) override {
    const SocketAddress to = destination(peer);
    if (to.ip.is_broadcast()) return -EACCES;
    if (internet_.network.route(host_, to.ip) == nullptr) return -ENETUNREACH;
    peer_ = to;
    return is_bound_ ? 0 : bind({.ip = source_for(to.ip)});
  }

  ssize_t receive(std::span<char> room, SocketAddress& from) override {
    if (error_ != 0) return -std::exchange(error_, 0);
    if (queue_.empty()) return -EAGAIN;
    const std::size_t size = queue_.front().data.copy(room.data(), room.size());
    from = queue_.front().from;
    queued_bytes_ -= queue_.front().footprint();
    queue_.pop_front();
    return static_cast<ssize_t>(size);
  }

  ssize_t send(std::span<const iovec> pieces, const SocketAddress* named) override {
    if (error_ != 0) return -std::exchange(error_, 0);
    if (named == nullptr && !peer_) return -EDESTADDRREQ;
    const SocketAddress to = named != nullptr ? destination(*named) : *peer_;
    if (!to.ip.is_v4() && family() == AF_INET) return -EAFNOSUPPORT;
    Datagram datagram{.data = "", .from = {.ip = source_for(to.ip), .port = address_.port}};
    for (const iovec& piece : pieces)
      datagram.data.append(static_cast<const char*>(piece.iov_base), piece.iov_len);
    if (datagram.data.size() > (to.ip.is_v4() ? largest_v4 : largest_v6)) return -EMSGSIZE;
    if (to.ip.is_broadcast() && !options.broadcast) return -EACCES;
    if (to.ip.is_broadcast() && !to.ip.is_loopback() && !datagram.from.ip.is_loopback()) {
      const ext::Simulation& simulation = internet_.network.simulation();
      for (std::size_t i = 0; i < simulation.host_count(); ++i) transmit(datagram, simulation.host_at(i), to);
    } else {
      const Host* const host = to.ip.is_broadcast() ? &host_ : internet_.network.route(host_, to.ip);
      if (host == nullptr) return -ENETUNREACH;
      if (host != &host_ && datagram.from.ip.is_loopback()) return -EINVAL;
      transmit(datagram, *host, to);
    }
    return static_cast<ssize_t>(datagram.data.size());
  }

 private:
  static constexpr std::size_t largest_v4 = 65'507;
  static constexpr std::size_t largest_v6 = 65'527;

  struct Datagram {
    /// With about what the kernel spends on keeping it.
    std::size_t footprint() const noexcept { return data.size() + 768; }

    std::string data;
    SocketAddress from;
  };

  void transmit(const Datagram& datagram, const Host& host, const SocketAddress& to) {
    constexpr std::chrono::seconds longest_queue(1);
    constexpr std::size_t headers = 28;
    Network& network = internet_.network;
    NetworkLink& link = network.link(host_, host);
    if (link.busy_until > now() + longest_queue) return;
    network.at(
        network.transmit(link, headers + datagram.data.size()).arrival,
        [&internet = internet_, &link, &host, &origin = host_, sender = weak_from_this(), datagram, to] {
          if (!internet.network.arrives(link, host))
            return internet.network.simulation().record(origin, "loses a datagram to " + host.name);
          bool is_taken = false;
          for (Socket* socket : internet.bindings_of(host).find(SOCK_DGRAM, to))
            is_taken = static_cast<DatagramSocket*>(socket)->take(datagram) || is_taken;
          if (!is_taken) refuse(internet.network, host, origin, sender, to);
        });
  }

  /// False if the datagram is not for this socket. One that finds the buffer full is dropped.
  bool take(const Datagram& datagram) {
    if (peer_ && *peer_ != datagram.from) return false;
    if (queued_bytes_ > options.receive_buffer) return true;
    queued_bytes_ += datagram.footprint();
    queue_.push_back(datagram);
    readiness.signal(EPOLLIN);
    return true;
  }

  /// Sends ICMP's "port unreachable", which only a connected socket heeds.
  static void refuse(Network& network, const Host& host, const Host& origin,
                     const std::weak_ptr<Socket>& sender, const SocketAddress& to) {
    NetworkLink& link = network.link(host, origin);
    network.at(network.transmit(link, 0).arrival, [&network, &link, &origin, sender, to] {
      const auto socket = std::static_pointer_cast<DatagramSocket>(sender.lock());
      if (!socket || socket->peer_ != to || !network.arrives(link, origin)) return;
      socket->error_ = ECONNREFUSED;
      socket->readiness.signal(EPOLLERR);
    });
  }

  std::optional<SocketAddress> peer_;
  std::deque<Datagram> queue_;
  std::size_t queued_bytes_ = 0;
  int error_ = 0;  ///< Reported once.
};

}  // namespace

std::shared_ptr<Socket> make_datagram_socket(Internet& internet, const Host& host, int family) {
  return std::make_shared<DatagramSocket>(internet, host, family);
}

}  // namespace weft::io::simulated
