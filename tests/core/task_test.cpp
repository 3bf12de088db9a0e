// Tasks and futures.
#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(Task, StartsLaterInOrderAndAlternatesAtYields) {
  in_order([] {
    std::string log;
    const auto speaker = [&](char letter) {
      return spawn([&log, letter] {
        log += letter;
        yield();
        log += letter;
      });
    };
    const Task a = speaker('a');
    const Task b = speaker('b');
    log += '.';
    b.get();
    EXPECT_EQ(log, ".abab");
  });
}

TEST(Task, GivesAValueAnExceptionOrItsCancellation) {
  in_order([] {
    EXPECT_EQ(*value_after(1ms, std::make_unique<int>(7)).get(), 7);
    const Task failed = failure_after(1ms, "oops");
    EXPECT_EQ(thrown_by([&] { failed.get(); }), "oops");
    EXPECT_EQ(failed.state(), FutureState::finished);
    EXPECT_FALSE(failed.cancel());

    const Task parked = spawn(wait_for_ever);
    yield();
    EXPECT_TRUE(parked.cancel());
    EXPECT_EQ(parked.state(), FutureState::pending);
    EXPECT_THROW(parked.get(), FutureCancelled);
    EXPECT_EQ(parked.state(), FutureState::cancelled);
  });
}

TEST(Task, DroppingItCancelsAndJoinsEvenUnderCancellation) {
  in_order([] {
    bool cleaned = false;
    const auto body = [&] {
      const Task child = spawn([&] {
        const auto cleanup = defer([&] {
          sleep_for(1s);
          cleaned = true;
        });
        wait_for_ever();
      });
      wait_for_ever();
    };
    EXPECT_THROW(with_timeout(1ms, body), TimedOut);
    EXPECT_TRUE(cleaned);
    static_cast<void>(spawn([] { ADD_FAILURE() << "it was dropped before its start"; }));
  });
}

TEST(Task, MayDropItsOwnHandle) {
  bool ended = false;
  in_order([&] {
    auto holder = std::make_shared<Task<>>();
    *holder = spawn([&ended, holder] {
      *holder = {};
      ended = true;
    });
  });
  EXPECT_TRUE(ended);
}

TEST(Task, AnUnreadExceptionIsReportedOnceUnderItsName) {
  const Reports reports;
  in_order([] {
    spawn({.name = "janitor"}, [] { fail_with("oops"); }).detach();
    const Task read = failure_after(1ms, "seen");
    EXPECT_THROW(read.get(), std::runtime_error);
  });
  EXPECT_EQ(reports.lines(), std::vector<std::string>{"task janitor: oops"});
}

TEST(Task, StaysOnTheThreadThatStartedIt) {
  run({.loops = 2}, [] {
    EXPECT_EQ(spawn_on(1, this_loop::index).get(), 1U);
    EXPECT_PRED2(contains, thrown_by([] { spawn_on(2, [] {}).get(); }), "there is no loop 2");
    std::vector<Task<bool>> tasks;
    tasks.reserve(200);
    for (int i = 0; i < 200; ++i) {
      tasks.push_back(spawn_anywhere([i] {
        const pid_t thread = gettid();
        spawn_on(i % 2, [] { yield(); }).get();
        sleep_for(100us);
        return thread == gettid();
      }));
    }
    for (const auto& task : tasks) EXPECT_TRUE(task.get());
  });
}

TEST(Task, AnIdleLoopTakesWhatABlockedOneHasSpawnedAnywhere) {
  run({.loops = 2}, [] {
    const Task task = spawn_anywhere(this_loop::index);
    for (const TimePoint patience = now() + 20s; !task.done() && now() < patience;) std::this_thread::yield();
    EXPECT_EQ(task.get(), 1U);
  });
}

TEST(Task, APayloadIsDestroyedOnceWhenCancellationRacesItsHandOver) {
  std::atomic<int> alive = 0;
  for_seeds({.seeds = sanitized ? 30 : 300, .loops = 3}, [&] {
    {
      Promise<Token> promise;
      const Future future = promise.future();
      const Task producer = spawn_on(some_loop(), [&promise, token = Token(alive)]() mutable {
        dawdle();
        const bool accepted = promise.set_value(std::move(token));
        EXPECT_NE(accepted, token.held());  // NOLINT(bugprone-use-after-move)
      });
      const Task consumer = spawn_anywhere([&] { return future.get(); });
      const Task canceller = spawn_on(some_loop(), [&] {
        dawdle();
        testing::random(2) == 0 ? future.cancel() : consumer.cancel();
      });
      dawdle();
      consumer.wait();
      thrown_by([&] { EXPECT_TRUE(consumer.get().held()); });
    }
    EXPECT_EQ(alive, 0);
  });
}

TEST(Task, RealThreadsMayRaceToFinishCancelAndDropIt) {
  std::atomic<int> alive = 0;
  run({.loops = 2}, [&] {
    for (int i = 0; i < 2'000; ++i) {
      {
        const Task task = spawn_on(1, [token = Token(alive), i]() mutable {
          if (i % 3 == 0) yield();
          return std::move(token);
        });
        if (i % 2 == 0) yield();
        if (i % 5 == 0) task.cancel();
      }
      ASSERT_EQ(alive, 0);
    }
  });
}

TEST(Future, SettlesOnceAndIsSharedByItsCopies) {
  in_order([] {
    const Promise<std::string> promise;
    const Future future = promise.future();
    const Task first = spawn([future] { return future.get(); });
    const Task impatient = spawn([future] { return future.get(); });
    yield();
    impatient.cancel();
    impatient.wait();
    EXPECT_EQ(future.state(), FutureState::pending);
    EXPECT_TRUE(promise.set_value("one"));
    EXPECT_FALSE(promise.set_value("two"));
    EXPECT_FALSE(promise.set_exception(TimedOut()));
    EXPECT_FALSE(future.cancel());
    EXPECT_EQ(first.get(), "one");
    EXPECT_EQ(future.take(), "one");
    EXPECT_PRED2(contains, thrown_by([&] { future.get(); }), "moved out already");
  });
}

TEST(Future, NamesABrokenPromiseACancellationAndAnEmptyHandle) {
  const Future orphan = Promise<int>().future();
  EXPECT_THROW(orphan.get(), BrokenPromise);
  const Promise<int> promise;
  EXPECT_TRUE(promise.future().cancel());
  EXPECT_FALSE(promise.set_value(1));
  EXPECT_THROW(promise.future().get(), FutureCancelled);
  EXPECT_PRED2(contains, thrown_by([] { Future<int>().get(); }), "is empty");
}

TEST(Future, DoneCallbacksRunInOrderOnTheirOwnLoopAndNeverInline) {
  for_seeds({.seeds = 30}, [] {
    std::string log;
    const Promise<char> promise;
    const Future future = promise.future();
    future.on_done(
        [&](const Future<char>& done) { log += done.state() == FutureState::finished ? 'a' : '?'; });
    future.on_done([&] { log += std::to_string(this_loop::index()); });
    spawn_on(1, [&] { promise.set_value('a'); }).get();
    future.on_done([&] { log += 'c'; });
    EXPECT_FALSE(log.ends_with('c'));
    sleep_for(1ms);
    EXPECT_EQ(log, "a0c");
  });
}

TEST(Future, CrossesBetweenLoopsAndPlainThreads) {
  const Promise<int> question;
  const Promise<int> answer;
  const std::jthread thread([&] { answer.set_value(question.future().get() + 1); });
  const int result = run([&] {
    question.set_value(41);
    return answer.future().get();
  });
  EXPECT_EQ(result, 42);
}

TEST(Task, SpawningAndJoiningLeavesNothingBehind) {
  run({.loops = 1}, [] { expect_flat_memory([] { spawn(yield).get(); }); });
}

TEST(Future, AWaitStaysWithItsResultWhenTheHandleIsReassignedOrMoved) {
  in_order([] {
    const std::vector<std::string (*)(Future<std::string>&)> reads{
        [](auto& future) { return future.get(); }, [](auto& future) { return future.take(); },
        [](auto& future) { return std::move(future).get(); }};
    for (const auto read : reads) {
      const Promise<std::string> first;
      const Promise<std::string> second;
      std::vector futures{first.future()};
      const Task reader = spawn([&] { return read(futures[0]); });
      yield();
      futures[0] = second.future();
      second.set_value("second");
      futures.resize(100);
      first.set_value("first");
      EXPECT_EQ(reader.get(), "first");
    }
  });
}

TEST(Future, AReadThatYieldsForItsBudgetStaysWithItsResult) {
  in_order([] {
    const auto ready = [](int value) {
      const Promise<int> promise;
      promise.set_value(value);
      return promise.future();
    };
    int version = 0;
    Future<int> latest = ready(version);
    const Task writer = spawn([&] {
      for (;; yield()) latest = ready(++version);
    });
    while (version < 3) {
      const int before = version;
      ASSERT_EQ(latest.get(), before);
    }
  });
}

TEST(Task, ReplacingItTellsThoseWhoWaitThroughItsHandle) {
  in_order([] {
    Task<int> search = spawn([] { return sleep_for(1h), 1; });
    const Task reader = spawn([&] { EXPECT_THROW(search.get(), FutureCancelled); });
    yield();
    search = spawn([] { return 2; });
    reader.get();
    EXPECT_EQ(search.get(), 2);
  });
}

TEST(Task, OneThatIsGivenUpToGetEndsWithTheCall) {
  in_order([] {
    Task<> task = spawn([] { sleep_for(1h); });
    const Future future = task.future();
    EXPECT_THROW(with_timeout(1ms, [&] { std::move(task).get(); }), TimedOut);
    EXPECT_EQ(future.state(), FutureState::cancelled);
  });
}

TEST(Task, WaitingForItselfIsNamed) {
  in_order([] {
    Task<> task;
    task = spawn([&] { with_timeout(1h, [&] { task.get(); }); });
    EXPECT_PRED2(contains, thrown_by([&] { task.get(); }), "cannot wait for itself");
  });
}

TEST(Future, CopiesAViewOfMoveOnlyItemsAndMovesATupleOfThem) {
  using Items = std::vector<std::unique_ptr<int>>;
  Items items(2);
  const Promise<Items::iterator> position;
  position.set_value(items.begin());
  EXPECT_EQ(position.future().get(), items.begin());
  EXPECT_EQ(position.future().get(), items.begin());

  const Promise<std::tuple<int, Items>> both;
  both.set_value({1, std::move(items)});
  EXPECT_EQ(std::get<Items>(both.future().get()).size(), 2);

  struct Tree {
    using value_type [[maybe_unused]] = std::pair<int, Tree>;
    std::string name;
  };
  const Promise<Tree> tree;
  tree.set_value({"root"});
  EXPECT_EQ(tree.future().get().name, "root");
}

template <class Handle>
concept Watchable =
    requires { std::declval<Handle>().future(); } || requires { std::declval<Handle>().on_done(yield); };
static_assert(Watchable<Task<>&> && Watchable<Future<>> && !Watchable<Task<>>);

}  // namespace
}  // namespace weft::test
