#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/host.hpp"

namespace weft::detail {

class Scheduler;

/// Counts and logs the turns that last longer than `Options::stall_limit`. For the monitor's thread.
class StallDetector {
 public:
  /// See `Service::name_of`.
  using NameOf = std::function<std::string(std::uintptr_t id)>;

  StallDetector(Scheduler& scheduler, NameOf name_of);

  /// Looks at each loop, `elapsed` after the last call. False if all have slept since then.
  bool sample(TimePoint present, std::chrono::nanoseconds elapsed) noexcept;

  /// Blocks until the report that is under way has ended, if there is one.
  void join_report() noexcept;

 private:
  /// What is known of one loop's present turn, and of that loop's reports.
  struct LoopState {
    std::uint32_t progress = 0;
    TimePoint since = never;
    std::chrono::nanoseconds held{};      ///< Without the time for which the whole process was stopped.
    std::chrono::nanoseconds cpu_time{};  ///< When the loop was first seen to be held.
    bool counted = false;
    TimePoint reported_since = never;  ///< The `since` of the last stall that was logged.
    TimePoint next_report{};
    std::uint64_t unreported = 0;
  };

  /// One report at a time is made, by a thread of its own and from a copy of the loop's state.
  struct Report {
    Report(std::size_t its_loop, const LoopState& its_state) noexcept : loop(its_loop), state(its_state) {}

    const std::size_t loop;
    const LoopState state;
    TimePoint logged_at = never;
    std::atomic<bool> done{
        false};  ///< Only a hint that the join will not block. The join publishes the rest.
    std::optional<Thread> thread;
  };

  bool look_at(std::size_t index, TimePoint present, std::chrono::nanoseconds step) noexcept;
  void start_report(std::size_t index) noexcept;
  void log_stall(Report& report) const;

  Scheduler& scheduler_;
  const NameOf name_of_;
  const std::chrono::nanoseconds limit_;
  std::vector<LoopState> loops_;
  std::optional<Report> report_;
};

}  // namespace weft::detail
