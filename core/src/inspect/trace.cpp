#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <system_error>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/inspect.hpp>

#include "loop/loop.hpp"
#include "loop/trace_recorder.hpp"
#include "runtime/inspector.hpp"
#include "runtime/instance.hpp"

namespace weft {

namespace detail {

namespace {

class Recording {
 public:
  Recording() {
    const Inspector::Access access;
    if (!access || !real_threads()) throw std::logic_error("a trace needs a runtime that is not simulated");
    try {
      for (const auto& loop : access->instance().loops())
        loop->probe().add(recorders_.emplace_back(std::make_shared<TraceRecorder>()));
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
  std::vector<std::shared_ptr<TraceRecorder>> recorders_;
};

/// `run_off_loop`, to its end.
void finish_off_loop(ext::FunctionRef<void()> function) {
  shield([&] { run_off_loop([&](const std::atomic<bool>&) { function(); }); });
}

}  // namespace
}  // namespace detail

std::string record_trace(ext::FunctionRef<void()> function) {
  detail::Recording recording;
  function();
  recording.stop();
  std::string json;
  detail::finish_off_loop([&] { json = recording.json(); });
  return json;
}

void write_trace(const std::string& path, ext::FunctionRef<void()> function) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::system_category(), "cannot write the trace " + path);
  };
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(nullptr, &std::fclose);
  std::exception_ptr failure;
  const std::string json = record_trace([&] {
    detail::finish_off_loop([&] {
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
    detail::finish_off_loop([&] {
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
