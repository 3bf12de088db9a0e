#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/inspect.hpp>

#include "inspect/inspector.hpp"
#include "inspect/recorder.hpp"
#include "inspect/report.hpp"
#include "loop/loop.hpp"
#include "runtime/instance.hpp"
#include "support/text.hpp"

namespace weft {

namespace detail {

void Recorder::end_span(TimePoint present) noexcept {
  if (!spans_.empty() && spans_.back().end == never) spans_.back().end = present;
}

bool Recorder::record(const ext::Work* work) noexcept {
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

void Recorder::stop() noexcept {
  const std::lock_guard lock(mutex_);
  end_span(now());
  stopped_ = true;
}

void Recorder::write(std::string& json, std::size_t loop, TimePoint origin) const {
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

namespace {

class Recording {
 public:
  Recording() {
    const Inspector::Hold hold;
    if (!hold || simulation != nullptr)
      throw std::logic_error("a trace needs a runtime that is not simulated");
    try {
      for (const auto& loop : hold->instance().loops())
        loop->pulse().add(recorders_.emplace_back(std::make_shared<Recorder>()));
    } catch (...) {
      stop();
      throw;
    }
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() { stop(); }

  void stop() noexcept {
    for (const auto& recorder : recorders_) recorder->stop();
  }

  std::string json() const {
    std::string json = R"({"displayTimeUnit":"ns","traceEvents":[)"
                       R"({"pid":1,"ph":"M","name":"process_name","args":{"name":"weft"}})";
    for (std::size_t loop = 0; loop < recorders_.size(); ++loop) recorders_[loop]->write(json, loop, origin_);
    return json + "]}\n";
  }

 private:
  const TimePoint origin_ = now();
  std::vector<std::shared_ptr<Recorder>> recorders_;
};

/// `aside`, to its end.
void finish_aside(ext::FunctionRef<void()> function) {
  shield([&] { aside([&](const std::atomic<bool>&) { function(); }); });
}

}  // namespace
}  // namespace detail

std::string record_trace(ext::FunctionRef<void()> function) {
  detail::Recording recording;
  function();
  recording.stop();
  std::string json;
  detail::finish_aside([&] { json = recording.json(); });
  return json;
}

void write_trace(const std::string& path, ext::FunctionRef<void()> function) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::system_category(), "cannot write the trace " + path);
  };
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(nullptr, &std::fclose);
  std::exception_ptr failure;
  const std::string json = record_trace([&] {
    detail::finish_aside([&] {
      file.reset(std::fopen(path.c_str(), "we"));
      check(file != nullptr);
    });
    try {
      function();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  try {
    detail::finish_aside([&] {
      check(std::fwrite(json.data(), 1, json.size(), file.get()) == json.size());
      check(std::fclose(file.release()) == 0);
    });
  } catch (const std::exception&) {
    if (!failure) throw;
    report_error("write_trace", std::current_exception());
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft
