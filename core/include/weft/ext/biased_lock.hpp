// A lock that costs a loop no atomic instruction while that loop alone takes it.
//
// Such an instruction is most of the cost of a message, and most mailboxes are used by one loop for long
// stretches. So a lock that one loop takes many times in a row comes to *favour* it: it bears the loop's tag,
// and the loop enters by raising a flag of its own and checking the tag, with no fence between. Any other
// thread takes the spin lock and then *revokes* the tag: it changes it, has the kernel put the missing fence
// into every running thread (`membarrier`), and waits for the flag to fall.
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
  std::uint16_t known_tag = no_seat;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Bias bias;

}  // namespace weft::detail

namespace weft::ext {

/// Four bytes, for sections of a few instructions. Never wait while holding it.
class BiasedLock {
 public:
  /// For a new lock that no other thread can reach yet, and that the calling loop will probably keep.
  void favour_caller() noexcept {
    if (detail::bias.penance == 0) tag_.store(detail::bias.known_tag, std::memory_order_relaxed);
  }

 private:
  friend class BiasedGuard;

  /// False if the lock does not favour the caller.
  bool enter() noexcept {
    using detail::bias;
    const std::uint32_t depth = bias.inside.load(std::memory_order_relaxed);
#ifdef __SANITIZE_THREAD__  // It knows nothing of the kernel's fence.
    constexpr auto order = std::memory_order_seq_cst;
#else
    constexpr auto order = std::memory_order_relaxed;
#endif
    bias.inside.store(depth + 1, order);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Acquire, so that an era that has come round again is not paired with a mark that has been wiped since.
    const std::uint16_t tag =
        bias.tag.load(order == std::memory_order_relaxed ? std::memory_order_acquire : order);
    if (tag == tag_.load(std::memory_order_relaxed)) {
      ++bias.entries;
      return true;
    }
    bias.inside.store(depth, std::memory_order_release);
    return false;
  }

  void lock_plainly() noexcept;

  SpinLock plain_;
  std::uint8_t streak_ = 0;  ///< Entries in a row by one loop. Under `plain_`.
  /// The tag that it favours, or with era zero the seat that came last. Written under `plain_`.
  std::atomic<std::uint16_t> tag_{0};
};

/// Holds a BiasedLock until `unlock` or the end of the block.
class [[nodiscard]] BiasedGuard {
 public:
  /// For a holder that will take a second biased lock: it must not keep a revoker waiting meanwhile.
  struct Outer {};

  explicit BiasedGuard(BiasedLock& lock) noexcept : lock_(lock) { relock(); }
  BiasedGuard(BiasedLock& lock, Outer /*outer*/) noexcept : lock_(lock), held_(Held::plainly) { lock.lock_plainly(); }
  BiasedGuard(const BiasedGuard&) = delete;
  BiasedGuard& operator=(const BiasedGuard&) = delete;
  ~BiasedGuard() { unlock(); }

  void relock() noexcept {
    if (lock_.enter()) [[likely]] {
      held_ = Held::by_favour;
    } else {
      lock_.lock_plainly();
      held_ = Held::plainly;
    }
  }

  /// Does nothing if it is not held.
  void unlock() noexcept {
    using detail::bias;
    if (held_ == Held::by_favour) [[likely]] {
      bias.inside.store(bias.inside.load(std::memory_order_relaxed) - 1, std::memory_order_release);
    } else if (held_ == Held::plainly) {
      lock_.plain_.unlock();
    }
    held_ = Held::no;
  }

 private:
  enum class Held : std::uint8_t { no, by_favour, plainly };

  BiasedLock& lock_;
  Held held_ = Held::no;
};

}  // namespace weft::ext
