// What a runtime is doing.
//
// Any thread may call these functions. They look at the caller's runtime or, from a thread that belongs to
// none, at the oldest that is running, and find nothing if there is none. `stats` and `dump` wait while
// another thread does the work, and throw `std::system_error` if that cannot be started. Cancelling the
// caller cuts them short. They answer even if a loop is stuck.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/metrics.hpp>
#include <weft/time.hpp>

namespace weft {

using Seconds = std::chrono::duration<double>;

enum class WorkState : std::uint8_t {
  running,
  ready,      ///< It is in a loop's run queue.
  waiting,    ///< For something outside it.
  scheduled,  ///< A task, timer or callback whose function has yet to be called.
  idle,       ///< An actor with no message.
};

std::string_view to_string(WorkState state) noexcept;

struct ActorInfo {
  std::uintptr_t id = 0;  ///< As `AnyActor::id`.
  std::string name{};
  /// `stats` counts one whose handler is suspended as running. `dump` tells them apart.
  WorkState state = WorkState::idle;
  bool stopping = false;
  std::size_t queued = 0;  ///< As in `ActorStats`, like the next four.
  std::size_t waiting = 0;
  std::size_t stashed = 0;
  std::uint64_t overdrafts = 0;
  std::uint64_t restarts = 0;
  std::size_t capacity = 0;
  std::string waits_for{};  ///< As in `TaskInfo`, like the next.
  std::uintptr_t object = 0;
  double load = 0;  ///< In `Stats::busiest`: the share of one loop that it and its tasks took.
};

struct LoopStats {
  Seconds busy{};   ///< Time not asleep, since the start.
  double load = 0;  ///< The share of `StatsOptions::sample` that it was busy, or else of its life.
  Seconds lag{};    ///< How long it last took to begin a new turn. Zero while it sleeps.
  std::uint64_t steals = 0;
  std::uint64_t stalls = 0;
  std::size_t stacks = 0;  ///< In use or idle.
  std::size_t parked = 0;  ///< Stacks on which code is suspended. Up to 10 ms old, like the next.
  std::size_t ready = 0;   ///< Work in the run queue.
};

struct PoolStats {
  std::size_t threads = 0;
  std::size_t awake = 0;   ///< Threads that have a job or are looking for one.
  std::size_t queued = 0;  ///< Jobs that have no thread yet.
  std::uint64_t jobs = 0;  ///< Begun since the start.
};

struct Stats {
  Seconds uptime{};
  std::vector<LoopStats> loops{};
  PoolStats offload{};
  PoolStats blocking{};
  std::size_t actors = 0;
  std::size_t messages = 0;  ///< In all mailboxes.
  std::size_t deepest_mailbox = 0;
  std::size_t waiting_senders = 0;
  std::vector<ActorInfo> fullest{};  ///< Those with the most messages, most first.
  std::vector<ActorInfo> busiest{};  ///< Empty unless `StatsOptions::sample` is set.
  std::vector<metrics::Family> metrics{};
};

struct StatsOptions {
  std::size_t top = 10;  ///< The most actors in `fullest` and in `busiest`.
  /// Watch for this long first, and note each millisecond what the loops are running.
  Delay sample = std::chrono::seconds(0);
};

/// It stops no loop. Its time grows with the number of actors.
Stats stats(const StatsOptions& options = {});

/// The text that Prometheus scrapes, in version 0.0.4 of its format.
std::string to_prometheus(const Stats& stats);

/// A task, timer, callback or request, or the handler of an actor.
struct TaskInfo {
  std::uintptr_t id = 0;     ///< For a handler, that of its actor.
  std::uintptr_t owner = 0;  ///< The actor or request that it belongs to, if any.
  std::string name{};        ///< "task worker", "timer main.cpp:12", "actor Counter".
  std::size_t loop = 0;
  WorkState state = WorkState::waiting;
  bool cancelled = false;
  std::string waits_for{};    ///< "a lock", "a reply from an actor".
  std::uintptr_t object = 0;  ///< Which one: its address, or the `id` of a task or actor.
  Seconds waited{};           ///< Up to 10 ms too long.
  std::string backtrace{};    ///< A line for each frame, innermost first.
};

struct Dump {
  std::size_t loops = 0;
  /// Loops that did not end their turn. What has yet to start on them is missing from `tasks`.
  std::vector<std::size_t> stuck{};
  std::vector<TaskInfo> tasks{};  ///< By loop: what is running, then the longest wait first.
  std::vector<ActorInfo> actors{};

  /// For people. Whatever a name holds, it stays on its line.
  std::string text() const;
};

struct DumpOptions {
  /// How many parked fibers of each loop get a backtrace. The loop stands still while they are taken.
  std::size_t backtraces = 1000;
};

/// Every task and actor. It stops one loop at a time, between two turns, so it is no single moment's picture.
Dump dump(const DumpOptions& options = {});

/// Calls `function`, and returns what each loop ran meanwhile, as JSON that Perfetto opens. A loop's first
/// 250,000 spans are kept. It waits, shielded, while the text is made. Throws `std::logic_error` if there is
/// no runtime, or in a simulation.
std::string record_trace(ext::FunctionRef<void()> function);

/// The same, into a file, which is written even if `function` throws. Throws `std::system_error`, before the
/// call if the file cannot be made. If `function` has thrown too, that comes out, and this is reported.
void write_trace(const std::string& path, ext::FunctionRef<void()> function);

}  // namespace weft
