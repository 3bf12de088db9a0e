// The least that a server can cost: it parses nothing, and sends a canned reply for each empty line.
// Usage: bench-http-floor epoll|io_uring PORT
#include <arpa/inet.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <system_error>

namespace {

constexpr std::size_t buffer_size = 8192;
constexpr std::string_view reply =
    "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: text/plain\r\n"
    "Content-Length: 13\r\n\r\nHello, World!";

void require(bool success, const char* operation) {
  if (!success) throw std::system_error(errno, std::system_category(), operation);
}

std::string_view replies_to(const char* input, std::size_t size) {
  static const std::string replies = [] {
    std::string all;
    for (std::size_t i = 0; i < buffer_size / 4; ++i) all += reply;
    return all;
  }();
  std::size_t count = 0;
  for (const char* end = input + size;; input += 4, ++count) {
    input = static_cast<const char*>(memmem(input, end - input, "\r\n\r\n", 4));
    if (input == nullptr) return {replies.data(), count * reply.size()};
  }
}

[[noreturn]] void serve_on_epoll(int listener) {
  const int epoll = epoll_create1(0);
  const auto watch = [&](int fd, std::uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = fd}};
    require(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl");
  };
  watch(listener, EPOLLIN);
  std::array<epoll_event, 512> events{};
  for (std::array<char, buffer_size> input{};;) {
    const int count = epoll_wait(epoll, events.data(), events.size(), -1);
    for (int i = 0; i < count; ++i) {
      const int fd = events[i].data.fd;
      if (fd == listener) {
        watch(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK), EPOLLIN | EPOLLET);
      } else if (const ssize_t size = recv(fd, input.data(), input.size(), 0); size > 0) {
        const std::string_view output = replies_to(input.data(), size);
        send(fd, output.data(), output.size(), MSG_NOSIGNAL);
      } else if (size == 0 || errno != EAGAIN) {
        close(fd);
      }
    }
  }
}

[[noreturn]] void serve_on_io_uring(int listener) {
  constexpr int buffer_count = 256;
  alignas(4096) static std::array<io_uring_buf, buffer_count> table;
  static std::array<std::array<char, buffer_size + 64>, buffer_count> buffers;
  io_uring ring{};
  errno = -io_uring_queue_init(4096, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
  require(errno == 0, "io_uring_setup");
  io_uring_buf_reg registration{};
  registration.ring_addr = reinterpret_cast<std::uintptr_t>(table.data());
  registration.ring_entries = buffer_count;
  errno = -io_uring_register_buf_ring(&ring, &registration, 0);
  require(errno == 0, "io_uring_register");

  auto provide = [provided = 0U](unsigned id) mutable {
    io_uring_buf& entry = table[provided++ % buffer_count];
    entry.addr = reinterpret_cast<std::uintptr_t>(buffers[id].data());
    entry.len = buffer_size;
    entry.bid = static_cast<std::uint16_t>(id);
    io_uring_buf_ring_advance(reinterpret_cast<io_uring_buf_ring*>(table.data()), 1);
  };
  const auto request = [&](int tag) {
    if (io_uring_sq_space_left(&ring) == 0) io_uring_submit(&ring);
    io_uring_sqe* entry = io_uring_get_sqe(&ring);
    entry->user_data = tag;
    return entry;
  };
  const auto receive = [&](int fd) {
    io_uring_sqe* entry = request(fd);
    io_uring_prep_recv_multishot(entry, fd, nullptr, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
  };

  for (unsigned id = 0; id < buffer_count; ++id) provide(id);
  io_uring_prep_multishot_accept(request(listener), listener, nullptr, nullptr, 0);
  for (;;) {
    io_uring_submit_and_wait(&ring, 1);
    for (io_uring_cqe* event = nullptr; io_uring_peek_cqe(&ring, &event) == 0;
         io_uring_cqe_seen(&ring, event)) {
      const auto fd = static_cast<int>(event->user_data);
      if (fd == listener) {
        receive(event->res);
      } else if (event->res > 0) {
        const unsigned id = event->flags >> IORING_CQE_BUFFER_SHIFT;
        const std::string_view output = replies_to(buffers[id].data(), event->res);
        io_uring_sqe* entry = request(0);
        io_uring_prep_send(entry, fd, output.data(), output.size(), MSG_NOSIGNAL);
        entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
        provide(id);
        if ((event->flags & IORING_CQE_F_MORE) == 0) receive(fd);
      } else if (event->res == -ENOBUFS) {
        receive(fd);
      } else if (fd != 0) {
        close(fd);
      }
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(argv[2])));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  require(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "bind");
  require(listen(listener, 4096) == 0, "listen");
  std::string_view(argv[1]) == "epoll" ? serve_on_epoll(listener) : serve_on_io_uring(listener);
}
