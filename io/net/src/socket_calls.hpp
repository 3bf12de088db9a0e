// The system calls that several kinds of socket share. Each throws `std::system_error`.
#pragma once

#include <sys/socket.h>

#include <chrono>

#include <weft/io/address.hpp>
#include <weft/io/ext/accept.hpp>
#include <weft/io/ext/fd.hpp>

#include "poll/network_stack.hpp"

namespace weft::io {

// Without probes, a read from a machine that has lost its power or its route would never end.
inline constexpr std::chrono::seconds keep_alive_idle(60);
inline constexpr std::chrono::seconds keep_alive_interval(10);
inline constexpr int keep_alive_probes = 6;

/// A non-blocking socket of this type for the family of `address`.
Fd open_socket(const Address& address, int type);

/// A non-blocking TCP socket, with Nagle's delay turned off.
Fd open_tcp(const Address& address);

/// Sets what `open_tcp` does on a socket that was made elsewhere.
void set_tcp_options(const Fd& fd);

void set_option(const Fd& fd, int level, int name, int value);

/// Binds the socket, to both families if the address is "::". `operation` is for the error.
void bind_to(const Fd& fd, const Address& address, const char* operation);

/// How many bytes are in the kernel's receive queue and send queue. Neither throws.
int unread_bytes(int socket) noexcept;
int unacknowledged_bytes(int socket) noexcept;

/// Room for the address that a system call returns.
struct ReturnedAddress {
  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage); }

  /// 0.0.0.0, with port 0, for a Unix socket.
  Address address() {
    if (storage.ss_family == AF_UNIX) {
      storage = {};
      storage.ss_family = AF_INET;
    }
    return Address(*get());
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

}  // namespace weft::io
