#pragma once

#include <atomic>

namespace weft::ext {

[[gnu::always_inline]] inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));  // The builtin needs -mprfchw for this.
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Spins for a moment, and for longer as the attempts add up, while another thread finishes something brief.
void pause_for_other_thread(int attempt) noexcept;

/// A one-byte lock for sections of a few instructions. Never wait while holding it.
class SpinLock {
 public:
  /// Acquire, paired with the release in `unlock`.
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }
  [[nodiscard]] bool try_lock() noexcept { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

  /// For assertions.
  bool held() const noexcept { return held_.load(std::memory_order_relaxed); }

  /// Waits until whoever holds the lock has left it, for a caller who is about to destroy it. It acquires as
  /// `lock` does.
  void await_release() noexcept {
    if (held_.load(std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }

  /// `lock`, for a caller whose `try_lock` has just failed. It backs off first, as after so many attempts.
  void lock_contended(int attempt = 0) noexcept;

 private:
  std::atomic<bool> held_{false};
};

/// For a guard whose lock is held already.
struct Adopt {};

/// Holds a lock until `unlock` or the end of the block, without the weight of `<mutex>`.
template <class Lock>
class [[nodiscard]] LockGuard {
 public:
  [[gnu::always_inline]] explicit LockGuard(Lock& lock, auto... how) noexcept : lock_(lock) {
    lock.lock(how...);
  }
  [[gnu::always_inline]] LockGuard(Lock& lock, Adopt /*adopt*/) noexcept : lock_(lock) {}
  LockGuard(const LockGuard&) = delete;
  LockGuard& operator=(const LockGuard&) = delete;
  [[gnu::always_inline]] ~LockGuard() {
    if (held_) lock_.unlock();
  }

  [[gnu::always_inline]] void unlock() noexcept {
    held_ = false;
    lock_.unlock();
  }

  /// Leaves the lock as it is at the end of the block.
  void release() noexcept { held_ = false; }

  void relock() noexcept {
    lock_.lock();
    held_ = true;
  }

 private:
  Lock& lock_;
  bool held_ = true;
};

using SpinGuard = LockGuard<SpinLock>;

}  // namespace weft::ext
