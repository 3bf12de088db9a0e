// A lock that costs a loop no atomic instruction while that loop alone takes it.
//
// An atomic instruction is much of the cost of a message, and most queues and channels are used by one loop
// for long stretches. So a lock that one loop takes many times in a row becomes *biased* to that loop: the
// lock stores the loop's *tag*. The loop then enters by storing the lock's address in `Bias::inside` and
// comparing the two tags, with no fence between.
//
// Any other thread must first *revoke* the tag, which ends all of that loop's biases. The thread changes the
// loop's tag, and waits for the loop to acknowledge the change. A busy loop does so at its next lock, and a
// loop gives up its biases before it sleeps. If no acknowledgement comes, the thread has the kernel supply
// the missing fence (`membarrier`). The thread then waits only if the loop is inside the very lock that it
// wants, so these locks nest as any others do.
//
// After a revocation, a loop accepts no bias until it has taken so many locks unbiased that the revocation
// was cheap in comparison. A lock that threads really share therefore stays a spin lock.
#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>

#include <weft/ext/sanitizers.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::ext {
class BiasedLock;
}

namespace weft::detail {

/// One thread's side of every biased lock.
struct Bias {
  static constexpr std::uint16_t no_slot = 1;  ///< A tag that no lock ever bears.

  /// A slot in the high byte, and in the low one an epoch that is never zero. Changed under the slot's lock.
  std::atomic<std::uint16_t> tag{no_slot};
  /// The one lock that the thread holds by bias, or is trying to. Each store releases the sections before it,
  /// paired with the load in `has_expired`.
  std::atomic<const ext::BiasedLock*> inside{nullptr};

  // The thread's own.
  std::uint64_t crossings = 0;  ///< Entries into a lock that another loop had last.
  std::int32_t delay = 1;       ///< How many plain entries are due before the next bias.
  std::int32_t last_delay = 0;
  std::uint16_t known_tag = no_slot;  ///< The last that it has acknowledged.
  std::uint8_t plain_entries = 0;     ///< It wraps round.
  bool in_use = false;                ///< It has biased a lock in this epoch.
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Bias bias;

}  // namespace weft::detail

namespace weft::ext {

/// Four bytes, for sections of a few instructions. Never wait while holding it.
class BiasedLock {
 public:
  [[gnu::always_inline]] void lock() noexcept {
    if (!try_enter()) [[unlikely]]
      lock_plainly();
  }

  /// If the lock is held, a caller for whom `insists()` is true retries sooner than other callers do.
  template <class Insists>
  [[gnu::always_inline]] void lock(Insists insists) noexcept {
    if (!try_enter()) [[unlikely]]
      lock_plainly(insists);
  }

  [[gnu::always_inline]] void unlock() noexcept {
    assert(held_by_caller());
    if (detail::bias.inside.load(std::memory_order_relaxed) != this) [[unlikely]]
      return plain_.unlock();
    leave();
  }

  /// Takes the lock only if it is biased to the caller, who holds no other by bias. `leave` ends the section.
  [[gnu::always_inline]] bool try_enter() noexcept {
    if (any_held_by_bias()) [[unlikely]]
      return false;
    return try_enter_outermost();
  }

  /// `lock`, for a caller that holds no other.
  [[gnu::always_inline]] void lock_outermost() noexcept {
    assert(!any_held_by_bias());
    if (!try_enter_outermost()) [[unlikely]]
      lock_plainly();
  }

  static void leave() noexcept { detail::bias.inside.store(nullptr, std::memory_order_release); }

  /// Whether `try_enter` would have succeeded a moment ago.
  bool biased_to_caller() const noexcept {
    return !any_held_by_bias() &&
           detail::bias.tag.load(std::memory_order_relaxed) == tag_.load(std::memory_order_relaxed);
  }

  /// For a new lock that no other thread can reach yet, and that the calling loop will probably keep.
  void bias_to_caller() noexcept {
    if (detail::bias.delay != 0) return;
    tag_.store(detail::bias.known_tag, std::memory_order_relaxed);
    detail::bias.in_use = true;
  }

  /// For assertions. It cannot tell threads apart that are no loops, nor the loops of a simulation.
  bool held_by_caller() const noexcept;
  static bool any_held_by_bias() noexcept {
    return detail::bias.inside.load(std::memory_order_relaxed) != nullptr;
  }

 private:
  [[gnu::always_inline]] bool try_enter_outermost() noexcept {
    using detail::bias;
#if WEFT_TSAN  // It knows nothing of the kernel's fence.
    constexpr auto raising = std::memory_order_seq_cst;
    constexpr auto checking = std::memory_order_seq_cst;
#else
    constexpr auto raising = std::memory_order_release;
    constexpr auto checking = std::memory_order_acquire;
#endif
    prefetch_to_write(this);  // Or a line from another core would come twice: to be read, and to be written.
    bias.inside.store(this, raising);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Paired with the `membarrier` in `revoke`.
    // Acquire: if the epoch has wrapped round to an old value, the caller also sees that the lock's old tag
    // has been cleared.
    const std::uint16_t tag = bias.tag.load(checking);
    if (tag == tag_.load(std::memory_order_relaxed)) [[likely]]
      return true;
    leave();
    return false;
  }

  template <class Insists>
  [[gnu::noinline]] void lock_plainly(Insists insists) noexcept {
    if (!plain_.try_lock()) [[unlikely]]
      contend(insists());
    hold_plainly();
  }
  void lock_plainly() noexcept;
  void contend(bool insistent) noexcept;
  void hold_plainly() noexcept;
  inline void note_holder() noexcept;
  void take_over(std::uint16_t own_slot) noexcept;

  SpinLock plain_;
  std::uint8_t streak_ = 0;  ///< How often in a row the last loop has entered. Under `plain_`.
  /// The tag that it is biased to, or with epoch zero the slot that came last. Written under `plain_`.
  std::atomic<std::uint16_t> tag_{0};
};

using BiasedGuard = LockGuard<BiasedLock>;

}  // namespace weft::ext
