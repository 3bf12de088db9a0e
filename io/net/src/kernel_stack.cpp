#include <fcntl.h>
#include <sys/ioctl.h>

#include <stdexcept>

#include <weft/ext/simulation.hpp>

#include "poll/kernel_reactor.hpp"
#include "poll/network_stack.hpp"
#include "resolver.hpp"

namespace weft::io {

extern "C" [[gnu::weak]] NetworkStack* weft_simulated_network_stack(ext::Simulation& simulation);

namespace {

class KernelStack final : public NetworkStack {
 public:
  int socket(int family, int type) override { return ::socket(family, type | flags, 0); }
  int socketpair(std::span<int, 2> ends) override {
    return ::socketpair(AF_UNIX, SOCK_STREAM | flags, 0, ends.data());
  }
  int dup(int fd) override { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }
  int bind(int fd, const sockaddr* address, socklen_t size) override { return ::bind(fd, address, size); }
  int listen(int fd, int backlog) override { return ::listen(fd, backlog); }
  int accept(int fd, sockaddr* peer, socklen_t* size) override { return accept4(fd, peer, size, flags); }
  int connect(int fd, const sockaddr* peer, socklen_t size) override { return ::connect(fd, peer, size); }
  int shutdown(int fd, int how) override { return ::shutdown(fd, how); }
  int getsockname(int fd, sockaddr* address, socklen_t* size) override {
    return ::getsockname(fd, address, size);
  }
  int getsockopt(int fd, int level, int name, void* value, socklen_t* size) override {
    return ::getsockopt(fd, level, name, value, size);
  }
  int setsockopt(int fd, int level, int name, const void* value, socklen_t size) override {
    return ::setsockopt(fd, level, name, value, size);
  }
  int ioctl(int fd, unsigned long request, int* count) override { return ::ioctl(fd, request, count); }

  ssize_t recvfrom(int fd, std::span<char> room, sockaddr* from, socklen_t* size) override {
    return ::recvfrom(fd, room.data(), room.size(), 0, from, size);
  }

  ssize_t sendto(int fd, std::span<iovec> pieces, const sockaddr* to, socklen_t size) override {
    if (pieces.size() == 1)
      return ::sendto(fd, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL, to, size);
    msghdr message{};
    message.msg_name = const_cast<sockaddr*>(to);
    message.msg_namelen = size;
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    return sendmsg(fd, &message, MSG_NOSIGNAL);
  }

  LookupResult look_up(const std::string& name) override { return io::look_up(name); }

  std::unique_ptr<ext::Poller> make_reactor(PollerKind kind) override {
    if (kind == PollerKind::epoll) return make_epoll();
    try {
      return make_uring();
    } catch (const std::system_error&) {
      if (kind == PollerKind::io_uring) throw;
      return make_epoll();
    }
  }

 private:
  static constexpr int flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
};

constinit KernelStack kernel;

}  // namespace

NetworkStack& network_stack() {
  ext::Simulation* const simulation = ext::simulation();
  if (simulation == nullptr) [[likely]]
    return kernel;
  if (&weft_simulated_network_stack == nullptr)
    throw std::logic_error("the simulated network is not linked: add -u weft_simulated_network_stack");
  return *weft_simulated_network_stack(*simulation);
}

}  // namespace weft::io
