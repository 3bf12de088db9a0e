#include "loop/trace_recorder.hpp"

#include "support/numbers.hpp"
#include "support/text.hpp"

namespace weft::detail {

void TraceRecorder::end_span(TimePoint present) noexcept {
  if (!spans_.empty() && spans_.back().end == never) spans_.back().end = present;
}

bool TraceRecorder::record(const ext::Work* work) noexcept {
  const std::lock_guard lock(mutex_);
  if (stopped_) return false;
  const TimePoint present = now();
  end_span(present);
  if (work == nullptr) return true;
  try {
    if (spans_.size() < most_spans) {
      auto& [text, quoted] = *names_.try_emplace(work->label().text()).first;
      if (quoted.empty()) append_quoted(quoted, text);
      spans_.push_back({present, never, &quoted});
      return true;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the trace ends here, and says so
  }
  stopped_ = full_ = true;
  return false;
}

void TraceRecorder::stop() noexcept {
  const std::lock_guard lock(mutex_);
  end_span(now());
  stopped_ = true;
}

void TraceRecorder::write(std::string& json, std::size_t loop, TimePoint origin) const {
  const auto microseconds = [](std::chrono::duration<double, std::micro> time) {
    return decimal(time.count(), 3);
  };
  const std::string head = ",\n{\"pid\":1,\"tid\":" + std::to_string(loop + 1) + ",\"ph\":";
  json += head + R"("M","name":"thread_name","args":{"name":"loop )" + std::to_string(loop) + "\"}}";
  for (const Span& span : spans_) {
    json += head + R"("X","name":)" + *span.name + ",\"ts\":" + microseconds(span.start - origin) +
            ",\"dur\":" + microseconds(span.end - span.start) + '}';
  }
  if (full_ && !spans_.empty())
    json += head + R"("i","name":"the trace is full","ts":)" + microseconds(spans_.back().end - origin) + '}';
}

}  // namespace weft::detail
