// bench-echo-load PORT SIZE CONNECTIONS SECONDS
//
// Each connection sends a message to an echo server on loopback, awaits all of it, and sends the next. It
// prints how many bytes came back, and in how many seconds. So that the server sets the pace, this never
// sleeps, and has the kernel discard what it receives.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

ssize_t checked(ssize_t result, const char* call) {
  if (result >= 0) return result;
  if (errno == EAGAIN) return 0;
  std::perror(call);
  std::_Exit(1);
}

struct Connection {
  void open(int epoll, int port) {
    const int on = 1;
    const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    checked(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
    epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.ptr = this}};
    checked(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
  }

  /// Returns how much came back.
  std::size_t advance(std::uint32_t events, std::string& message) {
    std::size_t size = 0;
    if ((events & EPOLLIN) != 0)
      size = checked(recv(fd, message.data(), message.size(), MSG_DONTWAIT | MSG_TRUNC), "recv");
    received += size;
    if (received == message.size()) sent = received = 0;
    if (sent < message.size()) {
      sent += checked(send(fd, &message[sent], message.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL), "send");
    }
    return size;
  }

  int fd = socket(AF_INET, SOCK_STREAM, 0);
  std::size_t sent = 0;
  std::size_t received = 0;
};

}  // namespace

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  if (argc != 5) return 2;
  std::string message(std::stoul(argv[2]), 'x');
  std::vector<Connection> connections(std::stoul(argv[3]));
  const std::chrono::duration<double> length(std::stod(argv[4]));
  const int epoll = epoll_create1(0);
  for (Connection& connection : connections) connection.open(epoll, std::stoi(argv[1]));

  std::size_t echoed = 0;
  std::array<epoll_event, 256> events{};
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < length) {
    const int count = epoll_wait(epoll, events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i)
      echoed += static_cast<Connection*>(events[i].data.ptr)->advance(events[i].events, message);
  }
  std::printf("%zu %f\n", echoed, std::chrono::duration<double>(Clock::now() - start).count());
}
