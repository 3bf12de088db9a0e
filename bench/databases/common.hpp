#pragma once

#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>

#include <weft/io/signals.hpp>

/// Of the whole process, the kernel's share included.
inline double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Prints a server's URL, and waits for SIGTERM.
inline void announce(const std::string& url) {
  const weft::Signals stop{SIGTERM};
  std::puts(url.c_str());
  std::fflush(stdout);
  stop.wait();
}
