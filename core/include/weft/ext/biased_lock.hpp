// A lock that costs a loop no atomic instruction while that loop alone takes it.
//
// Such an instruction is much of the cost of a message, and most mailboxes and channels are used by one loop
// for long stretches. So a lock that one loop takes many times in a row comes to *favour* it: it bears the
// loop's tag, and the loop enters by raising a flag of its own and checking the tag, with no fence between.
// Any other thread takes the spin lock and then *revokes* the tag: it changes it, has the kernel put the
// missing fence into every running thread (`membarrier`), and waits for the flag to fall.
//
// That takes microseconds, so one revocation ends all of a loop's favours, and the loop accepts no more until
// it has taken enough locks the plain way to make the cost small beside theirs. Where sharing is the rule,
// this is therefore a spin lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <weft/ext/spin_lock.hpp>

namespace weft::detail {

/// One thread's side of every biased lock.
struct Bias {
  static constexpr std::uint16_t no_seat = 1;  ///< A tag that no lock ever bears.

  /// A seat in the high byte, and in the low one an era that is never zero. Changed under the seat's lock.
  std::atomic<std::uint16_t> tag{no_seat};
  /// How many locks the thread holds by favour. Release, paired with the acquire of a revoker.
  std::atomic<std::uint32_t> inside{0};

  // The thread's own.
  std::uint64_t entries = 0;  ///< By favour, in this era.
  std::int32_t penance = 1;   ///< How many plain entries are due before the next favour.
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
  /// Never by favour: for one who takes a second lock, and must keep no revoker waiting meanwhile.
  struct Outer {};

  void lock() noexcept {
    if (!enter()) [[unlikely]]
      lock_plainly();
  }

  void lock(Outer /*outer*/) noexcept {
    plain_.lock();
    hold_plainly(false);
  }

  /// If it is held, a caller for whom `insists()` holds tries again sooner than others would.
  template <class Insists>
  void lock(Insists insists) noexcept {
    if (enter()) return;
    if (!plain_.try_lock()) [[unlikely]]
      contend(insists());
    hold_plainly(true);
  }

  void unlock() noexcept {
    if (streak_ != favouring) [[unlikely]]
      return plain_.unlock();
    leave();
  }

  /// Takes the lock only if it favours the caller, which calls nothing. `leave` then ends the section.
  bool try_enter() noexcept { return enter(); }

  static void leave() noexcept {
    using detail::bias;
    bias.inside.store(bias.inside.load(std::memory_order_relaxed) - 1, std::memory_order_release);
  }

  /// For a new lock that no other thread can reach yet, and that the calling loop will probably keep.
  void favour_caller() noexcept {
    if (detail::bias.penance != 0) return;
    tag_.store(detail::bias.known_tag, std::memory_order_relaxed);
    streak_ = favouring;
  }

 private:
  static constexpr std::uint8_t favouring = 0xff;

  /// False if the lock does not favour the caller.
  bool enter() noexcept {
    using detail::bias;
#ifdef __SANITIZE_THREAD__  // It knows nothing of the kernel's fence.
    constexpr auto raising = std::memory_order_seq_cst;
    constexpr auto checking = std::memory_order_seq_cst;
#else
    constexpr auto raising = std::memory_order_relaxed;
    constexpr auto checking = std::memory_order_acquire;
#endif
    const std::uint32_t depth = bias.inside.load(std::memory_order_relaxed);
    bias.inside.store(depth + 1, raising);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Acquire, so that an era that has come round again is not paired with a mark that has been wiped since.
    const std::uint16_t tag = bias.tag.load(checking);
    if (tag == tag_.load(std::memory_order_relaxed)) [[likely]] {
      ++bias.entries;
      return true;
    }
    bias.inside.store(depth, std::memory_order_release);
    return false;
  }

  void lock_plainly() noexcept;
  void contend(bool insistent) noexcept;
  void hold_plainly(bool may_favour) noexcept;
  void change_hands(std::uint16_t found, std::uint16_t own_seat) noexcept;
  void favour() noexcept;

  SpinLock plain_;
  /// The holder's: how near the last loop is to earning favour, or `favouring`.
  std::uint8_t streak_ = 0;
  /// The tag that it favours, or with era zero the seat that came last. Written under `plain_`.
  std::atomic<std::uint16_t> tag_{0};
};

using BiasedGuard = LockGuard<BiasedLock>;

}  // namespace weft::ext
