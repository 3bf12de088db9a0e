// Ways to hold a loop, and to hear of it.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include <weft/inspect.hpp>
#include <weft/log.hpp>

#include "support/tasks.hpp"

namespace weft::test {

/// Computes until `flag` is set, or for so long that the test must have failed.
[[gnu::noinline]] inline void spin_until_set(const std::atomic<bool>& flag) {
  for (const TimePoint limit = now() + 60s; !flag && now() < limit;) {
  }
}

template <class Condition>
void eventually(Condition condition) {
  for (const TimePoint limit = now() + 60s; !condition(); sleep_for(1ms)) ASSERT_LT(now(), limit);
}

/// Collects the fields of the stall reports while it lives.
class Stalls {
 public:
  using Report = std::map<std::string, std::string>;

  /// Only a report whose source begins with `source` sets `any`.
  explicit Stalls(std::string_view source = "") {
    awaited = source;
    outer_ = set_log_handler(&add);
  }
  Stalls(const Stalls&) = delete;
  Stalls& operator=(const Stalls&) = delete;
  ~Stalls() {
    set_log_handler(outer_);
    reports.clear();
    any = false;
  }

  static inline std::atomic<bool> any{false};
  static inline std::vector<Report> reports;  ///< Read it only after the runtime has ended.

 private:
  static void add(const LogRecord& record) {
    Report& report = reports.emplace_back(Report{{"message", std::string(record.message)}});
    for (const LogField& field : record.fields) report[field.name] = field.value;
    if (report["source"].starts_with(awaited)) any = true;
  }

  static inline std::string_view awaited;
  LogHandler outer_;
};

/// Whether the backtrace has a function with this name, as far as this build can name functions.
inline bool has_frame(const std::string& backtrace, [[maybe_unused]] const std::string& function) {
#ifdef WEFT_NAMES_FUNCTIONS
  return contains(backtrace, function);
#else
  return contains(backtrace, "test-inspect+0x");
#endif
}

}  // namespace weft::test
