#pragma once

#include <atomic>
#include <mutex>

#include <weft/ext/loop.hpp>

#include "loop/fifo.hpp"

namespace weft::detail {

/// Stealable work that other threads have given to one loop. Any loop may take it, so a stuck one keeps none.
/// Any thread.
class alignas(cache_line) Injector {
 public:
  /// Calls `wake` if there was no work before. Nobody can take the work until that has returned, so the
  /// runtime cannot close under it.
  void push(Fifo& work, Priority priority, auto wake) noexcept {
    const std::lock_guard lock(mutex_);
    (priority == Priority::normal ? normal_ : background_).append(work);
    if (!has_work_.exchange(true)) wake();
  }

  /// Sequentially consistent with `Inbox::asleep`.
  bool has_work() const noexcept { return has_work_.load(); }

  void take(Fifo& normal, Fifo& background) noexcept {
    const std::lock_guard lock(mutex_);
    normal.append(normal_);
    background.append(background_);
    has_work_.store(false, std::memory_order_release);
  }

 private:
  std::mutex mutex_;
  Fifo normal_;  ///< Under `mutex_`, as is the next.
  Fifo background_;
  std::atomic<bool> has_work_{false};  ///< Written under `mutex_`.
};

}  // namespace weft::detail
