#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include <weft/bridge.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

TEST(WaitForCallback, TakesTheFirstResultInlineOrLater) {
  in_order([] {
    const auto twice = [](const Completion<int>& done) {
      EXPECT_TRUE(done(1));
      EXPECT_FALSE(done(2));
      EXPECT_FALSE(done.fail(TimedOut()));
    };
    EXPECT_EQ(wait_for_callback<int>(twice), 1);

    const auto later = [](const std::function<void(const char*, std::size_t)>& callback) {
      set_timeout(1ms, [callback] { callback("abc", 2); });
    };
    EXPECT_EQ(wait_for_callback<std::string>(later), "ab");
    wait_for_callback([](auto done) { set_timeout(1ms, done); });
  });
}

TEST(WaitForCallback, ThrowsIfTheCallbackFailsIsDroppedOrCannotStart) {
  in_order([] {
    EXPECT_THROW(wait_for_callback([](const auto& done) { done.fail(std::range_error("")); }),
                 std::range_error);
    EXPECT_THROW(wait_for_callback([](const auto& done) { set_timeout(1ms, [done] {}); }), BrokenPromise);
    EXPECT_EQ(thrown_by([] { wait_for_callback([](const auto&) { fail_with("no start"); }); }), "no start");
  });
}

TEST(WaitForCallback, ALateCallbackIsRefusedEvenAfterTheRuntime) {
  std::optional<Completion<Token>> kept;
  in_order([&] {
    const auto keep = [&](const auto& done) { kept.emplace(done); };
    EXPECT_THROW(with_timeout(1ms, [&] { wait_for_callback<Token>(keep); }), TimedOut);
  });
  ASSERT_TRUE(kept);
  std::atomic<int> alive = 0;
  Token token(alive);
  EXPECT_FALSE(kept->wanted());
  EXPECT_FALSE((*kept)(std::move(token)));
  EXPECT_EQ(alive, 1);
}

TEST(WaitForCallback, KeepsTheRuntimeAliveForAnotherThread) {
  std::jthread library;
  const auto start = [&](const auto& done) {
    library = std::jthread([done] {
      std::this_thread::sleep_for(20ms);
      done(7);
    });
  };
  const Future<int> result =
      run({.loops = 1}, [&] { return spawn([&] { return wait_for_callback<int>(start); }).detach(); });
  EXPECT_EQ(result.get(), 7);
  EXPECT_EQ(wait_for_callback<int>(start), 7);
}

TEST(WaitForCallback, AnAcceptedValueIsNeverLostToATimeout) {
  for_seeds({.seeds = sanitized ? 30 : 300}, [] {
    Task<bool> accepted;
    const auto start = [&](const auto& done) {
      accepted = spawn_on(some_loop(), [done] {
        dawdle();
        return done();
      });
    };
    const bool received =
        thrown_by([&] { with_timeout(1ms, [&] { wait_for_callback(start); }); }) != "timed out";
    EXPECT_EQ(received, accepted.get());
  });
}

TEST(CancelOnStop, AStopCancelsTheFunctionAlone) {
  in_order([] {
    std::stop_source source;
    EXPECT_EQ(cancel_on_stop(source.get_token(), [] { return value_after(1ms, 3).get(); }), 3);
    const auto stoppable = [&] { cancel_on_stop(source.get_token(), wait_for_ever); };
    EXPECT_THROW(with_timeout(1ms, stoppable), TimedOut);
    set_timeout(1ms, [&] { source.request_stop(); });
    EXPECT_THROW(stoppable(), StopRequested);
    EXPECT_THROW(stoppable(), StopRequested);
    EXPECT_FALSE(this_task::cancelled());
  });
}

TEST(CancelOnStop, AStopFromAnotherThreadMayRaceTheEnd) {
  run({.loops = 1}, [] {
    for (int round = 0; round < 300; ++round) {
      std::stop_source source;
      const std::jthread stopper([&] { source.request_stop(); });
      if (round % 2 == 0) {
        EXPECT_THROW(cancel_on_stop(source.get_token(), wait_for_ever), StopRequested);
      } else {
        cancel_on_stop(source.get_token(), [&] {
          while (!source.stop_requested()) std::this_thread::yield();
        });
      }
      yield();
    }
  });
}

TEST(StopOnCancel, CancellingTheCallerStopsTheToken) {
  in_order([] {
    EXPECT_FALSE(stop_on_cancel([](const std::stop_token& token) { return token.stop_requested(); }));

    const auto library = [](const std::stop_token& token) {
      const Promise<int> partial;
      const std::stop_callback finish(token, [&] { partial.set_value(5); });
      return shield([&] { return partial.future().get(); });
    };
    EXPECT_EQ(with_timeout(1ms, [&] { return stop_on_cancel(library); }), 5);
    EXPECT_THROW(with_timeout(1ms, [] { stop_on_cancel([](const auto&) { wait_for_ever(); }); }), TimedOut);
  });
}

}  // namespace
}  // namespace weft::test
