// Backtraces of stacks other than the caller's.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace weft::detail {

struct Fiber;

/// Enough of a suspended frame to unwind from.
struct Registers {
  std::uintptr_t pc = 0;  ///< A return address.
  std::uintptr_t sp = 0;
  std::uintptr_t fp = 0;

  /// The caller's. They are good until it returns. A signal handler may ask.
  static Registers here() noexcept;

  static Registers of(const Fiber& suspended) noexcept;
};

/// Where Boost.Context keeps a suspended fiber's registers, in bytes from `Fiber::registers`.
struct SavedLayout {
  std::size_t pc = 0;
  std::size_t fp = 0;
  std::size_t end = 0;

  static SavedLayout measure() noexcept;
};

struct Backtrace {
  std::span<const std::uintptr_t> frames() const noexcept { return std::span(addresses).first(size); }

  std::array<std::uintptr_t, 64> addresses{};  ///< Each lies inside an instruction. Innermost first.
  std::size_t size = 0;
  bool complete = false;  ///< It reached the top of the stack, or is full.
};

// These allocate nothing. If the stack is in use after all, the result is wrong and no harm is done.

Backtrace unwind(const Registers& registers, std::uintptr_t stack_top) noexcept;

/// Without the frames of the signal handler that `registers` are in.
Backtrace unwind_interrupted(const Registers& registers, std::uintptr_t stack_top) noexcept;

/// For a thread of which the kernel tells no frame pointer. If a frame needs that, it is sought on the stack.
Backtrace unwind_blocked(Registers registers, std::uintptr_t stack_top) noexcept;

/// A line for each frame: its function, with file and line if the program has debug information, and else the
/// binary and the offset that `addr2line` takes. The first call reads the binaries, so keep it off the loops.
std::string symbolize(const Backtrace& backtrace);

}  // namespace weft::detail
