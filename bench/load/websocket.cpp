// bench-load-websocket PORT echo|broadcast SOCKETS text|binary SIZE BATCH WARM_UP SECONDS
//
// In each round every socket (echo) or the first (broadcast) sends BATCH messages, and all that must come
// back is read and checked. An operation is a message delivered.
#include <unistd.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "socket.hpp"

namespace {

void send_all(int fd, std::string_view bytes) {
  require(send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes), "cannot send");
}

int open_socket(int port, const std::string& path) {
  const int fd = connect_to(port);
  send_all(fd, "GET /ws/" + path +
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

}  // namespace

int main(int argc, char** argv) {
  require(argc == 9, "usage: bench-load-websocket PORT PATH SOCKETS text|binary SIZE BATCH WARM_UP SECONDS");
  const std::string path = argv[2];
  const bool is_text = std::string_view(argv[4]) == "text";
  const int batch = std::stoi(argv[6]);
  std::string sent;
  std::string expected;
  for (int i = 0; i < batch; ++i) {
    sent += frame(is_text, std::stoul(argv[5]), "\x12\x34\x56\x78");
    expected += frame(is_text, std::stoul(argv[5]), "");
  }
  std::vector<int> sockets(std::stoul(argv[3]));
  for (int& fd : sockets) fd = open_socket(std::stoi(argv[1]), path);
  usleep(50'000);  // For the last to join the room.

  std::string received(expected.size(), 0);
  warm_up_and_run(std::stod(argv[7]), std::stod(argv[8]), [&](double seconds) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    double rounds = 0;
    for (; std::chrono::steady_clock::now() < end; ++rounds) {
      for (std::size_t i = 0; i < (path == "echo" ? sockets.size() : 1); ++i) send_all(sockets[i], sent);
      for (const int fd : sockets) {
        const ssize_t size = recv(fd, received.data(), received.size(), MSG_WAITALL);
        require(size == std::ssize(expected) && received == expected, "the answer is wrong");
      }
    }
    return rounds * batch * static_cast<double>(sockets.size());
  });
}
