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
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

  /// Waits until whoever holds the lock has left it, for a caller who is about to destroy it.
  void await_release() noexcept {
    if (held_.load(std::memory_order_acquire)) [[unlikely]]
      lock_contended();
  }

 private:
  void lock_contended() noexcept;

  std::atomic<bool> held_{false};
};

/// Holds a SpinLock until `unlock` or the end of the block, without the weight of <mutex>.
class [[nodiscard]] SpinGuard {
 public:
  explicit SpinGuard(SpinLock& lock) noexcept : lock_(&lock) { lock.lock(); }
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
