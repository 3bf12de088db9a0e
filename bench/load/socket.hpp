// What the load generators share. They use plain sockets, so that no part of weft is on both sides.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

inline void require(bool condition, const char* failure) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", failure);
  std::_Exit(1);
}

/// A socket on loopback, whose blocking calls give up after 10 s.
inline int connect_to(int port) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  const timeval patience{.tv_sec = 10, .tv_usec = 0};
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(fd, SOL_SOCKET, option, &patience, sizeof patience);
  const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  require(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "cannot connect");
  return fd;
}

/// Calls `run(seconds)`, which returns how many operations it did, first to warm up and then in earnest. It
/// prints a line as the second call starts, and the operations of that call as it ends.
void warm_up_and_run(double warm_up, double seconds, auto run) {
  run(warm_up);
  std::puts("warm");
  std::fflush(stdout);
  std::printf("%f\n", run(seconds));
  std::fflush(stdout);
}
