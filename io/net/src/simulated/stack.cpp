// The system calls of the simulated network, and its table of descriptors.
#include <linux/sockios.h>
#include <netdb.h>
#include <sys/ioctl.h>

#include <atomic>
#include <cstring>
#include <unordered_map>

#include <weft/io/ext/fd.hpp>

#include "poll/network_stack.hpp"
#include "resolver.hpp"
#include "simulated/reactor.hpp"
#include "simulated/socket.hpp"

namespace weft::io::simulated {
namespace {

template <class Result>
Result with_errno(Result result) noexcept {
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

class SimulatedStack final : public NetworkStack, public ext::SimulatedState {
 public:
  SimulatedStack() {
    newest = this;
    close_simulated_fd = [](int fd) noexcept { newest->close(fd); };
  }
  ~SimulatedStack() override { close_simulated_fd = nullptr; }

  int socket(int family, int type) override {
    if (simulation_.crashed()) return with_errno(-crashed);
    if (type == SOCK_STREAM) return add(make_stream_socket(internet_, simulation_.host(), family));
    if (family == AF_UNIX) return with_errno(-ESOCKTNOSUPPORT);
    return add(make_datagram_socket(internet_, simulation_.host(), family));
  }

  int socketpair(std::span<int, 2> ends) override {
    if (simulation_.crashed()) return with_errno(-crashed);
    const auto [near, far] = make_socket_pair(internet_, simulation_.host());
    ends[0] = add(near);
    ends[1] = add(far);
    return 0;
  }

  int dup(int fd) override {
    return call(fd, [&](Socket& socket) { return add(socket.shared_from_this()); });
  }

  int bind(int fd, const sockaddr* address, socklen_t size) override {
    return call(fd, [&](Socket& socket) { return socket.bind(SocketAddress::from_native(address, size)); });
  }

  int listen(int fd, int backlog) override {
    return call(fd, [&](Socket& socket) { return socket.listen(backlog); });
  }

  int accept(int fd, sockaddr* native, socklen_t* size) override {
    return call(fd, [&](Socket& socket) {
      std::shared_ptr<Socket> accepted;
      SocketAddress peer;
      if (const int error = socket.accept(accepted, peer); error != 0) return error;
      peer.to_native(socket.family(), native, size);
      return add(std::move(accepted));
    });
  }

  int connect(int fd, const sockaddr* peer, socklen_t size) override {
    return call(fd, [&](Socket& socket) { return socket.connect(SocketAddress::from_native(peer, size)); });
  }

  // weft ends the output of a connection, or all of a listener.
  int shutdown(int fd, int /*how*/) override {
    return call(fd, [](Socket& socket) { return socket.shutdown(); });
  }

  int getsockname(int fd, sockaddr* address, socklen_t* size) override {
    return call(fd, [&](Socket& socket) {
      socket.address().to_native(socket.family(), address, size);
      return 0;
    });
  }

  int getsockopt(int fd, int level, int name, void* value, socklen_t* /*size*/) override {
    return call(fd, [&](Socket& /*socket*/) {
      if (level != SOL_SOCKET || name != SO_PEERCRED) return -ENOPROTOOPT;
      *static_cast<ucred*>(value) = {.pid = getpid(), .uid = geteuid(), .gid = getegid()};
      return 0;
    });
  }

  int setsockopt(int fd, int level, int name, const void* value, socklen_t /*size*/) override {
    return call(fd, [&](Socket& socket) {
      int number = 0;
      std::memcpy(&number, value, sizeof number);
      switch (level == SOL_SOCKET ? name : 0) {
        case SO_REUSEPORT: socket.options.reuse_port = number != 0; break;
        case SO_BROADCAST: socket.options.broadcast = number != 0; break;
        case SO_RCVBUF: socket.options.receive_buffer = 2 * static_cast<std::size_t>(number); break;
        // weft has one use for each of these two.
        case SO_LINGER: socket.options.resets_on_close = true; break;
        case SO_ATTACH_FILTER: socket.options.drops_handshakes = true; break;
        default: break;
      }
      return 0;
    });
  }

  int ioctl(int fd, unsigned long request, int* count) override {
    return call(fd, [&](Socket& socket) {
      *count = static_cast<int>(request == SIOCINQ ? socket.unread() : socket.unacknowledged());
      return 0;
    });
  }

  ssize_t recvfrom(int fd, std::span<char> room, sockaddr* native, socklen_t* size) override {
    return call(fd, [&](Socket& socket) {
      SocketAddress from;
      const ssize_t result = socket.receive(room, from);
      if (result >= 0) from.to_native(socket.family(), native, size);
      return result;
    });
  }

  ssize_t sendto(int fd, std::span<iovec> pieces, const sockaddr* native, socklen_t size) override {
    return call(fd, [&](Socket& socket) {
      if (native == nullptr) return socket.send(pieces, nullptr);
      const SocketAddress to = SocketAddress::from_native(native, size);
      return socket.send(pieces, &to);
    });
  }

  LookupResult look_up(const std::string& name) override {
    LookupResult answer;
    for (const Host* host : internet_.network.hosts_named(name))
      answer.addresses.push_back(Ip::of_host(host->index, true).address());
    if (answer.addresses.empty()) answer.status = EAI_NONAME;
    return answer;
  }

  std::unique_ptr<ext::Poller> make_reactor(PollerKind /*kind*/) override {
    return simulated::make_reactor([this](int fd) {
      const auto found = sockets_.find(fd);
      return found != sockets_.end() ? &found->second->readiness : nullptr;
    });
  }

 private:
  /// What the code of a crashed host gets. No loop of weft's takes it for a reason to try again.
  static constexpr int crashed = EIO;

  /// It is this thread's, as long as `close_simulated_fd` is set.
  static inline constinit thread_local SimulatedStack* newest = nullptr;

  /// A handle may outlive its simulation, so a later one does not use the same numbers.
  int add(std::shared_ptr<Socket> socket) {
    static constinit std::atomic<unsigned> made{0};
    const int fd = first_simulated_fd + static_cast<int>(made++ % first_simulated_fd);
    sockets_.emplace(fd, std::move(socket));
    return fd;
  }

  void close(int fd) noexcept {
    const auto entry = sockets_.extract(fd);
    if (entry.empty() || entry.mapped().use_count() > 1 || ext::simulation() != &simulation_) return;
    entry.mapped()->close();
    internet_.network.settle();
  }

  template <class F>
  std::invoke_result_t<F, Socket&> call(int fd, F operation) {
    const auto found = sockets_.find(fd);
    if (found == sockets_.end()) return with_errno(-EBADF);
    if (found->second->is_dead() || simulation_.crashed()) return with_errno(-crashed);
    const auto result = operation(*found->second);
    internet_.network.settle();
    return with_errno(result);
  }

  ext::Simulation& simulation_ = *ext::simulation();
  Internet internet_{.network = simulation_.state<Network>()};
  std::unordered_map<int, std::shared_ptr<Socket>> sockets_;
};

}  // namespace
}  // namespace weft::io::simulated

weft::io::NetworkStack* weft::io::weft_simulated_network_stack(ext::Simulation& simulation) {
  simulation.state<simulated::Network>();  // It is made first, so that it is destroyed last.
  return &simulation.state<simulated::SimulatedStack>();
}
