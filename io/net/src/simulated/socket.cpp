#include "simulated/socket.hpp"

#include <algorithm>

namespace weft::io::simulated {

int Bindings::add(Socket& socket, SocketAddress& address) {
  if (socket.family() != AF_UNIX && address.port == 0) {
    address.port = free_port(socket.type());
    if (address.port == 0) return -EADDRINUSE;
  }
  const Key key(socket.type(), address.port, address.path);
  for (auto [entry, end] = sockets_.equal_range(key); entry != end; ++entry) {
    const Socket& other = *entry->second;
    const bool overlaps = other.address().ip.covers(address.ip) || address.ip.covers(other.address().ip);
    // A path can be taken from any socket, but a port is shared only by consent.
    const bool shares = socket.options.reuse_port && (other.options.reuse_port || socket.family() == AF_UNIX);
    if (overlaps && !shares) return -EADDRINUSE;
  }
  if (socket.family() == AF_UNIX) sockets_.erase(key);
  sockets_.emplace(key, &socket);
  return 0;
}

void Bindings::remove(const Socket& socket) noexcept {
  std::erase_if(sockets_, [&](const auto& entry) { return entry.second == &socket; });
}

std::vector<Socket*> Bindings::find(int type, const SocketAddress& address) const {
  std::vector<Socket*> found;
  for (auto [entry, end] = sockets_.equal_range({type, address.port, address.path}); entry != end; ++entry) {
    if (entry->second->address().ip.covers(address.ip)) found.push_back(entry->second);
  }
  return found;
}

std::uint16_t Bindings::free_port(int type) noexcept {
  constexpr unsigned first = 32'768;
  constexpr unsigned count = 61'000 - first;
  for (unsigned left = count; left > 0; --left) {
    const auto port = static_cast<std::uint16_t>(first + ports_tried_++ % count);
    if (!sockets_.contains({type, port, ""})) return port;
  }
  return 0;
}

Socket::Socket(Internet& internet, const Host& host, int family, int type)
    : internet_(internet),
      host_(host),
      address_{.ip = family == AF_INET ? Ip::v4(0) : Ip{}},
      family_(family),
      type_(type) {
  internet.network.observe(*this);
}

int Socket::bind(SocketAddress address) {
  if (is_bound_) return -EINVAL;
  if (internet_.network.route(host_, address.ip) != &host_ && !address.ip.is_broadcast())
    return -EADDRNOTAVAIL;
  if (const int error = internet_.bindings_of(host_).add(*this, address); error != 0) return error;
  address_ = std::move(address);
  is_bound_ = true;
  return 0;
}

void Socket::unbind() noexcept {
  if (std::exchange(is_bound_, false)) internet_.bindings_of(host_).remove(*this);
}

SocketAddress Socket::destination(SocketAddress to) noexcept {
  if (to.ip.is_wildcard() && to.path.empty()) to.ip = Ip::loopback(to.ip.is_v4());
  return to;
}

Ip Socket::source_for(const Ip& to) const noexcept {
  if (!address_.ip.is_wildcard() && !address_.ip.is_broadcast()) return address_.ip;
  return to.is_loopback() ? Ip::loopback(to.is_v4()) : Ip::of_host(host_.index, to.is_v4());
}

void Socket::on_crash(const Host& host) {
  if (&host != &host_) return;
  is_dead_ = true;
  unbind();
  readiness.signal(EPOLLHUP);
}

}  // namespace weft::io::simulated
