// Sends HTTP/1.1 requests, flat out or at a fixed rate, and times each. At a fixed rate, a request that finds
// every connection busy waits, and that counts, so a stalled server cannot hide.
#pragma once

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
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "socket.hpp"

using Nanoseconds = std::int64_t;
inline constexpr Nanoseconds second = 1'000'000'000;
inline constexpr auto npos = std::string_view::npos;

inline Nanoseconds nanoseconds(const timespec& time) { return time.tv_sec * second + time.tv_nsec; }

/// On the clock that the kernel stamps packets with.
inline Nanoseconds now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return nanoseconds(time);
}

inline bool has_last_chunk(std::string_view body) {
  for (std::size_t line = body.find("\r\n"); line != npos; line = body.find("\r\n")) {
    const std::size_t size = std::strtoul(std::string(body.substr(0, line)).c_str(), nullptr, 16);
    if (size == 0) return body.ends_with("\r\n\r\n");
    body.remove_prefix(std::min(body.size(), line + size + 4));
  }
  return false;
}

inline bool is_whole(std::string_view response, bool closed) {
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

struct Timing {
  Nanoseconds due = 0;
  Nanoseconds noticed = 0;
  Nanoseconds answered = 0;
};
using Timings = std::deque<Timing>;

inline double seconds_of(const Timings& timings) {
  const Nanoseconds end = std::ranges::max(timings, {}, &Timing::answered).answered;
  return static_cast<double>(end - timings.front().due) / second;
}

/// Two numbers of nanoseconds for each request, both from when it was due: until the kernel had the last of
/// its response, and until this program noticed that it was due.
inline void print(const Timings& timings) {
  for (const Timing& each : timings)
    std::printf("%ld %ld\n", each.answered - each.due, each.noticed - each.due);
}

/// What to send on each connection, which has one request under way at a time.
class Script {
 public:
  /// The text must last until it has been answered.
  virtual std::string_view next_request(std::size_t connection) = 0;
  /// Ends the program if the response, which is a whole 2xx, is wrong.
  virtual void check(std::size_t /*connection*/, std::string_view /*response*/) const {}

 protected:
  ~Script() = default;
};

class HttpLoad {
 public:
  /// One that `spins` keeps time best, and one that sleeps leaves the core to others.
  HttpLoad(int port, Script& script, std::size_t connections, bool spins)
      : port_(port), script_(script), spins_(spins), connections_(connections) {
    prctl(PR_SET_TIMERSLACK, 1);
    for (Connection& connection : connections_) idle_.push_back(&connection);
  }

  /// Whether or not earlier requests have been answered.
  Timings at_rate(double rate, double seconds) {
    Timings requests(static_cast<std::size_t>(std::max(1.0, rate * seconds)));
    const Nanoseconds start = now() + second / 1000;
    for (std::size_t i = 0; i < requests.size(); ++i)
      requests[i].due = start + static_cast<Nanoseconds>(static_cast<double>(i) * second / rate);
    std::size_t noticed = 0;
    std::size_t sent = 0;
    while (sent < requests.size() || is_busy()) {
      const Nanoseconds time = now();
      require(time < requests.back().due + 20 * second, "the server is 20 s behind: lower the rate");
      while (noticed < requests.size() && requests[noticed].due <= time) requests[noticed++].noticed = time;
      while (sent < noticed && !idle_.empty()) start_request(requests[sent++]);
      receive_until(noticed < requests.size() ? requests[noticed].due : time + second);
    }
    return requests;
  }

  /// Each connection sends its next request as soon as it has an answer.
  Timings flat_out(double seconds) {
    Timings requests;
    Nanoseconds time = now();
    const Nanoseconds end = time + static_cast<Nanoseconds>(seconds * second);
    for (; time <= end || is_busy(); time = now()) {
      require(time < end + 20 * second, "the server has not answered for 20 s");
      while (time <= end && !idle_.empty()) {
        const Nanoseconds due = now();
        start_request(requests.emplace_back(Timing{.due = due, .noticed = due}));
      }
      receive_until(time + second);
    }
    return requests;
  }

 private:
  struct Connection {
    int fd = -1;
    Timing* request = nullptr;
    std::string_view text;
    std::string response;
  };

  bool is_busy() const { return idle_.size() < connections_.size(); }

  void start_request(Timing& request) {
    Connection& connection = *idle_.front();
    idle_.pop_front();
    connection.request = &request;
    connection.text = script_.next_request(&connection - connections_.data());
    send_request(connection);
  }

  void send_request(Connection& connection) const {
    if (connection.fd < 0) {
      connection.fd = connect_to(port_);
      const int on = 1;
      setsockopt(connection.fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
      epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
      epoll_ctl(epoll_, EPOLL_CTL_ADD, connection.fd, &event);
    }
    send(connection.fd, connection.text.data(), connection.text.size(),
         MSG_NOSIGNAL);  // `receive` sees a failure.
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
      script_.check(&connection - connections_.data(), connection.response);
      connection.response.clear();
      idle_.push_back(&connection);
    } else if (closed) {
      require(connection.response.empty(), "a response was cut short");
      send_request(connection);  // The server had closed the connection as the request left.
    }
  }

  int port_;
  Script& script_;
  bool spins_;
  int epoll_ = epoll_create1(0);
  std::vector<char> buffer_ = std::vector<char>(256 << 10);
  std::vector<Connection> connections_;
  std::deque<Connection*> idle_;
};
