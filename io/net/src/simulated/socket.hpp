#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "simulated/network.hpp"
#include "simulated/readiness.hpp"

namespace weft::io::simulated {

class Socket;

/// The ports and paths that a host's sockets are bound to.
class Bindings {
 public:
  /// Gives `address` a port if it needs one. Returns zero or a negative `errno`.
  int add(Socket& socket, SocketAddress& address);
  void remove(const Socket& socket) noexcept;

  /// The sockets of this type that get what is sent to `address`, oldest first.
  std::vector<Socket*> find(int type, const SocketAddress& address) const;

  /// An ephemeral port that no socket of this type is bound to, or zero.
  std::uint16_t free_port(int type) noexcept;

 private:
  using Key = std::tuple<int, std::uint16_t, std::string>;

  std::multimap<Key, Socket*> sockets_;
  unsigned ports_tried_ = 0;
};

/// What the sockets of one simulation share.
struct Internet {
  Bindings& bindings_of(const Host& host) { return bindings[host.index]; }

  Network& network;
  std::map<std::size_t, Bindings> bindings{};
};

/// What a simulated descriptor stands for. Results are those of the system calls, with a negative `errno` for
/// a failure.
class Socket : public std::enable_shared_from_this<Socket>, NetworkObserver {
 public:
  /// The options that make a difference here.
  struct Options {
    bool reuse_port = false;
    bool broadcast = false;
    bool resets_on_close = false;
    bool drops_handshakes = false;
    std::size_t receive_buffer = std::size_t{208} * 1024;
  };

  virtual ~Socket() { unbind(); }

  int family() const noexcept { return family_; }
  int type() const noexcept { return type_; }
  const SocketAddress& address() const noexcept { return address_; }

  /// Whether its host has crashed since it was made.
  bool is_dead() const noexcept { return is_dead_; }

  int bind(SocketAddress address);
  virtual int listen(int /*backlog*/) { return -EOPNOTSUPP; }
  virtual int accept(std::shared_ptr<Socket>& /*accepted*/, SocketAddress& /*peer*/) { return -EOPNOTSUPP; }
  virtual int connect(const SocketAddress& peer) = 0;
  virtual int shutdown() { return -ENOTCONN; }
  virtual ssize_t receive(std::span<char> room, SocketAddress& from) = 0;
  /// `to` may be null.
  virtual ssize_t send(std::span<const iovec> pieces, const SocketAddress* to) = 0;
  virtual std::size_t unread() const noexcept { return 0; }
  virtual std::size_t unacknowledged() const noexcept { return 0; }
  /// Its last descriptor has been closed.
  virtual void close() {}

  Options options;
  Readiness readiness;

 protected:
  Socket(Internet& internet, const Host& host, int family, int type);

  void unbind() noexcept;

  /// `to` as the socket's packets carry it, and the address that they come from.
  static SocketAddress destination(SocketAddress to) noexcept;
  Ip source_for(const Ip& to) const noexcept;

  Internet& internet_;
  const Host& host_;
  SocketAddress address_;
  bool is_bound_ = false;

 private:
  void on_crash(const Host& host) final;

  const int family_;
  const int type_;
  bool is_dead_ = false;
};

std::shared_ptr<Socket> make_stream_socket(Internet& internet, const Host& host, int family);
std::shared_ptr<Socket> make_datagram_socket(Internet& internet, const Host& host, int family);
std::array<std::shared_ptr<Socket>, 2> make_socket_pair(Internet& internet, const Host& host);

}  // namespace weft::io::simulated
