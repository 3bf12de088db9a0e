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
#include "loop/sleeper_set.hpp"
#include "support/ticker.hpp"

namespace weft::detail {

/// What the loops of one runtime share. Any thread.
class Scheduler {
 public:
  /// `options` has no defaults left to fill in. Throws `std::system_error`.
  explicit Scheduler(const Options& options);
  ~Scheduler();

  const Options& options() const noexcept { return options_; }
  const std::vector<std::unique_ptr<ext::Loop>>& loops() const noexcept { return loops_; }
  SharedStacks& shared_stacks() noexcept { return shared_stacks_; }
  Ticker& monitor_ticker() noexcept { return monitor_ticker_; }

  /// Whether the thread that a spinner waits for can be running meanwhile.
  bool spinning_pays() const noexcept { return spinning_pays_; }

  /// Wakes a sleeping loop to steal from `victim`. False if there is none.
  bool wake_thief(ext::Loop& victim) noexcept;

  /// Whether a loop other than `asker` sleeps. A hint.
  bool has_sleeper(const ext::Loop& asker) noexcept;

  /// At most half of the loops look for work to steal at one time. False if that many do.
  bool begin_search() noexcept;
  void end_search() noexcept { searchers_.fetch_sub(1, std::memory_order_relaxed); }

  /// Queues stealable work from a thread that is not one of these loops.
  void inject(const ext::Loop& near, ext::Runnable& work, Priority priority) noexcept;

  /// What counts as the runtime having nothing left to do.
  enum class Quiet : std::uint8_t {
    unreferenced,  ///< Every loop sleeps, and none has a reference.
    asleep,        ///< Every loop sleeps.
  };

  /// Posts `signal` to the first loop, once, when the runtime is quiet. One request at a time.
  void request_quiet(Quiet quiet, ext::Runnable& signal) noexcept;

  bool wants_quiet() const noexcept { return quiet_wanted_.load(); }

  /// False if the signal has been posted.
  bool withdraw_quiet() noexcept;

  /// A loop that has marked itself asleep. It does nothing but poll while this lives.
  class Sleeper {
   public:
    Sleeper(ext::Loop& loop, bool referenced) noexcept;
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper();

   private:
    Scheduler& scheduler_;
    bool resting_;
    bool referenced_;
  };

 private:
  void signal_if_quiet() noexcept;

  const Options options_;
  const bool spinning_pays_;
  SleeperSet sleepers_;
  alignas(cache_line) SharedStacks shared_stacks_;
  alignas(cache_line) std::vector<std::unique_ptr<ext::Loop>> loops_;
  Ticker monitor_ticker_;

  alignas(cache_line) std::atomic<std::size_t> searchers_{0};  ///< A hint, so relaxed.

  /// Written under `mutex_`. Sequentially consistent with `Inbox::asleep`.
  alignas(cache_line) std::atomic<bool> quiet_wanted_{false};
  std::mutex mutex_;
  ext::Runnable* quiet_signal_ = nullptr;  ///< Under `mutex_`, as are the rest.
  Quiet quiet_ = Quiet::unreferenced;
  std::size_t resting_ = 0;  ///< Sleepers that must take `mutex_` before they do anything.
  std::size_t resting_referenced_ = 0;
};

}  // namespace weft::detail
