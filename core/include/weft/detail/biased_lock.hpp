// The lock inside channels, mutexes and semaphores. Most of them never leave one loop, and there an atomic
// exchange would be most of an operation's cost.
//
// It begins as a spin lock. If its first `probation` uses all come from one thread, that thread becomes its
// owner, and from then on enters with plain stores: it raises `inside_`, and then checks that it is still the
// owner. The first other thread to come deposes the owner, and then waits for `inside_` to fall. That is
// Dekker's protocol, which needs a fence between each side's store and its load. The newcomer pays for both,
// by having the kernel run one on each of the process's threads (`membarrier`). That takes microseconds,
// which is why there is a probation, and why a lock that has met two threads stays a spin lock for good.
#pragma once

#include <atomic>
#include <cstdint>

#include <weft/detail/local.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::detail {

/// For sections of a few instructions. Never wait while holding it.
class BiasedLock {
 public:
  static constexpr std::uint16_t probation = 4096;

  void lock() noexcept {
    lock([] { return false; });
  }

  /// If it is taken, a caller for whom `urgent()` holds tries again sooner than others would.
  template <class Urgent>
  void lock(Urgent urgent) noexcept {
    if (enter_as_owner()) return;
    if (!spin_.try_lock()) [[unlikely]]
      contend(urgent());
    if (owner_.load(std::memory_order_relaxed) != shared) note_use();
  }

  /// Release, paired with the acquires of `inside_`.
  void unlock() noexcept { biased_ ? inside_.store(false, std::memory_order_release) : spin_.unlock(); }

 private:
  // What `owner_` holds when it is no thread. A candidate is its thread plus one.
  static constexpr std::uintptr_t unused = 0;
  static constexpr std::uintptr_t shared = 1;

  static std::uintptr_t this_thread() noexcept { return reinterpret_cast<std::uintptr_t>(&local); }

  bool enter_as_owner() noexcept {
    if (owner_.load(std::memory_order_relaxed) != this_thread()) return false;
    // A new thread may have the address of an owner that has ended, and inherits the lock through this.
    static_cast<void>(inside_.load(std::memory_order_acquire));
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Paired with the `membarrier` in `depose_owner`.
    if (owner_.load(std::memory_order_relaxed) == this_thread()) [[likely]]
      return true;
    inside_.store(false, std::memory_order_release);
    return false;
  }

  void contend(bool urgent) noexcept;
  void note_use() noexcept;
  void depose_owner() noexcept;

  std::atomic<std::uintptr_t> owner_{unused};  ///< Written under `spin_`.
  ext::SpinLock spin_;
  std::atomic<bool> inside_{false};  ///< Written by the owner alone.
  bool biased_ = false;              ///< Any holder reads it. Written under `spin_`, with no owner inside.
  std::uint16_t uses_ = 0;           ///< Under `spin_`.
};

using Guard = ext::LockGuard<BiasedLock>;

}  // namespace weft::detail
