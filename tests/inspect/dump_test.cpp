#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include <weft/weft.hpp>

#include "stuck.hpp"

namespace weft::test {
namespace {

TaskInfo task_called(const Dump& found, const std::string& name) {
  for (const TaskInfo& task : found.tasks) {
    if (task.name.starts_with(name)) return task;
  }
  ADD_FAILURE() << "no " << name << " in\n" << found.text();
  return {};
}

std::uintptr_t address(const auto& object) { return reinterpret_cast<std::uintptr_t>(&object); }

[[gnu::noinline]] void wait_for_the_gate(Event& gate) {
  gate.wait();
  checkpoint();
}

struct Gated {
  explicit Gated(Event* its_gate) : gate(its_gate) {}
  void handle(int) const { wait_for_the_gate(*gate); }
  Event* gate;
};

ActorRef<Gated> spawn_gated(Event& gate, std::string name, std::size_t capacity = 1024) {
  return spawn_actor<Gated>(ActorOptions{.name = std::move(name), .capacity = capacity}, &gate);
}

TEST(Dump, SaysWhatEachTaskWaitsForAndForHowLong) {
  in_order([] {
    Mutex mutex;
    Semaphore semaphore(0);
    const Channel<int> empty(1);
    const Channel<int> full(0);
    const Promise<> promise;
    const std::lock_guard lock(mutex);
    std::vector<Task<>> tasks;
    const auto start = [&](const char* name, auto wait) {
      tasks.push_back(spawn({.name = name}, [wait] { static_cast<void>(wait()); }));
      sleep_for(1s);
    };
    start("locker", [&] { mutex.lock(); });
    start("acquirer", [&] { semaphore.acquire(); });
    start("receiver", [&] { return empty.receive(); });
    start("sender", [&] { return full.send(1); });
    start("reader", [&] { promise.future().get(); });
    start("joiner", [&] { tasks.front().get(); });
    start("sleeper", [] { sleep_for(1h); });
    const Timer timer = set_timeout(1h, [] {});
    tasks.push_back(spawn({.name = "late\nloop 9"}, [] {}));

    const Dump found = dump();
    timer.cancel();
    std::string summary;
    for (const TaskInfo& task : found.tasks) {
      if (task.state == WorkState::waiting)
        summary +=
            task.name + ' ' + std::to_string(std::lround(task.waited.count())) + ' ' + task.waits_for + '\n';
    }
    EXPECT_EQ(summary,
              "task locker 7 a lock\ntask acquirer 6 a permit\ntask receiver 5 an item from a channel\n"
              "task sender 4 room in a channel\ntask reader 3 a future\ntask joiner 2 a future\n"
              "task sleeper 1 the end of a sleep\n");
    EXPECT_EQ(task_called(found, "task locker").object, address(mutex));
    EXPECT_EQ(task_called(found, "the main task").state, WorkState::running);
    EXPECT_EQ(task_called(found, "timer ").state, WorkState::scheduled);
    EXPECT_EQ(task_called(found, "task late").state, WorkState::scheduled);
    EXPECT_PRED2(contains, found.text(), "waiting 2.00 s for a future (task locker 0x");
    EXPECT_PRED2(contains, found.text(), "\n  \"task late\\nloop 9\" 0x");
    while (!tasks.empty()) tasks.pop_back();
  });
}

TEST(Dump, ShowsActorsWithTheirMailboxesAndWhoWaitsForThem) {
  in_order([] {
    Event gate;
    const auto idle = spawn_gated(gate, "idle");
    const auto slow = spawn_gated(gate, "slow", 3);
    const Task<> asker = spawn({.name = "asker"}, [&] { slow.ask(0); });
    sleep_for(1s);
    const Task<> sender = spawn({.name = "sender"}, [&] {
      for (int i = 0; i < 4; ++i) slow.send(i);
    });
    sleep_for(1s);
    const Dump found = dump();
    gate.set();
    ASSERT_EQ(found.actors.size(), 2U);
    const ActorInfo& actor = found.actors[0];
    EXPECT_EQ(actor.id, slow.id());
    EXPECT_EQ(actor.object, address(gate));
    EXPECT_PRED2(has_frame, task_called(found, "actor slow").backtrace, "wait_for_the_gate");
    for (const char* line :
         {"2.00 s for a reply (actor slow 0x", "1.00 s for room in a mailbox (actor slow 0x",
          ": waiting for an event (0x", "mailbox 3/3, waiting senders 1\n", ": idle, mailbox 0/1024\n"}) {
      EXPECT_PRED2(contains, found.text(), line);
    }
  });
}

TEST(Dump, AnswersAnotherThreadWhenTheOnlyLoopIsStuckAndThePoolIsFull) {
  const Stalls stalls;
  Runtime runtime({.loops = 1, .blocking_threads = 1});
  Event gate;
  std::atomic<bool> spinning{false};
  std::atomic<bool> enough{false};
  const Future<> done = runtime.submit([&] {
    const auto actor = spawn_gated(gate, "slow");
    for (int i = 0; i < 3; ++i) actor.send(i);
    const Task<> first = spawn({.name = "first"}, [&] { blocking([&] { enough.wait(false); }); });
    const Task<> second = spawn([&] { blocking([] {}); });
    eventually([] { return stats().blocking.jobs == 1; });
    spawn({.name = "hog"}, [&] {
      spinning = true;
      spin_until_set(enough);
    }).get();
  });
  eventually([&] { return spinning.load(); });
  const Dump found = dump();
  const Stats figures = stats();
  gate.set();
  enough = true;
  enough.notify_all();
  done.get();

  EXPECT_EQ(found.stuck, std::vector<std::size_t>{0});
  EXPECT_EQ(task_called(found, "task hog").state, WorkState::running);
  EXPECT_PRED2(has_frame, task_called(found, "task hog").backtrace, "spin_until_set");
  EXPECT_PRED2(has_frame, task_called(found, "actor slow").backtrace, "wait_for_the_gate");
  EXPECT_EQ(task_called(found, "task first").waits_for, "a blocking job");
  EXPECT_GE(task_called(found, "task first").waited, 100ms);
  EXPECT_EQ(found.actors.at(0).queued, 2U);
  EXPECT_EQ(figures.blocking.queued, 1U);
  EXPECT_EQ(figures.blocking.awake, 1U);
}

TEST(Dump, TheLongestWaitsGetTheBacktracesAndEqualOnesAreWrittenOnce) {
  run({.loops = 1}, [] {
    Event gate;
    std::vector<Task<>> tasks(100);
    for (Task<>& task : tasks) task = spawn([&] { wait_for_the_gate(gate); });
    sleep_for(1ms);
    const Dump found = dump({.backtraces = 10});
    ASSERT_EQ(found.tasks.size(), 101U);
    EXPECT_EQ(std::ranges::count(found.tasks, "", &TaskInfo::backtrace), 91);
    EXPECT_PRED2(has_frame, found.tasks[9].backtrace, "wait_for_the_gate");
    EXPECT_PRED2(contains, found.text(), "\n      as 0x");
    EXPECT_EQ(stats().loops[0].parked, 101U);
  });
}

TEST(Dump, LookingDisturbsNothingWhileWorkAndRuntimesComeAndGo) {
  const Stalls stalls;
  struct Doubler {
    int handle(int number) {
      yield();
      return 2 * number;
    }
  };
  std::atomic<int> looks{0};
  const std::jthread onlooker([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) looks += dump().loops + stats().loops.size() == 4 ? 1 : 0;
  });
  const auto churn = [&](int until) {
    for (int round = 0; looks < until; ++round) {
      std::vector<ActorRef<Doubler>> actors(100);
      for (auto& actor : actors) actor = spawn_actor<Doubler>();
      std::vector<Task<int>> asks;
      asks.reserve(10);
      for (int i = 0; i < 10; ++i) asks.push_back(spawn_anywhere([&, i] { return actors[i].ask(round); }));
      for (Task<int>& ask : asks) EXPECT_EQ(ask.get(), 2 * round);
    }
  };
  for (int i = 0; i < 5; ++i) run({.loops = 2}, [&] { churn(looks + 4); });
}

TEST(Dump, WithNoRuntimeThereIsNothing) {
  EXPECT_EQ(dump().text(), "no runtime is running\n");
  EXPECT_TRUE(stats().loops.empty());
  EXPECT_THROW(record_trace([] {}), std::logic_error);
}

TEST(Stats, RanksTheFullestMailboxesAndCountsOverdraftsAndDeadLetters) {
  struct Echoing {
    void handle(int more) {
      for (int i = 0; i < more; ++i) self(this).send(0);
    }
  };
  const auto total = [](const char* name) { return metrics::Counter(name, "").value(); };
  in_order([&] {
    Event gate;
    std::vector<ActorRef<Gated>> actors;
    for (int depth = 0; depth < 200; ++depth) {
      actors.push_back(spawn_gated(gate, std::to_string(depth)));
      for (int i = 0; i <= depth; ++i) actors.back().send(i);
    }
    sleep_for(1s);
    const Stats found = stats({.top = 2});
    EXPECT_EQ(found.actors, 200U);
    EXPECT_EQ(found.messages, 199U * 200 / 2);
    EXPECT_EQ(found.deepest_mailbox, 199U);
    ASSERT_EQ(found.fullest.size(), 2U);
    EXPECT_EQ(found.fullest[0].name + ' ' + found.fullest[1].name, "199 198");

    const std::uint64_t dead = total("weft_dead_letters_total");
    const std::uint64_t overdrafts = total("weft_mailbox_overdrafts_total");
    actors[5].kill();
    actors[5].join();
    spawn_actor<Echoing>(ActorOptions{.capacity = 1}).ask(4);
    EXPECT_EQ(total("weft_dead_letters_total") - dead, 5U);
    EXPECT_EQ(total("weft_mailbox_overdrafts_total") - overdrafts, 3U);
    for (const auto& actor : actors) actor.kill();
    for (const auto& actor : actors) actor.join();
  });
}

TEST(Stats, ASampleFindsTheBusyActorAndItsLoop) {
  const Stalls stalls;
  struct Hog {
    void handle(std::atomic<bool>* enough) { spin_until_set(*enough); }
  };
  run({.loops = 3}, [] {
    std::atomic<bool> enough{false};
    const auto hog = spawn_actor<Hog>(ActorOptions{.name = "hog", .loop = 1});
    const Task<> asker = spawn([&] { shield([&] { hog.ask(&enough); }); });
    Stats found;
    eventually([&] {
      found = stats({.sample = 20ms});
      return found.busiest.size() == 1 && found.busiest[0].load == 1 && found.loops[1].load > 0.5 &&
             found.loops[2].load == 0;
    });
    enough = true;
    EXPECT_EQ(found.busiest.at(0).name, "hog");
    EXPECT_THROW(with_timeout(1ms, [] { stats({.sample = 1h}); }), TimedOut);
    EXPECT_THROW(with_timeout(20ms, [] { blocking([] { stats({.sample = 1h}); }); }), TimedOut);
  });
}

TEST(Stats, CountsSteals) {
  const Stalls stalls;
  run({.loops = 2}, [] {
    std::atomic<bool> stolen{false};
    const Task<> loot = spawn_anywhere([&] { stolen = true; });
    spin_until_set(stolen);
    EXPECT_EQ(stats().loops[1].steals, 1U);
  });
}

TEST(Stats, PrometheusTextKeepsTextAsText) {
  using Kind = metrics::Family::Kind;
  metrics::Gauge("odd", "Help.", {{"v", "\xff"}}).set(1);
  EXPECT_PRED2(contains, to_prometheus(stats()), "\nodd{v=\"\xef\xbf\xbd\"} 1\n");
  const Stats made{
      .metrics = {{"level", "a\\b\n\"c\"", Kind::gauge, {}, {{{{"a", "x\"} 1\n\\"}}, -INFINITY}}},
                  {"size", "Sizes.", Kind::histogram, {0.5, 1e6}, {{{{"k", "v"}}, 2.25, {1, 0, 2}}}}}};
  EXPECT_EQ(to_prometheus(made), R"(# HELP level a\\b\n"c"
# TYPE level gauge
level{a="x\"} 1\n\\"} -Inf
# HELP size Sizes.
# TYPE size histogram
size_bucket{k="v",le="0.5"} 1
size_bucket{k="v",le="1000000"} 1
size_bucket{k="v",le="+Inf"} 3
size_sum{k="v"} 2.25
size_count{k="v"} 3
)");
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

TEST(Trace, HasASpanForEachRunOfWorkOnItsLoop) {
  run({.loops = 2}, [] {
    spawn_on(1, {.name = "before"}, [] {}).get();
    const std::string json = record_trace([] {
      spawn_on(1, {.name = "a \"quoted\" name"}, [] {
        yield();
        yield();
      }).get();
    });
    EXPECT_EQ(occurrences(json, R"("tid":2,"ph":"X","name":"task a \"quoted\" name")"), 3U) << json;
    EXPECT_GE(occurrences(json, R"("tid":1,"ph":"X","name":"the main task")"), 1U);
    EXPECT_EQ(occurrences(json, "before"), 0U);
  });
}

TEST(Trace, TheFileIsWrittenEvenIfTheFunctionThrows) {
  const std::string path = ::testing::TempDir() + "weft-trace-" + std::to_string(getpid());
  run([&] {
    EXPECT_EQ(thrown_by([&] { write_trace(path, [] { fail_with("no good"); }); }), "no good");
    EXPECT_PRED2(contains, thrown_by([&] { write_trace(path + "/x", [] { ADD_FAILURE(); }); }), path + "/x");
    EXPECT_PRED2(contains, thrown_by([&] { write_trace("/dev/full", [] {}); }), "No space left");
    const Reports reports;
    EXPECT_EQ(thrown_by([&] { write_trace("/dev/full", [] { fail_with("first"); }); }), "first");
    EXPECT_PRED2(contains, reports.lines().at(0), "No space left");
  });
  EXPECT_THROW(write_trace(path, [] {}), std::logic_error);
  EXPECT_TRUE((std::stringstream() << std::ifstream(path).rdbuf()).str().ends_with("]}\n"));
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace weft::test
