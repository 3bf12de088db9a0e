// bench-load-echo PORT SIZE CONNECTIONS WARM_UP SECONDS
//
// Each connection sends a message to an echo server, awaits all of it, and sends the next. So that the server
// sets the pace, this never sleeps, and has the kernel discard what it receives.
#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <string>
#include <vector>

#include "socket.hpp"

namespace {

std::size_t moved(ssize_t result) {
  require(result >= 0 || errno == EAGAIN, "the server has dropped a connection");
  return result < 0 ? 0 : result;
}

struct Connection {
  void open(int epoll, int port) {
    fd = connect_to(port);
    epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.ptr = this}};
    epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
  }

  /// Returns how much came back.
  std::size_t advance(std::uint32_t events, std::string& message) {
    std::size_t size = 0;
    if ((events & EPOLLIN) != 0)
      size = moved(recv(fd, message.data(), message.size(), MSG_DONTWAIT | MSG_TRUNC));
    received += size;
    if (received == message.size()) sent = received = 0;
    if (sent < message.size()) {
      sent += moved(send(fd, &message[sent], message.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL));
    }
    return size;
  }

  int fd = -1;
  std::size_t sent = 0;
  std::size_t received = 0;
};

}  // namespace

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  require(argc == 6, "usage: bench-load-echo PORT SIZE CONNECTIONS WARM_UP SECONDS");
  std::string message(std::stoul(argv[2]), 'x');
  std::vector<Connection> connections(std::stoul(argv[3]));
  const int epoll = epoll_create1(0);
  for (Connection& connection : connections) connection.open(epoll, std::stoi(argv[1]));

  warm_up_and_run(std::stod(argv[4]), std::stod(argv[5]), [&](double seconds) {
    std::size_t echoed = 0;
    std::array<epoll_event, 256> events{};
    for (const auto end = Clock::now() + std::chrono::duration<double>(seconds); Clock::now() < end;) {
      const int count = epoll_wait(epoll, events.data(), events.size(), 0);
      for (int i = 0; i < count; ++i)
        echoed += static_cast<Connection*>(events[i].data.ptr)->advance(events[i].events, message);
    }
    return static_cast<double>(echoed) / static_cast<double>(message.size());
  });
}
