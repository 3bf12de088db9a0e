#pragma once

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/relaxed.hpp>

namespace weft::detail {

/// Asks the kernel for the fence that biased locks need. Without it they stay plain. It is quickest before
/// the process has other threads.
void prepare_biased_locks() noexcept;

/// Has the kernel run a full memory fence on every thread of the process. False if it refuses.
bool fence_all_threads() noexcept;

void accept_revocation() noexcept;

/// Lets a thread that is revoking the caller's biases go on. Call it now and then.
inline void acknowledge_revocation() noexcept {
  if (bias.tag.load(std::memory_order_relaxed) != bias.known_tag) [[unlikely]]
    accept_revocation();
}

/// For a loop that is about to sleep, and could acknowledge nothing.
void give_up_biases() noexcept;

/// While it lives, locks may be biased to the calling thread.
class BiasSlot {
 public:
  BiasSlot() noexcept;
  BiasSlot(const BiasSlot&) = delete;
  BiasSlot& operator=(const BiasSlot&) = delete;
  ~BiasSlot();
};

}  // namespace weft::detail
