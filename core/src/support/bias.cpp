#include "support/bias.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include <weft/detail/local.hpp>
#include <weft/detail/tuning.hpp>
#include <weft/time.hpp>

#include "support/host.hpp"

namespace weft {

namespace detail {

constinit thread_local Bias bias;

namespace {

constexpr std::uint16_t epoch_mask = 0xff;
constexpr int slot_shift = 8;

/// A bit of `streak_`: the lock has caused a revocation, so only one entry in 256 counts towards its next
/// bias.
constexpr std::uint8_t was_revoked = 0x80;

/// When the thread last became ready for biases.
constinit thread_local TimePoint biased_since;

/// Slots outlive their threads, because a lock may bear a tag for ever.
struct alignas(cache_line) Slot {
  ext::SpinLock lock;  ///< Guards the rest, and keeps `holder` alive.
  Bias* holder = nullptr;
  ext::Relaxed<std::uint16_t> tag;  ///< As in `holder`, but off the line that its thread writes.
  /// Equal to `tag` once the holder is known to enter no more locks by an older one.
  ext::Relaxed<std::uint16_t> acknowledged;
};

constinit std::array<Slot, 256> slots;  // The first stays empty: it stands for threads that have none.
constinit std::atomic<bool> kernel_fences{false};  // It publishes nothing.

/// Far longer than a processor keeps a store from the others. Waiting it out stands in for `membarrier`, if a
/// seccomp filter has forbidden that since the runtime started.
constexpr std::chrono::milliseconds longest_store_delay(20);

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

Slot& slot_of(std::uint16_t tag) noexcept { return slots[tag >> slot_shift]; }

/// Under the slot's lock.
void begin_epoch(Slot& slot) noexcept {
  const auto index = static_cast<std::size_t>(&slot - slots.data());
  slot.tag = static_cast<std::uint16_t>(index << slot_shift | ((slot.tag & epoch_mask) % epoch_mask + 1));
  slot.holder->tag.store(slot.tag);
}

/// Under the caller's own slot's lock.
void acknowledge(Slot& slot) noexcept {
  slot.acknowledged = bias.known_tag = slot.tag;
  bias.in_use = false;
}

/// Ends the epoch of `tag`, and returns once its loop has seen that. The caller holds no lock of this file's.
void revoke(std::uint16_t tag) noexcept {
  Slot& slot = slot_of(tag);
  ext::SpinGuard guard(slot.lock);
  if (slot.holder == nullptr) return;
  if (slot.tag == tag) begin_epoch(slot);
  const std::uint16_t wanted = slot.tag;
  guard.unlock();

  const auto seen = [&] {
    acknowledge_revocation();  // Two loops may be waiting for each other.
    return slot.acknowledged == wanted || slot.tag != wanted;
  };
  spin_for(tuning::revocation_timeout, seen);
  if (seen()) return;
  if (!fence_all_threads()) spin_for(longest_store_delay, seen);
  guard.relock();
  if (slot.tag == wanted) slot.acknowledged = wanted;
}

/// False if the loop of `tag` might still enter by it. Otherwise it returns once that loop is outside `lock`.
bool has_expired(std::uint16_t tag, const ext::BiasedLock& lock) noexcept {
  Slot& slot = slot_of(tag);
  ext::SpinGuard guard(slot.lock);
  if (slot.holder != nullptr && (slot.tag == tag || slot.acknowledged != slot.tag)) return false;
  for (int attempt = 0; slot.holder != nullptr && slot.holder->inside.load() == &lock; ++attempt) {
    guard.unlock();
    back_off(attempt);
    guard.relock();
  }
  return true;
}

}  // namespace

bool fence_all_threads() noexcept { return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

void prepare_biased_locks() noexcept {
  kernel_fences.store(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), std::memory_order_relaxed);
}

// The delay grows if the biases had not paid for their revocation, and otherwise shrinks.
void accept_revocation() noexcept {
  {
    Slot& slot = slot_of(bias.known_tag);
    const ext::SpinGuard guard(slot.lock);
    acknowledge(slot);
  }
  const bool paid = bias.delay == 0 && now() - biased_since > tuning::worthwhile_bias;
  bias.delay = bias.last_delay = std::clamp(paid ? bias.last_delay / 4 : bias.last_delay * 2,
                                            tuning::least_rebias_delay, tuning::most_rebias_delay);
}

void give_up_biases() noexcept {
  if (!bias.in_use) return;
  Slot& slot = slot_of(bias.known_tag);
  const ext::SpinGuard guard(slot.lock);
  begin_epoch(slot);
  acknowledge(slot);
}

// Simulated loops share a thread, which has no use for a slot.
BiasSlot::BiasSlot() noexcept {
  if (!real_threads() || !kernel_fences.load(std::memory_order_relaxed)) return;
  for (std::size_t index = 1; index < slots.size() && bias.known_tag == Bias::no_slot; ++index) {
    Slot& slot = slots[index];
    const ext::SpinGuard guard(slot.lock);
    if (slot.holder != nullptr) continue;
    slot.holder = &bias;
    begin_epoch(slot);
    acknowledge(slot);
    bias.delay = bias.last_delay = tuning::least_rebias_delay;
  }
}

BiasSlot::~BiasSlot() {
  if (bias.known_tag == Bias::no_slot) return;
  Slot& slot = slot_of(bias.known_tag);
  const ext::SpinGuard guard(slot.lock);
  slot.holder = nullptr;
  bias.tag.store(bias.known_tag = Bias::no_slot, std::memory_order_relaxed);
  bias.delay = 1;
  bias.in_use = false;
}

}  // namespace detail

using detail::bias;

[[gnu::always_inline]] inline void ext::BiasedLock::note_holder() noexcept {
  detail::acknowledge_revocation();
  const auto own_slot = static_cast<std::uint16_t>(bias.known_tag & ~detail::epoch_mask);
  if (tag_.load(std::memory_order_relaxed) != own_slot) take_over(own_slot);
  ++bias.plain_entries;
  if (bias.delay != 0) {
    if (own_slot != 0 && --bias.delay == 0) [[unlikely]]
      detail::biased_since = now();
    return;
  }
  if ((streak_ & detail::was_revoked) != 0 && bias.plain_entries != 0) return;
  if ((++streak_ & ~detail::was_revoked) != detail::tuning::bias_streak) return;
  streak_ = 0;
  bias_to_caller();
}

void ext::BiasedLock::lock_plainly() noexcept {
  plain_.lock();
  note_holder();
}

void ext::BiasedLock::contend(bool insistent) noexcept {
  for (int attempts = insistent ? 8 : 0; attempts > 0; --attempts) {
    for (int i = 0; i < 4; ++i) detail::cpu_relax();
    if (plain_.try_lock()) return;
  }
  // The longest pause lets the holder make several passes while the line is in its cache.
  plain_.lock_contended(detail::tuning::pause_doublings);
}

void ext::BiasedLock::hold_plainly() noexcept { note_holder(); }

void ext::BiasedLock::take_over(std::uint16_t own_slot) noexcept {
  for (bool revoked = false;; revoked = true) {
    const std::uint16_t found = tag_.load(std::memory_order_relaxed);
    // A caller that is inside another lock comes this way even if this one is biased to it, and it stays so.
    if (found == bias.tag.load(std::memory_order_relaxed)) return;
    // The tag is cleared before the slot is checked, so that it cannot become valid again after the check.
    tag_.store(own_slot, std::memory_order_relaxed);
    const bool foreign = found != 0 && (found & ~detail::epoch_mask) != own_slot;
    if (!foreign || (found & detail::epoch_mask) == 0 || detail::has_expired(found, *this)) {
      bias.crossings += foreign ? 1 : 0;
      streak_ = revoked ? detail::was_revoked : streak_ & detail::was_revoked;
      return;
    }
    tag_.store(found, std::memory_order_relaxed);
    plain_.unlock();
    detail::revoke(found);
    plain_.lock();
  }
}

bool ext::BiasedLock::held_by_caller() const noexcept {
  return bias.inside.load(std::memory_order_relaxed) == this ||
         (plain_.held() &&
          tag_.load(std::memory_order_relaxed) >> detail::slot_shift == bias.known_tag >> detail::slot_shift);
}

}  // namespace weft
