// Counts shared writes: those to a cache line that another thread has used since the writer last wrote it.
// Each is a transfer between cores, whatever the machine. At exit it prints their number, and the most on one
// line.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>

namespace {

constexpr auto relaxed = std::memory_order_relaxed;
constexpr std::uintptr_t line_size = 64;

/// Races between threads miscount a write now and then, and no more.
struct Line {
  std::atomic<std::uint16_t> writer{0};
  std::atomic<bool> read_by_others{false};
  std::atomic<std::uint32_t> shared_writes{0};
};

/// A prime number of them, so that aligned regions do not fall on each other.
std::array<Line, 50'331'653> lines;
constinit std::atomic<std::uint16_t> threads{0};
constinit thread_local std::uint16_t own_number = 0;

void touch(const volatile void* start, std::size_t size, bool writes) {
  if (own_number == 0) own_number = ++threads;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t index = address / line_size; index * line_size < address + size; ++index) {
    Line& line = lines[index % lines.size()];
    const std::uint16_t writer = line.writer.load(relaxed);
    if (!writes) {
      if (writer != own_number && writer != 0) line.read_by_others.store(true, relaxed);
    } else if (writer != own_number || line.read_by_others.load(relaxed)) {
      if (writer != 0) line.shared_writes.fetch_add(1, relaxed);
      line.writer.store(own_number, relaxed);
      line.read_by_others.store(false, relaxed);
    }
  }
}

[[gnu::destructor]] void report() {
  std::uint64_t total = 0;
  std::uint64_t most = 0;
  for (const Line& line : lines) {
    total += line.shared_writes;
    most = std::max<std::uint64_t>(most, line.shared_writes);
  }
  std::printf("%lu %lu\n", total, most);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the compiler chooses these names
#define UPDATE(bits, name, builtin)                                                  \
  std::uint##bits##_t __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, \
                                                   std::uint##bits##_t value, int) { \
    touch(at, sizeof value, true);                                                   \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                     \
  }

#define SWAP_IF(bits, name)                                                                             \
  bool __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, std::uint##bits##_t* expected,    \
                                    std::uint##bits##_t value, int, int) {                              \
    touch(at, sizeof value, true);                                                                      \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define HOOKS(bytes, bits)                                                                      \
  void __tsan_read##bytes(void* at) { touch(at, bytes, false); }                                \
  void __tsan_write##bytes(void* at) { touch(at, bytes, true); }                                \
  std::uint##bits##_t __tsan_atomic##bits##_load(const volatile std::uint##bits##_t* at, int) { \
    touch(at, bytes, false);                                                                    \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                               \
  }                                                                                             \
  UPDATE(bits, store, __atomic_exchange_n)                                                      \
  UPDATE(bits, exchange, __atomic_exchange_n)                                                   \
  UPDATE(bits, fetch_add, __atomic_fetch_add)                                                   \
  UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                   \
  UPDATE(bits, fetch_and, __atomic_fetch_and)                                                   \
  UPDATE(bits, fetch_or, __atomic_fetch_or)                                                     \
  SWAP_IF(bits, compare_exchange_weak)                                                          \
  SWAP_IF(bits, compare_exchange_strong)

extern "C" {
HOOKS(1, 8)
HOOKS(2, 16)
HOOKS(4, 32)
HOOKS(8, 64)
void __tsan_read16(void* at) { touch(at, 16, false); }
void __tsan_write16(void* at) { touch(at, 16, true); }
void __tsan_read_range(void* at, std::size_t size) { touch(at, size, false); }
void __tsan_write_range(void* at, std::size_t size) { touch(at, size, true); }
void __tsan_vptr_update(void* at, void*) { touch(at, sizeof(void*), true); }
void __tsan_atomic_thread_fence(int) { std::atomic_thread_fence(std::memory_order_seq_cst); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_init() {}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
