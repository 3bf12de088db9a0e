#include "support/regions.hpp"

#include <sys/mman.h>

#include <new>
#include <utility>

#include <weft/ext/spin_lock.hpp>

#include "loop/loop.hpp"

namespace weft::detail {

namespace {

/// What oneTBB asks for to hold small blocks. Other sizes are for large ones, which it caches itself.
constexpr std::size_t usual_size = std::size_t{1} << 20;

struct Spare {
  Spare* next;
};

constinit ext::SpinLock lock;
constinit Spare* spares = nullptr;  ///< Under `lock`.

Spare* pop_spare() noexcept {
  const ext::SpinGuard guard(lock);
  return spares == nullptr ? nullptr : std::exchange(spares, spares->next);
}

}  // namespace

void* take_region(std::size_t bytes) noexcept {
  if (Spare* spare = bytes == usual_size ? pop_spare() : nullptr) return spare;
  void* const region = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return region == MAP_FAILED ? nullptr : region;
}

void give_region(void* region, std::size_t bytes) noexcept {
  // A simulation's timers must not depend on the state of the allocator.
  if (bytes != usual_size || local.loop == nullptr || simulation != nullptr) {
    munmap(region, bytes);
    return;
  }
  local.loop->plan_trim();
  const ext::SpinGuard guard(lock);
  spares = ::new (region) Spare{spares};
}

bool release_region() noexcept {
  Spare* const spare = pop_spare();
  if (spare != nullptr) munmap(spare, usual_size);
  return spare != nullptr;
}

}  // namespace weft::detail
