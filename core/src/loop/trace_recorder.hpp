#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/ext/run_context.hpp>
#include <weft/time.hpp>

namespace weft::detail {

/// One loop's part of a trace. Any thread.
class TraceRecorder {
 public:
  /// From now on the loop runs `work`, or nothing if that is null. False once no more is wanted.
  bool record(const ext::Work* work) noexcept;

  void stop() noexcept;

  /// Appends the spans as events of Chrome's trace format, each after a comma. After `stop`.
  void write(std::string& json, std::size_t loop, TimePoint origin) const;

 private:
  static constexpr std::size_t most_spans = 250'000;

  struct Span {
    TimePoint start;
    TimePoint end;  ///< `never` while it lasts.
    const std::string* name;
  };

  void end_span(TimePoint present) noexcept;

  std::mutex mutex_;  ///< Guards the rest.
  std::vector<Span> spans_;
  std::unordered_map<std::string, std::string> names_;  ///< Each label's text, and that as JSON.
  bool stopped_ = false;
  bool full_ = false;
};

}  // namespace weft::detail
