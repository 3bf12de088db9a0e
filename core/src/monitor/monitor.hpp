// The one thread that watches a runtime's loops, for what a loop cannot see itself.
//
// It has three paces:
//
// - While any loop has tasks, it *ticks* each millisecond: it ends slices that overrun, and wakes a thief for
//   work that is left waiting.
// - While any loop is awake, it *samples* every 10 ms: it measures lag and load, and looks for stalls.
// - Once every loop has slept for 50 ms, it sleeps until one wakes. So an idle runtime uses no CPU.
//
// Nothing on this thread may take long. A stall report reads the program's symbols and calls the log handler,
// so it gets a thread of its own, which ends with the report.
#pragma once

#include <optional>

#include "monitor/load_meter.hpp"
#include "monitor/stall_detector.hpp"
#include "support/host.hpp"

namespace weft::detail {

class Scheduler;

class Monitor {
 public:
  /// A simulation gets no thread. Throws `std::system_error`.
  Monitor(Scheduler& scheduler, StallDetector::NameOf name_of);
  ~Monitor() { stop(); }

  /// Call it before the first loop's thread ends.
  void stop() noexcept;

  LoadMeter& load_meter() noexcept { return load_meter_; }

 private:
  void run() noexcept;

  Scheduler& scheduler_;
  LoadMeter load_meter_;
  StallDetector stalls_;
  std::optional<Thread> thread_;
};

}  // namespace weft::detail
