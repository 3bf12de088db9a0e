#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "inspect/load_meter.hpp"
#include "support/host.hpp"
#include "support/ticker.hpp"

namespace weft::detail {

class Pulse;
class Scheduler;

/// A thread that looks at the loops a hundred times a second, to measure their lag and load and report their
/// stalls. It is not the monitor's, which must keep its pace while a report reads the program's symbols. Soon
/// after the last loop has gone to sleep, so does it.
class Watchdog {
 public:
  /// Throws `std::system_error`.
  explicit Watchdog(Scheduler& scheduler);
  ~Watchdog() { stop(); }

  /// Before the first loop's thread ends.
  void stop() noexcept;

  /// Called by a loop that has woken, and so has cleared the mark in its inbox.
  void notice() noexcept { ticker_.notice(); }

  LoadMeter& load_meter() noexcept { return load_meter_; }

 private:
  /// What it knows of one loop's present turn, and of its reports.
  struct Watch {
    std::uint32_t progress = 0;
    TimePoint since = never;
    std::chrono::nanoseconds held{};      ///< Without the time for which the whole process was stopped.
    std::chrono::nanoseconds cpu_time{};  ///< When it was first seen to be held.
    bool counted = false;
    bool reported = false;
    TimePoint next_report{};
    std::uint64_t unreported = 0;
  };

  void run() noexcept;
  /// False if the loop has slept since the last look.
  bool look_at(std::size_t index, TimePoint present, std::chrono::nanoseconds step) noexcept;
  void report(std::size_t index);

  Scheduler& scheduler_;
  const std::chrono::nanoseconds limit_;
  std::vector<Watch> watches_;  ///< The thread's.
  LoadMeter load_meter_;
  Ticker ticker_;
  std::optional<Thread> thread_;
};

}  // namespace weft::detail
