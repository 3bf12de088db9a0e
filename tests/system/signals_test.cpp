#include <weft/io/signals.hpp>

#include <unistd.h>

#include <thread>

#include <weft/event.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

auto disposition_of(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_handler;
}

TEST(Signals, ComeFromAThreadThatExistedBefore) {
  Event subscribed;
  std::thread older([&] {
    subscribed.wait();
    raise(SIGTERM);
  });
  run([&] {
    const Signals signals{SIGTERM, SIGINT};
    set_timeout(2ms, [&] { subscribed.set(); });
    EXPECT_EQ(signals.wait(), SIGTERM);
    kill(getpid(), SIGINT);
    EXPECT_EQ(signals.wait(), SIGINT);
  });
  older.join();
}

TEST(Signals, AreKeptBetweenWaitsAndAcrossCancellation) {
  run([] {
    const Signals signals{SIGUSR1, SIGUSR2};
    auto cancelled = spawn([&] { return signals.wait(); });
    yield();
    for (const int number : {SIGUSR1, SIGUSR1, SIGUSR1, SIGUSR2}) raise(number);
    cancelled.cancel();
    cancelled.wait();
    // If it had not parked yet, the signal that was ready has won.
    EXPECT_EQ(cancelled.state() == FutureState::cancelled ? signals.wait() : cancelled.get(), SIGUSR1);
    for (const int number : {SIGUSR2, SIGUSR1, SIGUSR1}) EXPECT_EQ(signals.wait(), number);
    EXPECT_EQ(signals.try_wait(), std::nullopt);
  });
}

TEST(Signals, ReachEverySubscriberAndRestoreTheDispositionAfterTheLast) {
  const auto former = signal(SIGHUP, SIG_IGN);
  std::optional<Signals> first({SIGHUP, SIGUSR1});
  {
    const Signals second{SIGHUP};
    raise(SIGHUP);
    EXPECT_EQ(first->wait(), SIGHUP);
    first.reset();
    EXPECT_EQ(disposition_of(SIGUSR1), SIG_DFL);
    raise(SIGHUP);
    EXPECT_EQ(second.wait(), SIGHUP);
    EXPECT_EQ(second.wait(), SIGHUP);
  }
  EXPECT_EQ(signal(SIGHUP, former), SIG_IGN);
}

TEST(Signals, DoNotKeepTheRuntimeAlive) {
  const auto former = signal(SIGHUP, SIG_DFL);  // Under nohup it is ignored.
  run([] {
    spawn([] { Signals{SIGHUP}.wait(); }).detach();
    yield();
    EXPECT_NE(disposition_of(SIGHUP), SIG_DFL);
  });
  EXPECT_EQ(signal(SIGHUP, former), SIG_DFL);
}

TEST(Signals, RefuseWhatCannotBeWaitedFor) {
  for (const int number : {SIGKILL, SIGSEGV, 0, -1, 999}) {
    EXPECT_EQ(thrown_by([&] { Signals({SIGUSR1, number}).try_wait(); }),
              "signal " + std::to_string(number) + " cannot be waited for");
  }
  EXPECT_EQ(disposition_of(SIGUSR1), SIG_DFL);
}

TEST(Signals, CancelAFunctionOnce) {
  run([] {
    EXPECT_EQ(cancel_on_signal({SIGINT}, [] {}), std::nullopt);
    EXPECT_EQ(cancel_on_signal({SIGINT}, [] { raise(SIGINT); }), SIGINT);
    const auto work = [] {
      const auto cleanup = defer([] { EXPECT_EQ(disposition_of(SIGTERM), SIG_DFL); });
      raise(SIGTERM);
      wait_for_ever();
    };
    EXPECT_EQ(cancel_on_signal({SIGINT, SIGTERM}, work), SIGTERM);
    EXPECT_THROW(with_timeout(1ms, [] { cancel_on_signal({SIGINT}, wait_for_ever); }), TimedOut);
  });
}

}  // namespace
}  // namespace weft::test
