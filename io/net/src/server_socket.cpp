// How one listening socket gives way to another without losing a client.
//
// An inherited socket is the same socket in both processes, with one queue, so its clients just wait there.
// But sockets that share a port or follow each other at a path have a queue each, and closing one resets the
// connections that are in its queue or in the middle of a handshake. So the old socket first stops getting
// new clients, then waits for those on their way, and empties its queue before it closes.
#include <weft/io/ext/server_socket.hpp>

#include <fcntl.h>
#include <linux/filter.h>

#include <array>
#include <chrono>
#include <span>
#include <utility>

#include <weft/ext/real_io.hpp>
#include <weft/task.hpp>

#include "acceptor.hpp"
#include "poll/reactor.hpp"
#include "socket_file.hpp"

namespace weft::io {
namespace {

/// A handshake takes one round trip, and few are longer than this.
constexpr std::chrono::milliseconds handshake_time(300);

void require_poller() {
  ext::require_loop("listen");
  Reactor::current();
}

int socket_option(const Fd& fd, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  checked(network_stack().getsockopt(fd.get(), SOL_SOCKET, name, &value, &size),
          "listen on an inherited descriptor");
  return value;
}

void attach(const Fd& fd, int option, std::span<sock_filter> code) {
  const sock_fprog program{.len = static_cast<unsigned short>(code.size()), .filter = code.data()};
  checked(network_stack().setsockopt(fd.get(), SOL_SOCKET, option, &program, sizeof program),
          "divert a port's new clients");
}

/// Drops the first packet of each new connection. Its client sends that again after a second, when this
/// socket has gone.
void drop_new_handshakes(const Fd& fd) {
  constexpr unsigned tcp_flags_offset = 13;
  constexpr unsigned syn = 0x02;
  constexpr unsigned ack = 0x10;
  auto code = std::to_array<sock_filter>(
      {BPF_STMT(BPF_LD | BPF_B | BPF_ABS, tcp_flags_offset), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, syn | ack),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, syn, 0, 1), BPF_STMT(BPF_RET | BPF_K, 0),
       BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)});
  attach(fd, SO_ATTACH_FILTER, code);
}

/// Spares clients that second. The kernel numbers a port's sockets in the order in which they began to
/// listen, and tells none its number. The one that leaves is usually the first, so this sends all clients to
/// the second.
void prefer_second_socket(const Fd& fd) {
  auto code = std::to_array<sock_filter>({BPF_STMT(BPF_RET | BPF_K, 1)});
  attach(fd, SO_ATTACH_REUSEPORT_CBPF, code);
}

}  // namespace

ServerSocket::ServerSocket(const tcp::ListenOptions& options, bool reuse_port)
    : fd_(listen_on(options, reuse_port)), sharing_(reuse_port ? Sharing::port : Sharing::none) {}

ServerSocket::ServerSocket(const uds::ListenOptions& options, bool replace)
    : sharing_(replace ? Sharing::path : Sharing::none) {
  require_poller();
  fd_ = open_local();
  file_ = std::make_unique<SocketFile>(listen_at(fd_, options, replace));
}

ServerSocket::ServerSocket(int inherited) : sharing_(Sharing::inherited) {
  ext::require_real_io("listen on an inherited descriptor");
  require_poller();
  fd_ = Fd(checked(fcntl(inherited, F_DUPFD_CLOEXEC, 0), "listen on an inherited descriptor"));
  if (socket_option(fd_, SO_TYPE) != SOCK_STREAM || socket_option(fd_, SO_ACCEPTCONN) == 0)
    throw os_error(EINVAL, "descriptor " + std::to_string(inherited) + " is no listening stream socket");
  checked(fcntl(fd_.get(), F_SETFL, O_NONBLOCK), "fcntl");
  if (socket_option(fd_, SO_DOMAIN) != AF_UNIX) set_tcp_options(fd_);
}

ServerSocket::ServerSocket(ServerSocket&& other) noexcept = default;
ServerSocket::~ServerSocket() = default;

void ServerSocket::divert_new_clients() {
  if (sharing_ == Sharing::port) {
    prefer_second_socket(fd_);
    is_steering_ = true;
    drop_new_handshakes(fd_);
  } else if (sharing_ == Sharing::path) {
    file_->remove();
  } else {
    return;
  }
  sleep_for(handshake_time);
}

std::vector<Accepted> ServerSocket::accept_remaining() {
  std::vector<Accepted> clients;
  while (sharing_ != Sharing::inherited) {
    ReturnedAddress peer;
    Fd accepted(network_stack().accept(fd_.get(), peer.get(), &peer.size));
    if (!accepted && !is_clients_error(errno)) break;
    if (accepted) clients.push_back({std::move(accepted), peer.address()});
  }
  return clients;
}

void ServerSocket::stop_listening() noexcept {
  if (sharing_ == Sharing::inherited) return;
  if (file_) file_->remove();
  // The preference belongs to the port, and would outlast this socket.
  const int unused = 0;
  if (std::exchange(is_steering_, false))
    network_stack().setsockopt(fd_.get(), SOL_SOCKET, SO_DETACH_REUSEPORT_BPF, &unused, sizeof unused);
  network_stack().shutdown(fd_.get(), SHUT_RDWR);
}

}  // namespace weft::io
