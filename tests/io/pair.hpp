#pragma once

#include "io/sockets.hpp"

namespace weft::test {

/// The two ends of a connection.
struct Pair {
  explicit Pair(const tcp::Listener& listener = tcp::listen())
      : near(tcp::connect(listener.address())), far(listener.accept()) {}

  tcp::Stream near;
  tcp::Stream far;
};

/// A container may have no IPv6.
inline bool has_loopback(const char* host) {
  return thrown_by([&] { udp::bind({.host = host}); }) == "nothing thrown";
}

inline bool finishes_in(Delay limit, ext::FunctionRef<void()> work) {
  try {
    with_timeout(limit, work);
    return true;
  } catch (const TimedOut&) {
    return false;
  }
}

/// Writes until the peer, which is not reading, holds the writer back. Returns how much that took.
inline std::size_t fill(const ByteStream& stream, const std::string& block = std::string(32 * kib, 'x')) {
  std::size_t written = 0;
  // One timeout could be a pause of the whole process.
  for (int timeouts = 0; timeouts < 4 && written < 256 * mib;) {
    const bool accepted = finishes_in(25ms, [&] { stream.write(block); });
    timeouts = accepted ? 0 : timeouts + 1;
    written += accepted ? block.size() : 0;
  }
  return written;
}

/// Writes until that throws, as it must once the peer has gone, whether or not earlier writes got out in
/// time.
inline void write_until_refused(const ByteStream& stream) {
  with_timeout(60s, [&] {
    for (const std::string block(32 * kib, 'x');;) stream.write(block);
  });
}

}  // namespace weft::test
