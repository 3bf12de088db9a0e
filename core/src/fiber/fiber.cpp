#include "fiber/fiber.hpp"

#include <cxxabi.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <system_error>
#include <utility>

namespace weft::detail {

namespace {

/// Wide enough for the frames of libraries that were built without stack probes, and whole pages on every
/// CPU.
constexpr std::size_t least_guard = std::size_t{64} * 1024;

/// Makes the mapping an odd number of pages. At a round distance, stacks compete for a few of the TLB's sets.
std::size_t guard_size_for(std::size_t stack_size) noexcept {
  const auto page = static_cast<std::size_t>(getpagesize());
  return ((least_guard + stack_size + page - 1) / page) % 2 == 0 ? least_guard + page : least_guard;
}

/// Linux 6.13 can guard pages without splitting the mapping, of which a process may have only so many.
constexpr int madv_guard_install = 102;

/// Before Linux 6.13: how many stacks have a guard that is a mapping of its own. It guards no data.
std::atomic<std::size_t> split_stacks{0};

/// An eighth of the mappings is left to the rest of the process, whose allocators fail without them.
bool guard_by_splitting(void* guard, std::size_t guard_size) {
  static const std::size_t most = [] {
    std::size_t mappings = 0;
    return (std::ifstream("/proc/sys/vm/max_map_count") >> mappings ? mappings : 65'530) / 16 * 7;
  }();
  errno = ENOMEM;
  if (split_stacks.fetch_add(1, std::memory_order_relaxed) < most &&
      mprotect(guard, guard_size, PROT_NONE) == 0)
    return true;
  split_stacks.fetch_sub(1, std::memory_order_relaxed);
  return false;
}

/// Whether another mapping leaves the heap an eighth of each limit on address space, or else 64 MiB. Without
/// a heap, not even the lack of a stack can be thrown.
bool leaves_room_for_heap(std::size_t bytes) {
  constexpr std::size_t between_checks = std::size_t{4} << 20;
  constexpr rlim_t most_left = rlim_t{64} << 20;
  static std::atomic<std::size_t> unchecked{0};  // It guards no data.
  if (unchecked.fetch_add(bytes, std::memory_order_relaxed) + bytes < between_checks) return true;
  for (const auto& [resource, statm_column] : {std::pair{RLIMIT_AS, 0}, {RLIMIT_DATA, 5}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    std::size_t pages = 0;
    std::ifstream statm("/proc/self/statm");
    for (int column = 0; column <= statm_column; ++column) statm >> pages;
    if (pages * getpagesize() + bytes + std::min(limit.rlim_cur / 8, most_left) > limit.rlim_cur)
      return false;
  }
  unchecked.store(0, std::memory_order_relaxed);
  return true;
}

}  // namespace

void throw_no_stack(int error) {
  throw std::system_error(error, std::system_category(),
                          "cannot map a stack for another waiting task (before Linux 6.13 each takes two of "
                          "the mappings that the sysctl vm.max_map_count allows)");
}

Fiber::Fiber() noexcept
    : Runnable(nullptr), exceptions_(reinterpret_cast<Exceptions*>(abi::__cxa_get_globals())) {
#if WEFT_TSAN
  tsan_fiber_ = __tsan_get_current_fiber();
#endif
}

Fiber::Fiber(std::size_t bytes) : Runnable(nullptr), size(bytes) {
  const std::size_t guard_size = guard_size_for(size);
  if (!leaves_room_for_heap(guard_size + size)) throw_no_stack(ENOMEM);
  void* mapping = mmap(nullptr, guard_size + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) throw_no_stack(errno);
  split_ = madvise(mapping, guard_size, madv_guard_install) != 0;
  if (split_ && !guard_by_splitting(mapping, guard_size)) {
    const int error = errno;
    munmap(mapping, guard_size + size);
    throw_no_stack(error);
  }
  mapping_ = static_cast<std::byte*>(mapping);
  bottom_ = mapping_ + guard_size;
}

Fiber::~Fiber() {
  if (mapping_ == nullptr) return;
  forget_frames();
  munmap(mapping_, bottom_ - mapping_ + size);
  if (split_) split_stacks.fetch_sub(1, std::memory_order_relaxed);
}

void Fiber::prepare(Entry function, void* its_argument) noexcept {
  forget_frames();
  entry_ = function;
  argument_ = its_argument;
  exceptions_ = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  // Tops at equal offsets would all compete for the same cache sets.
  constexpr std::size_t staggers = 24;
  const std::size_t stagger =
      reinterpret_cast<std::uintptr_t>(mapping_) / least_guard % staggers * cache_line;
  top = bottom_ + (size - stagger) / cache_line * cache_line;
  registers_ = boost::context::detail::make_fcontext(top, size - stagger, &begin);
#if WEFT_ASAN
  asan_bottom_ = bottom_;
  asan_size_ = size;
#endif
#if WEFT_TSAN
  tsan_fiber_ = __tsan_create_fiber(0);
#endif
}

void Fiber::prepare_return(void* saved) noexcept {
  entry_ = &weft_return_to;
  argument_ = saved;
  registers_ = boost::context::detail::make_fcontext(saved, 0, &begin);
}

void Fiber::release_memory() noexcept {
  forget_frames();
  madvise(bottom_, size, MADV_DONTNEED);
}

void Fiber::forget_frames() noexcept {
  if (registers_ == nullptr) return;
#if WEFT_ASAN
  auto* const lowest = static_cast<std::byte*>(registers_);
  __asan_unpoison_memory_region(lowest, bottom_ + size - lowest);
  asan_fake_stack_ = nullptr;
#endif
#if WEFT_TSAN
  __tsan_destroy_fiber(tsan_fiber_);
#endif
  registers_ = nullptr;
}

bool Fiber::guards(const void* address) const noexcept { return address >= mapping_ && address < bottom_; }

Fiber::Transfer Fiber::after_switch(Transfer from) noexcept {
  Fiber& previous = *static_cast<Fiber*>(from.data);
  previous.finish_switch();
  previous.registers_ = from.fctx;
  return from;
}

// It never returns, and its stack may go on without it, so sanitizers must keep no record of it.
WEFT_UNSANITIZED void Fiber::begin(Transfer from) noexcept {
  after_switch(from);
  Fiber& self = *local.fiber;
  const Entry entry = self.entry_;
  self.entry_ = nullptr;
  entry(self.argument_);
}

}  // namespace weft::detail
