// The client of `compare`, on plain blocking sockets.
//
//     bench-websocket-load PID PORT echo|broadcast SOCKETS text|binary SIZE BATCH SECONDS
//
// In each round every socket (echo) or the first (broadcast) sends BATCH messages, and all that must come
// back is read and checked. It prints the CPU time of process PID for each message delivered, in nanoseconds.
// With no SECONDS it only opens the sockets, and prints by how many bytes the process has grown for each
// socket.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

void require(bool condition, const char* failure) {
  if (!condition) throw std::runtime_error(failure);
}

void send_all(int fd, std::string_view bytes) {
  require(send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "cannot send");
}

int open_socket(int port, const std::string& path) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  require(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "cannot connect");
  const int on = 1;
  const timeval patience{.tv_sec = 10, .tv_usec = 0};
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  send_all(fd, "GET /" + path +
                   " HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                   "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");
  std::string head(1024, 0);
  require(recv(fd, head.data(), head.size(), 0) > 0 && head.starts_with("HTTP/1.1 101"), "no upgrade");
  return fd;
}

/// With no mask, as the server sends it.
std::string frame(bool is_text, std::size_t size, std::string_view mask) {
  std::string bytes(1, is_text ? '\x81' : '\x82');
  const int width = size < 126 ? 0 : 2 + (size > 0xFFFF ? 6 : 0);
  bytes += static_cast<char>((mask.empty() ? 0 : 0x80) | (width == 0 ? size : 126 + width / 8));
  for (int i = width - 1; i >= 0; --i) bytes += static_cast<char>(size >> (8 * i));
  bytes += mask;
  for (std::size_t i = 0; i < size; ++i)
    bytes += static_cast<char>(('a' + i % 26) ^ (mask.empty() ? 0 : mask[i % 4]));
  return bytes;
}

double cpu_nanoseconds(int pid) {
  clockid_t clock{};
  timespec time{};
  require(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0, "no such process");
  return static_cast<double>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

double resident_bytes(int pid) {
  long pages = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/statm") >> pages >> pages;
  return static_cast<double>(pages * getpagesize());
}

class Load {
 public:
  explicit Load(const std::vector<std::string>& arguments)
      : port_(std::stoi(arguments.at(2))), path_(arguments.at(3)), batch_(std::stoi(arguments.at(7))) {
    for (int i = 0; i < batch_; ++i) {
      sent_ += frame(arguments[5] == "text", std::stoul(arguments[6]), "\x12\x34\x56\x78");
      expected_ += frame(arguments[5] == "text", std::stoul(arguments[6]), "");
    }
    received_.resize(expected_.size());
  }

  /// Each new socket has echoed once, or has joined the room.
  void add_sockets(int count) {
    for (int i = 0; i < count; ++i) {
      sockets_.push_back(open_socket(port_, path_));
      if (path_ != "echo") continue;
      send_all(sockets_.back(), sent_);
      receive(sockets_.back());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }

  /// Returns how many messages were delivered.
  double run(double seconds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    double rounds = 0;
    for (; std::chrono::steady_clock::now() < end; ++rounds) {
      for (std::size_t i = 0; i < (path_ == "echo" ? sockets_.size() : 1); ++i) send_all(sockets_[i], sent_);
      for (const int fd : sockets_) receive(fd);
    }
    return rounds * batch_ * static_cast<double>(sockets_.size());
  }

 private:
  void receive(int fd) {
    require(recv(fd, received_.data(), received_.size(), MSG_WAITALL) == std::ssize(received_) &&
                received_ == expected_,
            "the answer is wrong");
  }

  int port_;
  std::string path_;
  int batch_;
  std::string sent_;
  std::string expected_;
  std::string received_;
  std::vector<int> sockets_;
};

double measure(const std::vector<std::string>& arguments) {
  Load load(arguments);
  const int pid = std::stoi(arguments[1]);
  const int count = std::stoi(arguments[4]);
  if (arguments.size() == 8) {
    load.add_sockets(10);  // What the first ones set up is not theirs.
    const double before = resident_bytes(pid);
    load.add_sockets(count);
    return (resident_bytes(pid) - before) / count;
  }
  const double seconds = std::stod(arguments[8]);
  load.add_sockets(count);
  load.run(seconds / 2);
  const double before = cpu_nanoseconds(pid);
  const double messages = load.run(seconds);
  return (cpu_nanoseconds(pid) - before) / messages;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::printf("%.0f\n", measure({argv, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench-websocket-load: %s\n", error.what());
    return 1;
  }
}
