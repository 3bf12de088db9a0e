#include "support/slabs.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include <weft/detail/local.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::detail {

namespace {

constexpr std::size_t slab_size = std::size_t{32} << 10;
constexpr std::size_t slabs_in_mapping = 64;
constexpr std::size_t arenas = 32;

struct Slab;

/// An arena's slabs of one size class that have a free block.
struct alignas(cache_line) Bin {
  ext::SpinLock lock;
  ext::List<Slab> slabs;
};

/// The first cache line of a slab. Under its bin's lock.
struct alignas(cache_line) Slab : ext::Link<> {
  Slab(Bin& its_bin, std::size_t block_size) noexcept
      : bin(its_bin), capacity(static_cast<int>((slab_size - sizeof(Slab)) / block_size)) {
    std::byte* const first = reinterpret_cast<std::byte*>(this + 1);
    for (std::byte* block = first + capacity * block_size; block != first;) add(block -= block_size);
  }

  static Slab& of(void* block) noexcept {
    return *reinterpret_cast<Slab*>(reinterpret_cast<std::uintptr_t>(block) & ~(slab_size - 1));
  }

  void add(void* block) noexcept {
    free = {static_cast<void*>(::new (block) void*(free.head)), free.count + 1};
  }

  Bin& bin;
  const int capacity;
  Blocks free;
};

/// It is never destroyed, because handles may outlive `main`.
struct Heap {
  static Heap& get() {
    static Heap& heap = *new Heap;
    return heap;
  }

  /// Memory for a slab.
  void* take() {
    const ext::SpinGuard guard(lock);
    if (resident.empty() && released.empty()) map_more();
    std::vector<void*>& from = resident.empty() ? released : resident;
    void* const memory = from.back();
    from.pop_back();
    return memory;
  }

  void map_more() {
    // So that giving a slab back never allocates.
    if (mapped + slabs_in_mapping > released.capacity()) {
      resident.reserve(2 * mapped + slabs_in_mapping);
      released.reserve(2 * mapped + slabs_in_mapping);
    }
    void* const mapping = mmap(nullptr, (slabs_in_mapping + 1) * slab_size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    for (std::size_t index = slabs_in_mapping; index != 0; --index)
      released.push_back(&Slab::of(static_cast<std::byte*>(mapping) + index * slab_size));
    mapped += slabs_in_mapping;
  }

  std::array<std::array<Bin, size_classes>, arenas> bins;
  std::atomic<std::size_t> threads{0};

  ext::SpinLock lock;           ///< Guards the rest.
  std::vector<void*> resident;  ///< Empty slabs that still have their pages.
  std::vector<void*> released;
  std::size_t mapped = 0;
};

Bin& own_bin(std::size_t size_class) {
  thread_local Bin* const arena =
      Heap::get().bins[Heap::get().threads.fetch_add(1, std::memory_order_relaxed) % arenas].data();
  return arena[size_class];
}

}  // namespace

Blocks take_blocks(std::size_t size_class, bool batch) {
  Bin& bin = own_bin(size_class);
  ext::SpinGuard guard(bin.lock);
  if (bin.slabs.empty()) {
    guard.unlock();
    Slab& fresh = *::new (Heap::get().take()) Slab(bin, (size_class + 1) * cache_line);
    guard.relock();
    bin.slabs.push_front(fresh);
  }
  Slab& slab = bin.slabs.front();
  assert(slab.free.count > 0);
  const Blocks taken{slab.free.head, batch ? slab.free.count : 1};
  slab.free = {batch ? nullptr : next_block(taken.head), slab.free.count - taken.count};
  if (slab.free.count == 0) slab.unlink();
  return taken;
}

bool give_blocks(Blocks& blocks) noexcept {
  auto& [head, count] = blocks;
  bool emptied = false;
  while (count > 0) {
    Bin& bin = Slab::of(head).bin;
    const ext::SpinGuard guard(bin.lock);
    for (; count > 0 && &Slab::of(head).bin == &bin; --count) {
      Slab& slab = Slab::of(head);
      slab.add(std::exchange(head, next_block(head)));
      if (slab.free.count == 1) bin.slabs.push_back(slab);
      // A bin keeps its last slab, or a thread with no cache would make one for each block.
      if (slab.free.count < slab.capacity || &bin.slabs.front() == &bin.slabs.back()) continue;
      slab.unlink();
      const ext::SpinGuard heap_guard(Heap::get().lock);
      Heap::get().resident.push_back(&slab);
      emptied = true;
    }
  }
  return emptied;
}

bool release_empty_slabs() noexcept {
  Heap& heap = Heap::get();
  ext::SpinGuard guard(heap.lock);
  for (int count = 0; count < 32 && !heap.resident.empty(); ++count) {
    void* const slab = heap.resident.back();
    heap.resident.pop_back();
    guard.unlock();
    madvise(slab, slab_size, MADV_DONTNEED);
    guard.relock();
    heap.released.push_back(slab);
  }
  return !heap.resident.empty();
}

}  // namespace weft::detail
