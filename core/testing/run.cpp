#include "run.hpp"

#include <map>
#include <stdexcept>
#include <utility>

#include "loop/loop.hpp"

namespace weft::detail {

void HostRuntime::abort() noexcept {
  aborted = true;
  if (instance) instance->end_by({});
}

Run& Run::current(const char* user) {
  if (simulation == nullptr) throw std::logic_error(std::string(user) + " needs a simulation");
  return static_cast<Run&>(*simulation);
}

HostRuntime& Run::start_runtime(ext::SimulatedHost& host, std::function<void()> main) {
  // Nothing may depend on the machine or the environment.
  auto instance = std::make_unique<Instance>(Options{
      .loops = options().loops, .poller = PollerKind::epoll, .offload_threads = 2, .blocking_threads = 64});
  HostRuntime& runtime = runtimes_.emplace_back(host, std::move(instance));
  start_thread(runtime.boot, [this, &runtime, main = std::move(main)] {
    try {
      runtime.instance->run([&] {
        try {
          if (!runtime.aborted) main();
        } catch (...) {
          if (!runtime.aborted) fail(std::current_exception());
          throw;
        }
      });
    } catch (...) {
      if (!runtime.aborted) fail(std::current_exception());
    }
    runtime.instance.reset();
    runtime.ended.set_value();
  });
  host.up = true;
  if (aborted_) runtime.abort();
  return runtime;
}

void Run::fail(std::exception_ptr error) {
  if (error_) return;
  error_ = std::move(error);
  unwinding_.emplace(*this);
  abort_all();
}

void Run::abort_all() noexcept {
  aborted_ = true;
  for (HostRuntime& runtime : runtimes_) runtime.abort();
}

std::string Run::parked_work() const {
  std::string text;
  for (const HostRuntime& runtime : runtimes_) {
    if (!runtime.instance) continue;
    const ext::SimulatedHost& host = runtime.boot.host;
    const std::string where =
        host.index == 0 ? "" : (runtime.boot.crashed ? " of crashed " : " of ") + host.name;
    for (const auto& loop : runtime.instance->loops()) {
      std::map<std::string, int> counts;
      loop->each_parked([&](const Fiber&, const ext::RunContext& run_context) {
        ++counts[run_context.work().label().text()];
      });
      for (const auto& [label, count] : counts) {
        text.append("\n  parked on loop ").append(std::to_string(loop->index())).append(where);
        text.append(": ").append(label);
        if (count > 1) text += " (" + std::to_string(count) + " times)";
      }
    }
  }
  return text;
}

}  // namespace weft::detail
