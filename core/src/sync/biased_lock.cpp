#include <weft/detail/biased_lock.hpp>

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "support/host.hpp"

namespace weft::detail {

namespace {

bool membarrier(membarrier_cmd command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

/// Registering is immediate before `main`, and takes milliseconds once there are threads. Until then, and if
/// the kernel refuses, no lock is biased. It publishes nothing, so relaxed is enough.
const std::atomic<bool> can_depose{membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)};

}  // namespace

void BiasedLock::contend(bool urgent) noexcept {
  for (int attempts = urgent ? 8 : 0; attempts > 0; --attempts) {
    for (int i = 0; i < 4; ++i) cpu_relax();
    if (spin_.try_lock()) return;
  }
  spin_.lock_contended();
}

void BiasedLock::note_use() noexcept {
  if (biased_) return depose_owner();
  const std::uintptr_t candidate = this_thread() + 1;
  const std::uintptr_t before = owner_.load(std::memory_order_relaxed);
  if ((before != unused && before != candidate) || !can_depose.load(std::memory_order_relaxed)) {
    owner_.store(shared, std::memory_order_relaxed);
  } else if (++uses_ < probation) {
    owner_.store(candidate, std::memory_order_relaxed);
  } else {
    owner_.store(this_thread(), std::memory_order_relaxed);
    inside_.store(true, std::memory_order_relaxed);
    biased_ = true;
    spin_.unlock();
  }
}

void BiasedLock::depose_owner() noexcept {
  owner_.store(shared, std::memory_order_relaxed);
  while (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    if (errno == ENOMEM) continue;
    std::perror("weft: membarrier was allowed when the process began, but is now refused");
    std::abort();
  }
  // Only an owner that was preempted is still inside, and sleeping is the only sure way to let it run.
  while (inside_.load(std::memory_order_acquire)) std::this_thread::sleep_for(std::chrono::microseconds(10));
  biased_ = false;
}

}  // namespace weft::detail
