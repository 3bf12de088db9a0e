// bench-load-rate PORT REQUEST_FILE RATE CONNECTIONS SECONDS spin|sleep
//
// Sends an HTTP/1.1 request RATE times a second, whether or not earlier ones have been answered. For each it
// prints two numbers of nanoseconds, both from when it was due: until the kernel had the last of its
// response, and until this program noticed that it was due. One that finds every connection busy waits, and
// that counts, so a stalled server cannot hide. `spin` keeps time best, and `sleep` leaves the core to
// others.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <deque>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "socket.hpp"

namespace {

using Nanoseconds = std::int64_t;
constexpr Nanoseconds second = 1'000'000'000;
constexpr auto npos = std::string_view::npos;

Nanoseconds nanoseconds(const timespec& time) { return time.tv_sec * second + time.tv_nsec; }

/// On the clock that the kernel stamps packets with.
Nanoseconds now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return nanoseconds(time);
}

bool has_last_chunk(std::string_view body) {
  for (std::size_t line = body.find("\r\n"); line != npos; line = body.find("\r\n")) {
    const std::size_t size = std::strtoul(std::string(body.substr(0, line)).c_str(), nullptr, 16);
    if (size == 0) return body.ends_with("\r\n\r\n");
    body.remove_prefix(std::min(body.size(), line + size + 4));
  }
  return false;
}

bool is_whole(std::string_view response, bool closed) {
  const std::size_t end = response.find("\r\n\r\n");
  if (end == npos) return false;
  std::string head(response.substr(0, end));
  for (char& letter : head) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  require(head.size() >= 12 && head.starts_with("http/1.") && head[9] == '2', "a response was not a 2xx");
  const std::string_view body = response.substr(end + 4);
  if (head.substr(9, 3) == "204") return true;
  if (head.find("\r\ntransfer-encoding:") != npos) return has_last_chunk(body);
  constexpr std::string_view length = "\r\ncontent-length:";
  const std::size_t field = head.find(length);
  return field == npos ? closed : body.size() >= std::strtoul(&head[field + length.size()], nullptr, 10);
}

struct Request {
  Nanoseconds due = 0;
  Nanoseconds noticed = 0;
  Nanoseconds answered = 0;
};

struct Connection {
  int fd = -1;
  Request* request = nullptr;
  std::string response;
};

class Load {
 public:
  Load(int port, std::string text, std::size_t connections, bool spins)
      : port_(port), text_(std::move(text)), spins_(spins), connections_(connections) {
    for (Connection& connection : connections_) idle_.push_back(&connection);
  }

  std::vector<Request> run(double rate, double seconds) {
    std::vector<Request> requests(static_cast<std::size_t>(std::max(1.0, rate * seconds)));
    const Nanoseconds start = now() + second / 1000;
    for (std::size_t i = 0; i < requests.size(); ++i)
      requests[i].due = start + static_cast<Nanoseconds>(static_cast<double>(i) * second / rate);
    std::size_t noticed = 0;
    std::size_t sent = 0;
    while (sent < requests.size() || idle_.size() < connections_.size()) {
      const Nanoseconds time = now();
      require(time < requests.back().due + 20 * second, "the server is 20 s behind: lower the rate");
      while (noticed < requests.size() && requests[noticed].due <= time) requests[noticed++].noticed = time;
      for (; sent < noticed && !idle_.empty(); idle_.pop_front()) {
        idle_.front()->request = &requests[sent++];
        send_request(*idle_.front());
      }
      receive_until(noticed < requests.size() ? requests[noticed].due : time + second);
    }
    return requests;
  }

 private:
  void send_request(Connection& connection) const {
    if (connection.fd < 0) {
      connection.fd = connect_to(port_);
      const int on = 1;
      setsockopt(connection.fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
      epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
      epoll_ctl(epoll_, EPOLL_CTL_ADD, connection.fd, &event);
    }
    send(connection.fd, text_.data(), text_.size(), MSG_NOSIGNAL);  // `receive` sees a failure.
  }

  void receive_until(Nanoseconds deadline) {
    if (!spins_) {
      const Nanoseconds left = std::max<Nanoseconds>(0, deadline - now());
      const timespec patience{.tv_sec = left / second, .tv_nsec = left % second};
      pollfd any{.fd = epoll_, .events = POLLIN, .revents = 0};
      ppoll(&any, 1, &patience, nullptr);
    }
    std::array<epoll_event, 16> events{};
    const int count = epoll_wait(epoll_, events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) receive(*static_cast<Connection*>(events[i].data.ptr));
  }

  void receive(Connection& connection) {
    iovec room{buffer_.data(), buffer_.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
    msghdr message{nullptr, 0, &room, 1, control.data(), control.size(), 0};
    const ssize_t size = recvmsg(connection.fd, &message, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    const bool closed = size <= 0;
    if (closed) close(std::exchange(connection.fd, -1));
    if (connection.request == nullptr) return;
    if (!closed) connection.response.append(buffer_.data(), size);
    if (is_whole(connection.response, closed)) {
      timespec stamp{};
      if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && !closed)
        std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
      std::exchange(connection.request, nullptr)->answered = stamp.tv_sec != 0 ? nanoseconds(stamp) : now();
      connection.response.clear();
      idle_.push_back(&connection);
    } else if (closed) {
      require(connection.response.empty(), "a response was cut short");
      send_request(connection);  // The server had closed the connection as the request left.
    }
  }

  int port_;
  std::string text_;
  bool spins_;
  int epoll_ = epoll_create1(0);
  std::vector<char> buffer_ = std::vector<char>(256 << 10);
  std::vector<Connection> connections_;
  std::deque<Connection*> idle_;
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 7, "usage: bench-load-rate PORT REQUEST_FILE RATE CONNECTIONS SECONDS spin|sleep");
  prctl(PR_SET_TIMERSLACK, 1);
  std::ifstream file(argv[2], std::ios::binary);
  Load load(std::stoi(argv[1]), {std::istreambuf_iterator<char>(file), {}}, std::stoul(argv[4]),
            std::string_view(argv[6]) == "spin");
  const double rate = std::stod(argv[3]);
  const double seconds = std::stod(argv[5]);
  load.run(rate, seconds / 4);  // Opens the connections, and warms the server up.
  for (const Request& request : load.run(rate, seconds))
    std::printf("%ld %ld\n", request.answered - request.due, request.noticed - request.due);
}
