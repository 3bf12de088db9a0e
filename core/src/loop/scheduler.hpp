#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <weft/ext/loop.hpp>
#include <weft/runtime.hpp>

#include "fiber/stack_pool.hpp"
#include "loop/fifo.hpp"
#include "loop/monitor.hpp"

namespace weft::detail {

/// What the loops of one runtime share. Any thread.
class Scheduler {
 public:
  /// `options` has no defaults left to fill in. Throws `std::system_error`.
  explicit Scheduler(const Options& options);
  ~Scheduler();

  const Options& options() const noexcept { return options_; }
  const std::vector<std::unique_ptr<ext::Loop>>& loops() const noexcept { return loops_; }
  StackDepot& stack_depot() noexcept { return stack_depot_; }
  Monitor& monitor() noexcept { return monitor_; }

  /// Whether the thread that a spinner waits for can be running meanwhile.
  bool spinning_pays() const noexcept { return spinning_pays_; }

  /// Wakes a sleeping loop, if there is one.
  void wake_one() noexcept;

  /// A hint.
  bool has_sleepers() const noexcept { return sleepers_.load(std::memory_order_relaxed) != 0; }

  /// Called by a loop that has queued stealable work.
  void offer_work() noexcept {
    if (may_call_.load(std::memory_order_relaxed) && has_sleepers()) [[unlikely]]
      call_for_help();
  }
  void allow_call_for_help() noexcept { may_call_.store(loops_.size() > 1, std::memory_order_relaxed); }

  /// Queues stealable work from a thread that is not one of these loops.
  void inject(ext::Runnable& work) noexcept;
  bool has_injected() const noexcept { return has_injected_.load(); }
  void take_injected(ext::Loop& loop) noexcept;

  /// What counts as the runtime having nothing left to do.
  enum class Quiet : std::uint8_t {
    unreferenced,  ///< Every loop sleeps, and none has a reference.
    asleep,        ///< Every loop sleeps.
  };

  /// Posts `signal` to the first loop, once, when the runtime is quiet. One request at a time.
  void request_quiet(Quiet quiet, ext::Runnable& signal) noexcept;

  /// False if the signal has been posted.
  bool withdraw_quiet() noexcept;

  /// A loop that has marked itself asleep. It does nothing but poll while this lives.
  class Sleeper {
   public:
    Sleeper(Scheduler& scheduler, bool referenced) noexcept;
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper();

   private:
    Scheduler& scheduler_;
    bool resting_;
    bool referenced_;
  };

 private:
  void call_for_help() noexcept;
  void signal_if_quiet() noexcept;

  const Options options_;
  const bool spinning_pays_;
  StackDepot stack_depot_;
  std::vector<std::unique_ptr<ext::Loop>> loops_;
  Monitor monitor_;

  alignas(cache_line) std::atomic<bool> may_call_{false};
  std::atomic<std::size_t> sleepers_{0};

  /// A thread holds it from injecting until it has woken a loop, so the runtime cannot close in between.
  alignas(cache_line) std::mutex mutex_;
  Fifo injected_;  ///< Under `mutex_`.
  /// Written under `mutex_`. Sequentially consistent with `Inbox::asleep`.
  std::atomic<bool> has_injected_{false};
  std::atomic<bool> quiet_wanted_{false};  ///< Likewise.
  ext::Runnable* quiet_signal_ = nullptr;  ///< Under `mutex_`, as are the rest.
  Quiet quiet_ = Quiet::unreferenced;
  std::size_t resting_ = 0;  ///< Sleepers that must take `mutex_` before they do anything.
  std::size_t resting_referenced_ = 0;
};

}  // namespace weft::detail
