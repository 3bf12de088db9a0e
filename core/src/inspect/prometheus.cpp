#include <cmath>
#include <utility>

#include <weft/inspect.hpp>

#include "support/numbers.hpp"

namespace weft {

namespace {

using metrics::Family;
using metrics::Labels;
using Kind = Family::Kind;

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  const bool whole = std::abs(value) < 1e18 && value == std::floor(value);
  return whole ? detail::decimal(value, 0) : detail::digits(value);
}

/// The format's only escapes.
void append_escaped(std::string& out, std::string_view text, std::string_view special) {
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) out += '\\';
    out += c == '\n' ? 'n' : c;
  }
}

void append_line(std::string& out, const std::string& name, const Labels& labels, double value) {
  out += name;
  char before = '{';
  for (const metrics::Label& label : labels) {
    ((out += std::exchange(before, ',')) += label.name) += "=\"";
    append_escaped(out, label.value, "\\\n\"");
    out += '"';
  }
  if (!labels.empty()) out += '}';
  out += ' ' + number(value) + '\n';
}

void append_histogram(std::string& out, const Family& family, const metrics::Sample& sample) {
  Labels labels = sample.labels;
  labels.push_back({"le", ""});
  double count = 0;
  for (std::size_t bucket = 0; bucket < sample.buckets.size(); ++bucket) {
    labels.back().value = number(bucket < family.bounds.size() ? family.bounds[bucket] : INFINITY);
    append_line(out, family.name + "_bucket", labels, count += static_cast<double>(sample.buckets[bucket]));
  }
  append_line(out, family.name + "_sum", sample.labels, sample.value);
  append_line(out, family.name + "_count", sample.labels, count);
}

void append(std::string& out, const Family& family) {
  constexpr std::array kinds{" counter\n", " gauge\n", " histogram\n"};
  out += "# HELP " + family.name + ' ';
  append_escaped(out, family.help, "\\\n");
  out += "\n# TYPE " + family.name + kinds.at(static_cast<std::size_t>(family.kind));
  for (const metrics::Sample& sample : family.samples) {
    family.kind == Kind::histogram ? append_histogram(out, family, sample)
                                   : append_line(out, family.name, sample.labels, sample.value);
  }
}

double as_double(Seconds time) { return time.count(); }
double as_double(std::uint64_t count) { return static_cast<double>(count); }

Family family(const std::string& name, const char* help) {
  return {"weft_" + name, help, name.ends_with("_total") ? Kind::counter : Kind::gauge};
}

}  // namespace

std::string to_prometheus(const Stats& stats) {
  std::string out;
  const auto single = [&](const char* name, const char* help, auto value) {
    Family made = family(name, help);
    made.samples = {{{}, as_double(value)}};
    append(out, made);
  };
  const auto by_loop = [&](const char* name, const char* help, auto field) {
    Family made = family(name, help);
    for (const LoopStats& loop : stats.loops)
      made.samples.push_back({{{"loop", std::to_string(made.samples.size())}}, as_double(loop.*field)});
    append(out, made);
  };
  const auto by_pool = [&](const char* name, const char* help, auto field) {
    Family made = family(name, help);
    made.samples.push_back({{{"pool", "offload"}}, as_double(stats.offload.*field)});
    made.samples.push_back({{{"pool", "blocking"}}, as_double(stats.blocking.*field)});
    append(out, made);
  };
  if (!stats.loops.empty()) {
    single("uptime_seconds", "Time since the runtime started.", stats.uptime);
    by_loop("loop_busy_seconds_total", "Time not asleep. Its rate is the load.", &LoopStats::busy);
    by_loop("loop_latest_lag_seconds", "How long it last took to begin a new turn.", &LoopStats::lag);
    by_loop("loop_steals_total", "Times that it took work from another loop.", &LoopStats::steals);
    by_loop("loop_stalls_total", "Turns that lasted longer than the stall limit.", &LoopStats::stalls);
    by_loop("loop_stacks", "Stacks in use or idle.", &LoopStats::stacks);
    by_loop("loop_parked", "Stacks on which code is suspended.", &LoopStats::parked);
    by_loop("loop_ready", "Work in the run queue.", &LoopStats::ready);
    by_pool("pool_threads", "Threads started.", &PoolStats::threads);
    by_pool("pool_awake_threads", "Threads that have a job or are looking for one.", &PoolStats::awake);
    by_pool("pool_queued_jobs", "Jobs that have no thread yet.", &PoolStats::queued);
    by_pool("pool_jobs_total", "Jobs begun.", &PoolStats::jobs);
    single("actors", "Actors that have not ended.", stats.actors);
    single("mailbox_messages", "Messages in all mailboxes.", stats.messages);
    single("mailbox_deepest_messages", "Messages in the fullest mailbox.", stats.deepest_mailbox);
    single("mailbox_waiting_senders", "Senders that wait for room.", stats.waiting_senders);
  }
  for (const Family& registered : stats.metrics) append(out, registered);
  return out;
}

}  // namespace weft
