// The size is the number of children, and an operation is one child's start, restart or stop.
#include <chrono>
#include <limits>
#include <optional>
#include <stdexcept>
#include <vector>

#include <weft/actor/supervisor.hpp>
#include <weft/event.hpp>
#include <weft/task.hpp>

#include "bench.hpp"

namespace features {
namespace {

using weft::Strategy;
using weft::Supervisor;

struct Fail {
  weft::Event* after = nullptr;
};

struct Child {
  explicit Child(long* starts) { ++*starts; }

  static void handle(Fail fail) {
    if (fail.after != nullptr) fail.after->wait();
    throw std::runtime_error("the database is gone");
  }
};

/// Its supervisor restarts without a pause or a limit.
struct Family {
  Family(int size, Strategy strategy)
      : supervisor({.strategy = strategy,
                    .max_restarts = std::numeric_limits<std::size_t>::max(),
                    .backoff = std::chrono::seconds(0),
                    .on_failure = [](const weft::AnyActor&, const std::exception_ptr&) {}}) {
    for (int i = 0; i < size; ++i) children.push_back(supervisor.spawn<Child>(&starts));
    // A tree handles its requests in order, so by the end of this it has taken in every child.
    const Supervisor empty = supervisor.branch();
    empty.stop();
    empty.join();
  }

  void await_starts(long count) {
    for (const long goal = starts + count; starts < goal;) weft::yield();
  }

  void stop() const {
    supervisor.stop();
    require(supervisor.join().reason == weft::ExitReason::stopped);
  }

  long starts = 0;
  const Supervisor supervisor;
  std::vector<weft::ActorRef<Child>> children;
};

void start(Bench& bench) {
  while (bench.round(bench.size)) {
    std::optional<Family> family;
    bench.timed([&] { family.emplace(bench.size, Strategy::one_for_one); });
    family->stop();
  }
}

void stop(Bench& bench) {
  while (bench.round(bench.size)) {
    const Family family(bench.size, Strategy::one_for_one);
    bench.timed([&] { family.stop(); });
  }
}

/// Each child is under a branch of its own, and all the branches are stopped at once.
void stop_branches(Bench& bench) {
  while (bench.round(bench.size)) {
    Family family(0, Strategy::one_for_one);
    std::vector<Supervisor> branches;
    for (int i = 0; i < bench.size; ++i)
      branches.emplace_back(family.supervisor.branch()).spawn<Child>(&family.starts);
    bench.timed([&] {
      for (const Supervisor& branch : branches) branch.stop();
      for (const Supervisor& branch : branches) branch.join();
    });
    family.stop();
  }
}

/// One child fails at a time.
template <Strategy How>
void restart(Bench& bench) {
  Family family(bench.size, How);
  const long restarts = How == Strategy::one_for_all ? bench.size : 1;
  for (long turn = 0; bench.round(restarts); ++turn) {
    bench.timed([&] {
      family.children[turn % bench.size].send(Fail{});
      family.await_starts(restarts);
    });
  }
  family.stop();
}

/// All the children wait for one thing, and fail together.
template <Strategy How>
void outage(Bench& bench) {
  Family family(bench.size, How);
  while (bench.round(bench.size)) {
    weft::Event event;
    for (const auto& child : family.children) child.send(Fail{&event});
    weft::yield();
    bench.timed([&] {
      event.set();
      family.await_starts(bench.size);
    });
  }
  family.stop();
}

const Cases cases{
    {"supervisor-start", start, 100},
    {"supervisor-stop", stop, 100},
    {"supervisor-stop-branches", stop_branches, 100},
    {"supervisor-restart", restart<Strategy::one_for_one>, 100},
    {"supervisor-restart-all", restart<Strategy::one_for_all>, 100},
    {"supervisor-outage", outage<Strategy::one_for_one>, 100},
    {"supervisor-outage-all", outage<Strategy::one_for_all>, 100},
};

}  // namespace
}  // namespace features
