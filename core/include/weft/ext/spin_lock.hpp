#pragma once

#include <atomic>

namespace weft::ext {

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

  /// Waits until whoever holds the lock has left it, for a caller who is about to destroy it.
  void await_release() noexcept {
    if (held_.load(std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }

  /// `lock`, for a caller whose `try_lock` has just failed. It backs off first.
  void lock_contended() noexcept;

 private:
  std::atomic<bool> held_{false};
};

/// Holds a SpinLock until `unlock` or the end of the block, without the weight of <mutex>.
class [[nodiscard]] SpinGuard {
 public:
  explicit SpinGuard(SpinLock& lock) noexcept : lock_(&lock) { lock.lock(); }
  struct Adopt {};
  SpinGuard(SpinLock& held, Adopt) noexcept : lock_(&held) {}
  SpinGuard(const SpinGuard&) = delete;
  SpinGuard& operator=(const SpinGuard&) = delete;
  ~SpinGuard() {
    if (lock_ != nullptr) lock_->unlock();
  }

  void unlock() noexcept {
    lock_->unlock();
    lock_ = nullptr;
  }

 private:
  SpinLock* lock_;
};

}  // namespace weft::ext
