#pragma once

#include <atomic>

#include <weft/detail/wait_queue.hpp>
#include <weft/ext/known_wait.hpp>

namespace weft::detail {

/// A wait in a primitive's queue, for whoever holds that primitive.
class HolderWait : public ext::KnownWait {
 public:
  /// The lock of the primitive that a search is about to look at. A primitive may be destroyed as soon as its
  /// callers have been served, so the search sets this and then looks at the claim, and `WaitQueue::abandon`,
  /// which comes after the claim, waits while this is its own. All four are sequentially consistent.
  static inline constinit std::atomic<const BiasedLock*> searched{nullptr};

 protected:
  HolderWait(const WaitEntry& entry, BiasedLock& lock) noexcept : entry_(entry), lock_(lock) {}
  ~HolderWait() = default;

  /// Under the primitive's lock, while the caller is still in its queue.
  virtual void add_holders(ext::Parties& parties) const noexcept = 0;

  const WaitEntry& entry() const noexcept { return entry_; }

 private:
  void find_parties(ext::Parties& parties) noexcept final;

  const WaitEntry& entry_;
  BiasedLock& lock_;
};

}  // namespace weft::detail
