// The deadlock detector, which searches a graph of waits for cycles.
//
// Terms. A wait is *known* if it can name the work that must end it, its *parties*: a task, an actor, a job,
// the holder of a lock. A wait is *stuck* if more of its parties are in stuck waits than it can do without.
// Every stuck wait leads to a cycle. A job that is still in a full `TaskQueue` counts as that queue, which
// waits for any one of its running jobs.
//
// Publishing. Nearly all waits are short, so a known wait begins in a list that only its loop touches. One
// that outlasts two ticks of that loop's alarm is *published*: it enters the process's one graph, and the
// loop searches from it. So the last wait of a cycle to be published finds the cycle. The alarm is set only
// while some wait is unpublished, and a thread that is no loop publishes its wait itself.
//
// No stale edges. A published wait cannot return without the graph's lock. So during a search no waiting code
// runs, and all that it did before is visible. The graph stores no edges: a search asks each wait for its
// parties, and a wait that has been served names none. But a cancellation may still be on its way to a loop.
// So before an error is thrown, each loop on the cycle is sent a request, which queues behind any such
// cancellation. The loop then *confirms* that its waits are still parked.
//
// Remedies. The first choice is an *overdraft*, which lets an item into a full queue. Otherwise see
// `Parties::Remedy`. A cycle tends to recur, as when a handler's tasks go on sending to its actor. So for a
// second afterwards, the cycle's loops and pools are *eager*: they publish each wait as soon as the work that
// was queued before it has run.
//
// Rejected. Publishing every wait: two atomic instructions and a shared cache line, for each join. Scanning
// all parked stacks: a cache miss for each idle connection, at every tick. Letting a mailbox on a cycle admit
// everyone: senders that are not on the cycle would use up its ceiling.
#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <weft/ext/known_wait.hpp>

#include "loop/loop_waits.hpp"

namespace weft::detail {

/// A published wait. Under the graph's lock.
struct WaitNode : ext::Link<WaitNode> {
  explicit WaitNode(ext::KnownWait& its_wait) noexcept : wait(its_wait) {}

  ext::KnownWait& wait;
  std::vector<const ext::Work*> works;    ///< The one that waits, and then those that enclose it.
  std::uint32_t serial = 0;               ///< Of its run context. See `Caller`.
  LoopWaits* loop = nullptr;              ///< Null for a thread that is no loop.
  EagerMode* eager_mode = nullptr;        ///< Of its loop or pool, if it has one.
  const std::stop_token* stop = nullptr;  ///< What cancels it, off a loop.
  bool timed = false;

  std::uint64_t published_at = 0;  ///< These are readings of the graph's clock.
  std::uint64_t confirmed_at = 0;

  std::string diagnosis;                 ///< The text of its `Deadlock`. Empty until it must give up.
  const ext::Work* abandoned = nullptr;  ///< Its party on that cycle.
  bool search_after = false;             ///< Its end may leave a cycle that nobody would look for.
  bool logged = false;                   ///< It is on a cycle that has no remedy, and that has been said.

  bool may_log_blocker = false;        ///< It waits for room, and its consumer's wait is not logged yet.
  const ext::Work* blocker = nullptr;  ///< That consumer. Only to be compared.

  std::size_t vertex = 0;  ///< A hint at its place in the present search.
};

/// What a wait says of its parties.
class PartyList final : public ext::Parties {
 public:
  struct Party {
    const ext::Work* work;  ///< Only to be compared.
    std::uint32_t serial;   ///< Zero for any of its run contexts.
    std::string name;       ///< Empty unless asked for, and for the holder of a lock.
  };

  explicit PartyList(const WaitNode& node, bool with_names = false);

  void add(const ext::Work& work) override;
  void add(Caller holder) override;

  std::vector<Party> all;

 private:
  bool with_names_;
};

/// Holds the graph's lock, and logs what has been found once it has left that.
class WaitGraph {
 public:
  using Nodes = std::vector<WaitNode*>;

  /// How long a wait is left unpublished, at least.
  static constexpr std::chrono::milliseconds tick{50};
  /// How long a wait that holds up senders lasts before it is logged, at least.
  static constexpr std::chrono::seconds long_wait{10};

  WaitGraph() noexcept;
  WaitGraph(const WaitGraph&) = delete;
  WaitGraph& operator=(const WaitGraph&) = delete;
  ~WaitGraph();

  /// On the wait's own thread. `eager_mode` may be null.
  WaitNode& publish(ext::KnownWait& wait, LoopWaits* loop, EagerMode* eager_mode);
  void remove(WaitNode& node) noexcept;

  /// Oldest first.
  Nodes nodes() const;
  Nodes waits_of(const PartyList::Party& party) const;

  /// Breaks the cycles that `roots` lead to, or asks loops to confirm them. In search.cpp.
  void search(const Nodes& roots);

  /// Has `loop` confirm its waits, search the whole graph, and log the long waits of blockers.
  void request(LoopWaits& loop) const noexcept;
  /// On `loop`, for a request that was made when the clock said `time`.
  void confirm(const LoopWaits& loop, std::uint64_t time) const noexcept;

  /// Interrupts the wait, which is on the calling loop or on none.
  static void give_up(WaitNode& node, std::string diagnosis, const ext::Work* party) noexcept;

  /// " asks actor b", for the wait of `next` as that of `party`.
  static std::string step(const char* verb, const ext::Work* party, const WaitNode& next);
  void warn(std::string text) { warnings_.push_back(std::move(text)); }

  // long_waits.cpp

  /// Has the consumer's loop log the consumer's wait. False if the consumer is not running, or its wait has
  /// been logged.
  static bool find_blocker(WaitNode& send) noexcept;
  /// On `loop`.
  void log_long_waits(ext::Loop& loop, const std::unordered_set<const ext::Work*>& blocker);

 private:
  friend class PartyList;
  struct State;
  using Parked = std::unordered_map<const ext::Work*, const Waiter*>;

  static PartyList::Party party_of(Caller holder) { return {holder.work_, holder.serial_, {}}; }
  std::string chain_from(const ext::Work& work, const Parked& parked) const;

  State& state_;
  std::vector<std::string> warnings_;
};

}  // namespace weft::detail
