#include <algorithm>
#include <thread>
#include <unordered_map>

#include <weft/cancel.hpp>
#include <weft/inspect.hpp>
#include <weft/task.hpp>

#include "inspect/inspector.hpp"
#include "inspect/sighting.hpp"
#include "loop/loop.hpp"
#include "runtime/instance.hpp"

namespace weft {

namespace detail {
namespace {

/// For each actor or request, the share of one loop that it took.
using Loads = std::unordered_map<std::uintptr_t, double>;

Loads sample(Instance& instance, TimePoint end, ext::FunctionRef<bool()> hurried) {
  Loads loads;
  if (simulation != nullptr) {
    if (now() < end) sleep_until(end);
    return loads;
  }
  double looks = 0;
  for (; now() < end && !hurried(); ++looks) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    for (const auto& loop : instance.loops()) {
      if (const Observed* const thread = loop->pulse().thread()) ++loads[thread->running_owner()];
    }
  }
  for (auto& [owner, load] : loads) load /= looks;
  return loads;
}

/// Keeps the `size` actors for which `field` is greatest, and not zero, in falling order.
template <class Field>
void rank(std::vector<ActorInfo>& top, std::size_t size, const ActorInfo& actor, Field ActorInfo::* field) {
  if (actor.*field == 0) return;
  const auto place = std::ranges::upper_bound(top, actor.*field, std::greater<>(), field);
  if (static_cast<std::size_t>(place - top.begin()) >= size) return;
  top.insert(place, actor);
  if (top.size() > size) top.pop_back();
}

void count_actors(Instance& instance, const Loads& loads, std::size_t top, Stats& stats) {
  instance.each_actor([&](ActorInfo& actor) {
    ++stats.actors;
    stats.messages += actor.queued;
    stats.deepest_mailbox = std::max(stats.deepest_mailbox, actor.queued);
    stats.waiting_senders += actor.waiting;
    if (const auto load = loads.find(actor.id); load != loads.end()) actor.load = load->second;
    rank(stats.fullest, top, actor, &ActorInfo::queued);
    rank(stats.busiest, top, actor, &ActorInfo::load);
  });
}

void measure(const Inspector::Hold& hold, const StatsOptions& options, const std::atomic<bool>& hurry,
             Stats& stats) {
  Instance& instance = hold->instance();
  TimePoint start = hold->started();
  std::vector<Seconds> busy_before(instance.loops().size());
  Loads loads;
  if (options.sample.length().count() != 0) {
    start = now();
    for (const auto& loop : instance.loops()) busy_before[loop->index()] = loop->pulse().stats().busy;
    loads = sample(instance, options.sample.after(start),
                   [&] { return hurry || hold->closing() || this_task::cancelled(); });
  }
  for (const auto& loop : instance.loops()) {
    LoopStats& entry = stats.loops.emplace_back(loop->pulse().stats());
    if (const Seconds span = now() - start; span.count() > 0)
      entry.load = std::clamp((entry.busy - busy_before[loop->index()]) / span, 0.0, 1.0);
  }
  stats.uptime = now() - hold->started();
  stats.offload = instance.pool(PoolKind::cpu).stats();
  stats.blocking = instance.pool(PoolKind::blocking).stats();
  count_actors(instance, loads, options.top, stats);
}

}  // namespace
}  // namespace detail

Stats stats(const StatsOptions& options) {
  Stats result;
  const detail::Inspector::Hold hold;
  detail::aside([&](const std::atomic<bool>& hurry) {
    if (hold) detail::measure(hold, options, hurry, result);
    result.metrics = metrics::collect();
  });
  return result;
}

}  // namespace weft
