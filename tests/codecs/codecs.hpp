#pragma once

#include <random>
#include <string>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"

namespace weft::test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;

inline std::string noise(std::size_t size) {
  std::minstd_rand random(static_cast<unsigned>(size) + 1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

/// Whether other tasks of the loop ran during `work`.
inline bool lets_others_run(ext::FunctionRef<void()> work) {
  bool ran = false;
  const Task<> other = spawn([&] { ran = true; });
  work();
  return ran;
}

}  // namespace weft::test
