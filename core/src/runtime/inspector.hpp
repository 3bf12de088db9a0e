#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

#include <weft/ext/function_ref.hpp>
#include <weft/time.hpp>

namespace weft::detail {

class Instance;

/// Lets `stats`, `dump` and traces find one runtime from any thread, and keeps it from ending while they read
/// it.
class Inspector {
 public:
  explicit Inspector(Instance& instance) noexcept : instance_(instance) {}

  /// Once every loop has a thread.
  void open() noexcept;

  /// Lets nobody else in, and blocks until those inside have left. While the loops still run.
  void close() noexcept;

  /// See `ext::mark_runtime_auxiliary`.
  void mark_auxiliary() noexcept;

  /// Keeps the caller's runtime, or else the oldest that is not auxiliary, from ending. Empty if there is
  /// none.
  class Access {
   public:
    Access() noexcept;
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

    explicit operator bool() const noexcept { return inspector_ != nullptr; }
    Inspector* operator->() const noexcept { return inspector_; }

   private:
    Inspector* inspector_ = nullptr;
  };

  Instance& instance() const noexcept { return instance_; }
  TimePoint started() const noexcept { return started_; }
  /// Whoever has an `Access` should finish soon. It publishes nothing.
  bool closing() const noexcept { return closing_.load(std::memory_order_relaxed); }

  /// For `LoopProbe::visit`.
  std::mutex& pause_mutex() noexcept { return pause_mutex_; }

 private:
  Instance& instance_;
  const TimePoint started_ = now();
  std::mutex pause_mutex_;
  // Written under the lock of the process's list.
  Inspector* younger_ = nullptr;
  std::size_t accesses_ = 0;
  bool auxiliary_ = false;
  std::atomic<bool> closing_{false};
};

/// Calls `function` where it may block, and waits for it: on a new thread if the caller is on a real loop. It
/// does not use the pools, because inspection must work when they are full. If the caller is cancelled, the
/// function's flag is set, and this throws `Cancelled` once the function has returned.
void run_off_loop(ext::FunctionRef<void(const std::atomic<bool>& cut_short)> function);

}  // namespace weft::detail
