// What a supervised child is restarted for.
#include "actors/actors.hpp"

namespace weft::test {
namespace {

struct Tally {
  int total = 0;
  static void handle(const Do& work) { work(); }
  int handle(int number) {
    total += number;
    if (number < 0) fail_with("negative");
    return total;
  }
};

SupervisorOptions noting(Lines& failures, Strategy strategy = Strategy::one_for_one) {
  return {.strategy = strategy,
          .on_failure = [&](const AnyActor& /*child*/, const std::exception_ptr& error) {
            failures.push_back(describe(error));
          }};
}

TEST(RestartType, APermanentChildComesBackUntilItsSupervisorEndsIt) {
  for_seeds({.seeds = 20}, [] {
    Lines failures;
    const Supervisor supervisor(noting(failures));
    const auto child = supervisor.spawn<Tally>({.restart = Restart::permanent});
    child.ask(5);
    child.ask(Do([&] {
      child.stop();
      sleep_for(1ms);
    }));
    EXPECT_EQ(child.ask(1), 1);
    child.send(Do(wait_for_ever));
    settle();
    child.kill();
    EXPECT_EQ(child.ask(2), 2);
    EXPECT_EQ(failures, (Lines{"it was stopped, and is permanent", "it was killed, and is permanent"}));
    supervisor.stop();
    EXPECT_EQ(child.join().reason, ExitReason::stopped);
  });
  ActorRef<Tally> left;
  run({.loops = 1}, [&] { left = Supervisor().spawn<Tally>({.restart = Restart::permanent}); });
  EXPECT_EQ(left.join().reason, ExitReason::stopped);
}

TEST(RestartType, ATemporaryChildEndsAloneOrWithItsSiblingsRestart) {
  for_seeds({.seeds = 20}, [] {
    Lines failures;
    const Supervisor supervisor(noting(failures, Strategy::one_for_all));
    const auto usual = supervisor.spawn<Tally>();
    const auto failing = supervisor.spawn<Tally>({.restart = Restart::temporary});
    const auto bystander = supervisor.spawn<Tally>({.restart = Restart::temporary});
    usual.ask(5);
    failing.send(-1);
    EXPECT_EQ(failing.join().reason, ExitReason::failed);
    EXPECT_EQ(usual.ask(0), 5);
    usual.send(-1);
    EXPECT_EQ(bystander.join().reason, ExitReason::killed);
    EXPECT_EQ(usual.ask(0), 0);
    EXPECT_EQ(failures, (Lines{"negative", "negative"}));
  });
}

TEST(RestartType, AFailedAskRestartsOnlyAChildThatSaysSo) {
  for_seeds({.seeds = 20}, [] {
    Lines failures;
    const Supervisor supervisor(noting(failures));
    for (const bool restarts : {false, true}) {
      const auto child = supervisor.spawn<Tally>({.restart_after_failed_ask = restarts});
      dawdle();
      EXPECT_EQ(thrown_by([&] { child.ask(-3); }), "negative");
      EXPECT_EQ(child.ask(0), restarts ? 0 : -3);
    }
    EXPECT_EQ(failures, Lines{"negative"});
  });
}

}  // namespace
}  // namespace weft::test
