// The functions that GCC's -fsanitize=thread calls before each access. Only this file is built without them.
#include "counter.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

constexpr auto relaxed = std::memory_order_relaxed;
constexpr std::uintptr_t line_size = 64;
constexpr std::size_t most_threads = 127;

enum class Access : std::uint8_t { read, load, write };

/// Races between threads miscount an access now and then, and no more.
struct Line {
  std::atomic<std::uint32_t> tag{0};  ///< Which of the lines that fall on this entry it describes.
  std::atomic<std::uint32_t> shared_writes{0};
  std::atomic<std::uint8_t> writer{0};
  std::atomic<bool> watched{false};
  std::array<std::atomic<std::uint64_t>, 2> readers{};  ///< Since the last write, by thread.
};

struct SiteEntry {
  std::atomic<std::uintptr_t> address{0};
  std::atomic<std::uint64_t> shared_writes{0};
  std::atomic<std::uint64_t> shared_reads{0};
  std::atomic<std::uint64_t> looks{0};
};

/// A prime number of them, so that aligned regions do not fall on each other.
std::array<Line, 33'554'467> lines;
/// Far more than the program has instructions that share.
std::array<SiteEntry, 65'537> site_table;

constinit std::atomic<bool> counting{false};
constinit std::atomic<std::uint64_t> hottest_line{0};
constinit std::atomic<std::uintptr_t> hottest_site{0};
constinit std::atomic<std::uint64_t> watched_lines{0};
constinit std::atomic<std::uint8_t> threads{0};
constinit thread_local std::uint8_t own_number = 0;
constinit thread_local bool is_watcher = false;

SiteEntry& site_at(std::uintptr_t address) {
  for (std::size_t index = address;; ++index) {
    SiteEntry& site = site_table[index % site_table.size()];
    std::uintptr_t found = 0;
    if (site.address.compare_exchange_strong(found, address, relaxed) || found == address) return site;
  }
}

void set_writer(Line& line, std::uint8_t writer) {
  line.writer.store(writer, relaxed);
  for (auto& word : line.readers) word.store(0, relaxed);
}

Line& line_at(std::uintptr_t index) {
  Line& line = lines[index % lines.size()];
  if (const auto tag = static_cast<std::uint32_t>(index / lines.size()); line.tag.load(relaxed) != tag) {
    line.tag.store(tag, relaxed);
    line.shared_writes.store(0, relaxed);
    set_writer(line, 0);
  }
  return line;
}

void note_write(Line& line, std::uintptr_t site) {
  const std::uint8_t writer = line.writer.load(relaxed);
  if (writer == own_number && (line.readers[0].load(relaxed) | line.readers[1].load(relaxed)) == 0) return;
  set_writer(line, own_number);
  if (writer == 0 || !counting.load(relaxed)) return;
  site_at(site).shared_writes.fetch_add(1, relaxed);
  const std::uint64_t count = line.shared_writes.fetch_add(1, relaxed) + 1;
  if (count <= hottest_line.load(relaxed)) return;
  hottest_line.store(count, relaxed);
  hottest_site.store(site, relaxed);
}

void note_read(Line& line, std::uintptr_t site, bool is_atomic) {
  std::atomic<std::uint64_t>& readers = line.readers[own_number / 64];
  const std::uint64_t bit = std::uint64_t{1} << own_number % 64;
  const bool first = (readers.load(relaxed) & bit) == 0;
  if (first) readers.fetch_or(bit, relaxed);
  if (!counting.load(relaxed)) return;
  if (first) site_at(site).shared_reads.fetch_add(1, relaxed);
  if (is_atomic) site_at(site).looks.fetch_add(1, relaxed);
}

void note_access(Line& line, std::uintptr_t site, Access access) {
  const std::uint8_t writer = line.writer.load(relaxed);
  const bool foreign = writer != 0 && writer != own_number;
  if (is_watcher) {
    if (foreign && counting.load(relaxed) && !line.watched.exchange(true, relaxed)) ++watched_lines;
  } else if (access == Access::write) {
    note_write(line, site);
  } else if (foreign) {
    note_read(line, site, access == Access::load);
  }
}

/// Inlined, so that the return address is that of the hook.
[[gnu::always_inline]] inline void touch(const volatile void* start, std::size_t size, Access access) {
  if (own_number == 0) {
    own_number = ++threads;
    if (own_number > most_threads) {
      std::fprintf(stderr, "the counter can tell only %zu threads apart\n", most_threads);
      std::_Exit(1);
    }
  }
  const auto site = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)) - 1;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t index = address / line_size; index * line_size < address + size; ++index)
    note_access(line_at(index), site, access);
}

}  // namespace

void start_counting() noexcept { counting.store(true); }
void stop_counting() noexcept { counting.store(false); }

Counts counts() noexcept {
  Counts total{.hottest_line = hottest_line, .hottest_site = hottest_site, .watched_lines = watched_lines};
  for (const SiteEntry& site : site_table) {
    total.shared_writes += site.shared_writes;
    total.shared_reads += site.shared_reads;
    total.looks += site.looks;
  }
  return total;
}

void each_site(void (*visit)(const Site&)) {
  for (const SiteEntry& site : site_table) {
    if (site.address != 0) visit({site.address, site.shared_writes, site.shared_reads, site.looks});
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the compiler chooses these names
#define UPDATE(bits, name, builtin)                                                  \
  std::uint##bits##_t __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, \
                                                   std::uint##bits##_t value, int) { \
    touch(at, sizeof value, Access::write);                                          \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                     \
  }

#define SWAP_IF(bits, name)                                                                             \
  bool __tsan_atomic##bits##_##name(volatile std::uint##bits##_t* at, std::uint##bits##_t* expected,    \
                                    std::uint##bits##_t value, int, int) {                              \
    touch(at, sizeof value, Access::write);                                                             \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define HOOKS(bytes, bits)                                                                      \
  void __tsan_read##bytes(void* at) { touch(at, bytes, Access::read); }                         \
  void __tsan_write##bytes(void* at) { touch(at, bytes, Access::write); }                       \
  std::uint##bits##_t __tsan_atomic##bits##_load(const volatile std::uint##bits##_t* at, int) { \
    touch(at, bytes, Access::load);                                                             \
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
void __tsan_read16(void* at) { touch(at, 16, Access::read); }
void __tsan_write16(void* at) { touch(at, 16, Access::write); }
void __tsan_read_range(void* at, std::size_t size) { touch(at, size, Access::read); }
void __tsan_write_range(void* at, std::size_t size) { touch(at, size, Access::write); }
void __tsan_vptr_update(void* at, void*) { touch(at, sizeof(void*), Access::write); }
void __tsan_atomic_thread_fence(int) { std::atomic_thread_fence(std::memory_order_seq_cst); }
void __tsan_atomic_signal_fence(int) {}
void __tsan_init() {}

int __real_pthread_setname_np(pthread_t thread, const char* name);
/// weft's threads name themselves.
int __wrap_pthread_setname_np(pthread_t thread, const char* name) {
  is_watcher = name == std::string_view("weft-monitor");
  return __real_pthread_setname_np(thread, name);
}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
