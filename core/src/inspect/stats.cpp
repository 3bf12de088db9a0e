#include <algorithm>
#include <thread>
#include <unordered_map>

#include <weft/cancel.hpp>
#include <weft/inspect.hpp>
#include <weft/task.hpp>

#include "loop/loop.hpp"
#include "runtime/inspector.hpp"
#include "runtime/instance.hpp"
#include "sample/thread_sampler.hpp"

namespace weft {

namespace detail {
namespace {

/// For each actor or request, the share of one loop that it took.
using Loads = std::unordered_map<std::uintptr_t, double>;

Loads sample(Instance& instance, TimePoint end, ext::FunctionRef<bool()> is_cut_short) {
  Loads loads;
  if (!real_threads()) {
    if (now() < end) sleep_until(end);
    return loads;
  }
  double looks = 0;
  for (; now() < end && !is_cut_short(); ++looks) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    for (const auto& loop : instance.loops()) {
      if (const ThreadSampler* const thread = loop->probe().thread()) ++loads[thread->running_owner()];
    }
  }
  for (auto& [owner, load] : loads) load /= looks;
  return loads;
}

void measure(const Inspector::Access& access, const StatsOptions& options, const std::atomic<bool>& cut_short,
             Stats& stats) {
  Instance& instance = access->instance();
  TimePoint start = access->started();
  std::vector<Seconds> busy_before(instance.loops().size());
  Loads loads;
  if (options.sample.length().count() != 0) {
    start = now();
    for (const auto& loop : instance.loops()) busy_before[loop->index()] = loop->probe().stats().busy;
    loads = sample(instance, options.sample.after(start),
                   [&] { return cut_short || access->closing() || this_task::cancelled(); });
  }
  for (const auto& loop : instance.loops()) {
    LoopStats& entry = stats.loops.emplace_back(loop->probe().stats());
    if (const Seconds span = now() - start; span.count() > 0)
      entry.load = std::clamp((entry.busy - busy_before[loop->index()]) / span, 0.0, 1.0);
  }
  stats.uptime = now() - access->started();
  stats.offload = instance.pool(PoolKind::cpu).stats();
  stats.blocking = instance.pool(PoolKind::blocking).stats();
  const auto load_of = [&](std::uintptr_t id) { return loads.contains(id) ? loads.at(id) : 0; };
  for (ext::Service* service : instance.newest_services()) service->add_stats(stats, options, load_of);
}

}  // namespace
}  // namespace detail

Stats stats(const StatsOptions& options) {
  Stats result;
  const detail::Inspector::Access access;
  detail::run_off_loop([&](const std::atomic<bool>& cut_short) {
    if (access) detail::measure(access, options, cut_short, result);
    result.metrics = metrics::collect();
  });
  return result;
}

}  // namespace weft
