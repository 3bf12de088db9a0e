#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

#include <weft/ext/function_ref.hpp>
#include <weft/time.hpp>

#include "inspect/watchdog.hpp"

namespace weft::detail {

class Instance;

/// The way into one runtime for `stats`, `dump` and traces, from any thread.
class Inspector {
 public:
  /// Throws `std::system_error`.
  explicit Inspector(Instance& instance);

  /// Once every loop has a thread.
  void open() noexcept;

  /// Lets nobody else in, and blocks until those inside have left. While the loops still run.
  void close() noexcept;

  /// Keeps the caller's runtime, or else the oldest, from ending. Empty if there is none.
  class Hold {
   public:
    Hold() noexcept;
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    explicit operator bool() const noexcept { return inspector_ != nullptr; }
    Inspector* operator->() const noexcept { return inspector_; }

   private:
    Inspector* inspector_ = nullptr;
  };

  Instance& instance() const noexcept { return instance_; }
  TimePoint started() const noexcept { return started_; }
  /// Whoever has a hold should hurry. It publishes nothing.
  bool closing() const noexcept { return closing_.load(std::memory_order_relaxed); }

  /// For `Pulse::visit`.
  std::mutex& visitors_turn() noexcept { return visitors_turn_; }

 private:
  Instance& instance_;
  const TimePoint started_ = now();
  Watchdog watchdog_;
  std::mutex visitors_turn_;
  // Written under the lock of the process's list.
  Inspector* younger_ = nullptr;
  std::size_t holds_ = 0;
  std::atomic<bool> closing_{false};
};

/// Calls `function` where it may block, and waits for it: on a new thread if the caller is on a real loop.
/// The pools will not do, since a full one is a reason to look. Its flag is set if the caller is cancelled,
/// and then this throws `Cancelled`.
void aside(ext::FunctionRef<void(const std::atomic<bool>& hurry)> function);

}  // namespace weft::detail
