// What the tests of sockets and servers share. They run on loopback, in real time unless they are about time.
#pragma once

#include <cstddef>
#include <random>
#include <string>

#include <weft/net.hpp>

#include "support/tasks.hpp"

namespace weft::test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

inline void on_loops(std::size_t loops, ext::FunctionRef<void()> body) {
  // A kernel or a container may refuse io_uring. That is no fault of weft's, and must not pass for a success.
  static const std::string refusal = thrown_by([] { run({.loops = 1}, [] { this_loop::poller(); }); });
  if (contains(refusal, "io_uring is not available")) GTEST_SKIP() << refusal;
  // A busy machine causes reports of stalls, and the first one loads symbols, which spoils a measure of
  // memory.
  run({.loops = loops, .stall_limit = std::chrono::hours::max()},
      [&] { with_timeout(sanitized ? 120s : 30s, body); });
}

/// On one simulated loop.
inline void in_virtual_time(ext::FunctionRef<void()> body) {
  in_order([&] { with_timeout(30s, body); });
}

/// Bytes that do not compress, and that show any change of order.
inline std::string noise(std::size_t size, unsigned seed = 1) {
  constexpr std::size_t prime = 65'521;
  std::minstd_rand random(seed);
  std::string text;
  while (text.size() < std::min(size, prime)) text += static_cast<char>(random() >> 8);
  while (text.size() < size) text += text;
  text.resize(size);
  return text;
}

inline std::string read_to_end(const tcp::Stream& stream) {
  std::string all;
  for (Bytes more; !(more = stream.read()).empty();) all += more;
  return all;
}

/// Waits for something that the kernel or another loop brings about.
inline void await(ext::FunctionRef<bool()> condition) {
  while (!condition()) sleep_for(1ms);
}

}  // namespace weft::test
