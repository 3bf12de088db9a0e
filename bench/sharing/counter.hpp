// Counts what threads do to each other's cache lines. The counts are the same on any machine.
#pragma once

#include <cstdint>

/// The monitor goes by the clock, so its accesses are in `watched_lines` and nowhere else.
struct Counts {
  /// To a line that another thread has used since the writer last wrote it.
  std::uint64_t shared_writes = 0;
  /// The most of those on one line.
  std::uint64_t hottest_line = 0;
  /// The instruction that wrote that line last.
  std::uintptr_t hottest_site = 0;
  /// A thread's first of a line since another thread wrote it.
  std::uint64_t shared_reads = 0;
  /// Atomic loads from a line that another thread wrote last, however long ago. A scan of the loops makes one
  /// for each, even if it finds them all in its cache.
  std::uint64_t looks = 0;
  /// How many different lines of other threads the monitor used.
  std::uint64_t watched_lines = 0;
};

/// The counts of one instruction.
struct Site {
  std::uintptr_t address;
  std::uint64_t shared_writes;
  std::uint64_t shared_reads;
  std::uint64_t looks;
};

// Once each, in this order.
void start_counting() noexcept;
void stop_counting() noexcept;

Counts counts() noexcept;
void each_site(void (*visit)(const Site&));
