#include "actors.hpp"

namespace weft::test {
namespace {

const auto quietly = [](const AnyActor& /*child*/, const std::exception_ptr& /*error*/) {};

/// Logs "+name" when it is made and "-name" when it is destroyed.
struct Member : Doer {
  Member(std::string* its_log, char its_name) : log(its_log), name(its_name) {
    dawdle();
    *log += {'+', name};
  }
  Member(const Member&) = delete;
  ~Member() {
    dawdle();
    *log += {'-', name};
  }
  std::string* log;
  char name;
};

TEST(Supervisor, RestartsWhomItsStrategySaysInOrder) {
  for (const auto& expected : {std::pair{Strategy::one_for_one, "-b+b"},
                               {Strategy::one_for_all, "-b-c-a+a+b+c"},
                               {Strategy::rest_for_one, "-b-c+b+c"}}) {
    for_seeds({.seeds = 30}, [&] {
      std::string log;
      const Supervisor supervisor({.strategy = expected.first, .on_failure = quietly});
      supervisor.spawn<Member>(&log, 'a');
      const auto b = supervisor.spawn<Member>(&log, 'b');
      supervisor.spawn<Member>(&log, 'c').send(Do([] { sleep_for(100ms); }));
      log.clear();
      b.send(-1);
      sleep_for(1s);
      EXPECT_EQ(log, expected.second);
      log.clear();
      supervisor.stop();
      EXPECT_EQ(supervisor.join().reason, ExitReason::stopped);
      EXPECT_EQ(log, "-c-b-a");
      EXPECT_THROW(supervisor.spawn<Doer>(), ActorStopped);
    });
  }
}

TEST(Supervisor, ChildrenThatFailTogetherAllComeUpInOrder) {
  for (const Strategy strategy : {Strategy::one_for_all, Strategy::rest_for_one}) {
    for_seeds({.seeds = 100}, [&] {
      std::string log;
      const Supervisor supervisor({.strategy = strategy, .max_restarts = 10, .on_failure = quietly});
      std::vector<ActorRef<Member>> members;
      for (const char name : {'a', 'b', 'c', 'd', 'e'})
        members.push_back(supervisor.spawn<Member>(&log, name));
      log.clear();
      for (const int failing : {3, 0, 4, 1}) members[failing].send(-1);
      sleep_for(1s);
      EXPECT_EQ(std::ranges::count(log, '+'), std::ranges::count(log, '-')) << log;
      // A child that went down before it saw its message fails later, so only the last starts are in order.
      const std::array starts{log.rfind("+a"), log.rfind("+b"), log.rfind("+c"), log.rfind("+d"),
                              log.rfind("+e")};
      EXPECT_TRUE(std::ranges::is_sorted(starts) && starts.back() != std::string::npos) << log;
      supervisor.stop();
      supervisor.join();
    });
  }
}

TEST(Supervisor, KeepsTheReferenceAndTheMessagesAndReportsEachFailure) {
  const Reports reports;
  for_seeds({.seeds = 20}, [] {
    Numbers seen;
    const auto actor = Supervisor().spawn<Doer>({.name = "a", .capacity = 1 + testing::random(8)}, &seen);
    for (const int number : {0, -1, 1, 2, -1, 3}) actor.send(number);
    actor.stop();
    EXPECT_EQ(actor.join().reason, ExitReason::stopped);
    EXPECT_EQ(seen, up_to(4));
    EXPECT_EQ(actor.stats().restarts, 2);
  });
  EXPECT_EQ(reports.lines(), Lines(40, "actor a: negative"));
}

TEST(Supervisor, BacksOffAndForgetsOldFailures) {
  in_order([] {
    const Supervisor supervisor(
        {.max_restarts = 5, .within = 10s, .backoff = 100ms, .max_backoff = 500ms, .on_failure = quietly});
    const auto actor = supervisor.spawn<Doer>();
    const auto pause = [&] {
      const Stopwatch watch;
      actor.send(-1);
      actor.ask(0);
      return static_cast<int>(watch.ms());
    };
    EXPECT_EQ((Numbers{pause(), pause(), pause(), pause(), pause()}), (Numbers{100, 200, 400, 500, 500}));
    sleep_for(11s);
    EXPECT_EQ(pause(), 100);
  });
}

TEST(Supervisor, BacksOffForEachChildAndCountsAllTowardsItsLimit) {
  const Reports reports;
  in_order([] {
    const Supervisor supervisor({.max_restarts = 10, .on_failure = quietly});
    for (int count = 0; count < 10; ++count) {
      const auto actor = supervisor.spawn<Doer>();
      const Stopwatch watch;
      actor.send(-1);
      actor.ask(0);
      EXPECT_EQ(watch.ms(), 10);
    }
    supervisor.spawn<Doer>().send(-1);
    EXPECT_EQ(supervisor.join().reason, ExitReason::failed);
  });
  EXPECT_EQ(reports.lines().size(), 1);
}

TEST(Supervisor, GivesUpOnAChildThatAlwaysFailsHoweverLongThePauses) {
  struct Doomed {
    void on_start() const { ++*starts, fail_with("doomed"); }
    int* starts;
  };
  const Reports reports;
  for (const auto backoff : {10ms, 1'000ms, 60'000ms}) {
    for (const Strategy strategy : {Strategy::one_for_one, Strategy::one_for_all}) {
      for (const bool nested : {false, true}) {
        in_order([&] {
          const SupervisorOptions options{
              .strategy = strategy, .backoff = backoff, .max_backoff = 1h, .on_failure = quietly};
          const Supervisor top(options);
          int starts = 0;
          (nested ? top.branch(options) : top).spawn<Doomed>(&starts);
          EXPECT_EQ(with_timeout(24h, [&] { return top.join(); }).reason, ExitReason::failed);
          EXPECT_EQ(starts, nested ? 16 : 4);
        });
      }
    }
  }
}

TEST(Supervisor, EscalatesAndAtTheTopGivesUp) {
  const Reports reports;
  for_seeds({.seeds = 30}, [] {
    std::string log;
    const Supervisor top({.name = "top", .max_restarts = 1});
    const auto a = top.spawn<Member>(&log, 'a');
    const Supervisor branch = top.branch({.max_restarts = 1, .on_failure = quietly});
    const auto b = branch.spawn<Member>(&log, 'b');
    const auto c = branch.spawn<Member>({.name = "c"}, &log, 'c');
    const auto after_failure = [&] {
      log.clear();
      c.send(-1);
      sleep_for(100ms);
      return log;
    };
    EXPECT_EQ(after_failure(), "-c+c");
    EXPECT_EQ(after_failure(), "-c-b+b+c");
    EXPECT_EQ(after_failure(), "-c+c");
    after_failure();
    EXPECT_THROW(std::rethrow_exception(branch.join().error), TooManyRestarts);
    EXPECT_EQ(top.join().reason, ExitReason::failed);
    EXPECT_EQ(a.join().reason, ExitReason::killed);
    EXPECT_EQ(b.join().reason, ExitReason::killed);
    EXPECT_EQ(c.join().reason, ExitReason::failed);
  });
  EXPECT_EQ(
      reports.lines(),
      Lines(30, "actor c: supervisor top has passed its max_restarts of 1; the last failure: negative"));
}

struct Fragile : Doer {
  explicit Fragile(int* lives) : life(++*lives) {
    if (life == 2) fail_with("constructor");
    self(this).send_every(1s, life);
  }
  void on_start() const {
    if (life == 3) fail_with("on_start");
  }
  int handle(int number) { return number < 0 ? Doer::handle(number) : total += number; }
  int life;
  int total = 0;
};

TEST(Supervisor, CountsAFailedStartAndEndsTheTimersOfEachLife) {
  for_seeds({.seeds = 30}, [] {
    int lives = 0;
    Lines failures;
    const Supervisor supervisor(
        {.strategy = Strategy::one_for_all,
         .on_failure = [&](auto&, const auto& error) { failures.push_back(describe(error)); }});
    const auto actor = supervisor.spawn<Fragile>(&lives);
    const auto sibling = supervisor.spawn<Doer>();
    actor.send(-1);
    sleep_for(1500ms);
    EXPECT_EQ(failures, (Lines{"negative", "constructor", "on_start"}));
    EXPECT_EQ(actor.ask(0), 4);
    EXPECT_EQ(sibling.ask(1), 1);
    supervisor.kill();
    EXPECT_EQ(supervisor.join().reason, ExitReason::killed);
  });
}

TEST(Supervisor, CancelsASiblingThatWaitsForTheFailedChild) {
  for_seeds({.seeds = 50}, [] {
    const Supervisor supervisor({.strategy = Strategy::one_for_all, .on_failure = quietly});
    const auto a = supervisor.spawn<Doer>();
    const auto b = supervisor.spawn<Doer>();
    EXPECT_THROW(b.ask(Do([&] {
      a.send(-1);
      a.ask(1);
    })),
                 ActorStopped);
    EXPECT_EQ(b.ask(2), 2);
  });
}

TEST(Supervisor, IsNotHeldUpForEverByASiblingThatNeedsTheFailedChild) {
  struct Client : Doer {
    explicit Client(ActorRef<Doer> its_server) : server(std::move(its_server)) { server.ask(1); }
    void on_stop() const { server.ask(2); }
    ActorRef<Doer> server;
  };
  const Reports reports;
  for_seeds({.seeds = 20}, [] {
    const Stopwatch watch;
    const Supervisor supervisor({.strategy = Strategy::rest_for_one, .on_failure = quietly});
    const auto server = supervisor.spawn<Doer>();
    server.send(Do([] {
      settle();
      fail_with("at start-up");
    }));
    const auto client = supervisor.spawn<Client>({.name = "client"}, server);
    EXPECT_EQ(watch.ms(), 11);
    settle();
    server.send(-1);
    sleep_for(6s);
    EXPECT_EQ(client.ask(3), 3);
    EXPECT_EQ(client.stats().restarts, 1);
  });
  EXPECT_EQ(
      reports.lines(),
      Lines(20, "actor client: it did not stop within its supervisor's patience, so the restart goes on"));
}

TEST(Supervisor, StopsOneBranchAndDoesNotWaitOutTheBackoffOfAChildThatIsGone) {
  in_order([] {
    const Stopwatch watch;
    const Supervisor top;
    const auto a = top.spawn<Doer>();
    const Supervisor branch = top.branch({.backoff = 9s, .on_failure = quietly});
    branch.spawn<Doer>().send(-1);
    settle();
    branch.stop();
    branch.join();
    EXPECT_EQ(watch.ms(), 1);
    EXPECT_EQ(a.ask(1), 1);
  });
}

TEST(Supervisor, LetsGoOfItsChildrenWithItsLastHandle) {
  in_order([] {
    std::string log;
    {
      const Supervisor supervisor;
      supervisor.spawn<Member>(&log, 'a');
      sleep_for(1s);
      EXPECT_EQ(log, "+a");
    }
    sleep_for(1s);
    EXPECT_EQ(log, "+a-a");
  });
}

}  // namespace
}  // namespace weft::test
