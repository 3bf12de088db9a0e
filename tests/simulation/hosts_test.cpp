#include <set>
#include <string>

#include <weft/ext/simulation.hpp>
#include <weft/log.hpp>
#include <weft/offload.hpp>
#include <weft/retry.hpp>
#include <weft/timer.hpp>

#include "explore.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

using testing::Host;

std::string here() { return ext::simulation()->host().name; }

TEST(Hosts, CodeKnowsItsHostOnEveryLoopAndInJobs) {
  explore(20, [] {
    EXPECT_EQ(here(), "main");
    Host a("a");
    Host b("b");
    EXPECT_EQ(a.run(here), "a");
    EXPECT_EQ(b.run([] { return spawn_on(1, [] { return blocking(here) + offload(here); }).take(); }), "bb");
    EXPECT_EQ(a.run([&] { return b.run(here) + here(); }), "ba");
    EXPECT_EQ(thrown_by([&] { a.run([] { fail_with("its own"); }); }), "its own");
  });
}

TEST(Hosts, ACrashEndsAllWorkAtOnceAndARestartRunsTheProgramAgain) {
  explore(50, [] {
    std::atomic<int> alive = 0;
    int starts = 0;
    int ticks = 0;
    const Stopwatch watch;
    Host host("server", [&] {
      ++starts;
      set_interval(1s, [&ticks, token = Token(alive)] { ++ticks; });
      spawn_on(1, [token = Token(alive)] { blocking(wait_for_ever); }).detach();
    });
    EXPECT_EQ(alive, 2);
    sleep_for(2500ms);
    host.crash();
    EXPECT_EQ(watch.ms(), 2'500);
    EXPECT_EQ(alive, 0);
    EXPECT_FALSE(host.up());
    EXPECT_THROW(host.run([] {}), testing::HostDown);
    sleep_for(1min);
    EXPECT_EQ(ticks, 2);
    host.restart();
    host.restart();
    EXPECT_EQ(starts, 3);
    EXPECT_EQ(alive, 2);
  });
}

struct Wire : ext::SimulatedState {
  explicit Wire(const ext::SimulatedHost& /*host*/) {}
  void on_crash(const ext::SimulatedHost& /*host*/) noexcept override { ++cuts; }
  int cuts = 0;
};

TEST(Hosts, AHostIsCutOffBeforeItUnwindsAndItsCleanupIsNotHeard) {
  explore(20, [] {
    ext::Simulation& simulation = *ext::simulation();
    int cleanups = 0;
    {
      Host other("other");
      const Wire& others = simulation.state<Wire>(other.machine());
      Host host("server", [&] {
        const Wire& wire = simulation.state<Wire>(simulation.host());
        const auto cleanup = defer([&, cuts = wire.cuts] {
          EXPECT_GT(wire.cuts, cuts);
          sleep_for(5s);
          EXPECT_TRUE(simulation.crashed());
          ++cleanups;
          log(LogLevel::error, "unheard");
          fail_with("unheard");
        });
        wait_for_ever();
      });
      host.restart();
      EXPECT_FALSE(host.run([&] { return simulation.crashed(); }));
      EXPECT_EQ(cleanups, 0);
      EXPECT_EQ(others.cuts, 0);
    }
    EXPECT_EQ(cleanups, 2);
    EXPECT_FALSE(contains(testing::event_log(), "unheard"));
  });
}

TEST(Hosts, ExploreCallsThatRaceWithCrashes) {
  std::multiset<bool> outcomes;
  explore(200, [&] {
    Host host("server", dawdle);
    const auto restart = [&] {
      dawdle();
      host.restart();
    };
    const Task first = spawn_on(some_loop(), restart);
    const Task second = spawn_on(some_loop(), restart);
    dawdle();
    try {
      host.run(dawdle);
      outcomes.insert(true);
    } catch (const testing::HostDown&) {
      outcomes.insert(false);
    }
    first.get();
    second.get();
    EXPECT_TRUE(host.up());
  });
  EXPECT_TRUE(outcomes.size() == 1 || (outcomes.contains(true) && outcomes.contains(false)));
}

TEST(Hosts, EventsRunInOrderAtTheirTime) {
  in_order([] {
    ext::Simulation& simulation = *ext::simulation();
    const Stopwatch watch;
    std::string seen;
    for (const char name : {'b', 'c'}) simulation.schedule(now() + 2s, [&, name] { seen += name; });
    simulation.schedule(now() + 1s, [&] { seen += std::to_string(watch.ms()); });
    simulation.cancel(simulation.schedule(now() + 1s, [&] { seen += "cancelled"; }));
    simulation.schedule(now() + 1h, [] { ADD_FAILURE(); });
    sleep_for(3s);
    EXPECT_EQ(seen, "1000bc");
  });
}

TEST(Hosts, AFailureShowsItsSeedAndWhatLedToIt) {
  const auto fails = [] {
    Host host("server", [] {
      sleep_for(1s);
      for (int i = 0; i < 3; ++i) testing::record("two\nlines");
      log(LogLevel::debug, "paid", {{"order", "7"}});
      sleep_for(1s);
      fail_with("broken");
    });
    sleep_for(1500ms);
    host.restart();
    const auto cleanup = defer([] { testing::record("unwinding"); });
    wait_for_ever();
  };
  const std::string expected = R"(seed 0 failed: broken
events:
    0.000000  server  starts
    1.000000  server  "two\nlines" (3 times)
    1.000000  server  debug: paid order=7
    1.500000  server  crashes
    1.500000  server  restarts
    2.500000  server  "two\nlines" (3 times)
    2.500000  server  debug: paid order=7)";
  EXPECT_EQ(thrown_by([&] { testing::explore({}, fails); }), expected);
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(thrown_by([&] { testing::simulate({}, fails); }), "broken");
  EXPECT_PRED2(contains, ::testing::internal::GetCapturedStderr(), expected);
}

TEST(Hosts, AHangNamesTheHostAndTheLogIsBounded) {
  const std::string report = thrown_by([] {
    testing::simulate({.seed = 3}, [] {
      Host host("server");
      for (int i = 0; i < 1'000; ++i) testing::record(std::to_string(i) + std::string(1'000, '.'));
      host.run([] { spawn({.name = "stuck"}, wait_for_ever).get(); });
    });
  });
  EXPECT_PRED2(contains, report, "seed 3 hung: everything is waiting");
  EXPECT_PRED2(contains, report, "parked on loop 0 of server: task stuck");
  EXPECT_PRED2(contains, report, "(961 earlier events");
  EXPECT_PRED2(contains, report, "main  999...");
  EXPECT_LT(report.size(), 10'000U);
}

TEST(Hosts, TheClockSeedsAndJitterReplay) {
  const auto trace = [](std::uint64_t seed) {
    return testing::simulate({.seed = seed}, [] {
      Host host("server");
      int attempts = 0;
      host.run([&] {
        retry({}, [&] {
          testing::record(std::to_string(ext::random_seed()) + ' ' + to_logfmt({LogLevel::info, "", {}, {}}));
          if (++attempts < 3) throw TimedOut();
        });
      });
      return testing::event_log();
    });
  };
  EXPECT_PRED2(contains, trace(1), "time=2030-01-01T00:00:00.000Z");
  EXPECT_EQ(trace(1), trace(1));
  EXPECT_NE(trace(1), trace(2));
}

TEST(Hosts, MisuseIsNamed) {
  EXPECT_EQ(thrown_by([] { const Host host("a"); }), "testing::Host needs a simulation");
  in_order([] {
    EXPECT_EQ(thrown_by([] { const Host host("main"); }), "there is a host named main already");
    EXPECT_EQ(thrown_by([] { const Host host(""); }), "a host needs a name");
    const Host a("a");
    EXPECT_EQ(thrown_by([] { const Host host("a"); }), "there is a host named a already");
  });
}

}  // namespace
}  // namespace weft::test
