// A lock that costs a loop no atomic instruction while that loop alone takes it.
//
// Such an instruction is much of the cost of a message, and most mailboxes and channels are used by one loop
// for long stretches. So a lock that one loop takes many times in a row comes to *favour* it: it bears the
// loop's tag, and the loop enters by saying which lock it is inside and then checking the tag, with no fence
// between. Any other thread takes the spin lock and then *revokes* the tag: it changes it, has the kernel put
// the missing fence into every running thread (`membarrier`), and waits if the loop is inside that very lock.
// So a thread waits for nobody but the holder of the lock that it wants, and these locks nest as any others.
//
// That takes microseconds, so one revocation ends all of a loop's favours, and the loop accepts no more until
// it has taken enough locks the plain way to make the cost small beside theirs. Where sharing is the rule,
// this is therefore a spin lock.
#pragma once

#include <atomic>
#include <cstdint>

#include <weft/ext/sanitizers.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::ext {
class BiasedLock;
}

namespace weft::detail {

/// One thread's side of every biased lock.
struct Bias {
  static constexpr std::uint16_t no_seat = 1;  ///< A tag that no lock ever bears.

  /// A seat in the high byte, and in the low one an era that is never zero. Changed under the seat's lock.
  std::atomic<std::uint16_t> tag{no_seat};
  /// The one lock that the thread holds by favour, or is trying to. Each store releases the sections before
  /// it, paired with the acquires in `revoke`.
  std::atomic<const ext::BiasedLock*> inside{nullptr};

  // The thread's own.
  std::uint64_t crossings = 0;  ///< Entries into a lock that another loop had last.
  std::int32_t penance = 1;     ///< How many plain entries are due before the next favour.
  std::int32_t last_penance = 0;
  std::uint8_t plain_entries = 0;  ///< It wraps round.
  std::uint16_t known_tag = no_seat;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Bias bias;

}  // namespace weft::detail

namespace weft::ext {

/// Four bytes, for sections of a few instructions. Never wait while holding it.
class BiasedLock {
 public:
  void lock() noexcept {
    if (!enter()) [[unlikely]]
      lock_plainly();
  }

  /// If it is held, a caller for whom `insists()` holds tries again sooner than others would.
  template <class Insists>
  void lock(Insists insists) noexcept {
    if (enter()) return;
    if (!plain_.try_lock()) [[unlikely]]
      contend(insists());
    hold_plainly();
  }

  void unlock() noexcept {
    if (detail::bias.inside.load(std::memory_order_relaxed) != this) [[unlikely]]
      return plain_.unlock();
    leave();
  }

  /// Takes the lock only if it favours the caller, which calls nothing. `leave` then ends the section.
  bool try_enter() noexcept { return enter(); }

  /// Whether `try_enter` would have succeeded a moment ago.
  bool favours_caller() const noexcept {
    return detail::bias.inside.load(std::memory_order_relaxed) == nullptr &&
           detail::bias.tag.load(std::memory_order_relaxed) == tag_.load(std::memory_order_relaxed);
  }

  static void leave() noexcept { detail::bias.inside.store(nullptr, std::memory_order_release); }

  /// For a new lock that no other thread can reach yet, and that the calling loop will probably keep.
  void favour_caller() noexcept {
    if (detail::bias.penance == 0) tag_.store(detail::bias.known_tag, std::memory_order_relaxed);
  }

 private:
  /// False if the lock does not favour the caller, or the caller holds another by favour.
  bool enter() noexcept {
    using detail::bias;
#if WEFT_TSAN  // It knows nothing of the kernel's fence.
    constexpr auto raising = std::memory_order_seq_cst;
    constexpr auto checking = std::memory_order_seq_cst;
#else
    constexpr auto raising = std::memory_order_release;
    constexpr auto checking = std::memory_order_acquire;
#endif
    if (bias.inside.load(std::memory_order_relaxed) != nullptr) [[unlikely]]
      return false;
    bias.inside.store(this, raising);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Paired with the `membarrier` in `end_era`.
    // Acquire, so that an era that has come round again is not paired with a mark that has been wiped since.
    const std::uint16_t tag = bias.tag.load(checking);
    if (tag == tag_.load(std::memory_order_relaxed)) [[likely]]
      return true;
    bias.inside.store(nullptr, std::memory_order_release);
    return false;
  }

  void lock_plainly() noexcept;
  void contend(bool insistent) noexcept;
  void hold_plainly() noexcept;
  void change_hands(std::uint16_t found, std::uint16_t own_seat) noexcept;

  SpinLock plain_;
  std::uint8_t streak_ = 0;  ///< How near the last loop is to earning favour. Under `plain_`.
  /// The tag that it favours, or with era zero the seat that came last. Written under `plain_`.
  std::atomic<std::uint16_t> tag_{0};
};

using BiasedGuard = LockGuard<BiasedLock>;

}  // namespace weft::ext
