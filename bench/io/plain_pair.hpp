#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <weft/io/address.hpp>

/// The two ends of a TCP connection on loopback, for plain system calls.
struct PlainPair {
  PlainPair() {
    const weft::Address any("127.0.0.1", 0);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    for (const int fd : {listener, near}) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    sockaddr address{};
    socklen_t size = sizeof address;
    if (bind(listener, any.native(), any.native_size()) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, &address, &size) == 0 && connect(near, &address, size) == 0) {
      far = accept(listener, nullptr, nullptr);
    }
    close(listener);
  }
  PlainPair(const PlainPair&) = delete;
  PlainPair& operator=(const PlainPair&) = delete;
  ~PlainPair() {
    close(near);
    close(far);
  }

  int near = socket(AF_INET, SOCK_STREAM, 0);
  int far = -1;
};
