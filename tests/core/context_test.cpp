#include <atomic>
#include <string>

#include <weft/callbacks.hpp>
#include <weft/context.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

const ContextKey<int> request;
const ContextKey<std::string> user;
const ContextKey<Token> resource;

int current_request() { return request.get() != nullptr ? *request.get() : 0; }

TEST(Context, KeysNestAndAreRestored) {
  EXPECT_EQ(request.get(), nullptr);
  request.with(1, [] {
    user.with("ada", [] {
      EXPECT_ANY_THROW(request.with(2, [] {
        EXPECT_EQ(current_request(), 2);
        EXPECT_EQ(*user.get(), "ada");
        fail_with("oops");
      }));
      EXPECT_EQ(current_request(), 1);
    });
    EXPECT_EQ(user.get(), nullptr);
  });
}

TEST(Context, FollowsTheWorkAndLeaksIntoNoOther) {
  int checks = 0;
  for_seeds({.seeds = 30}, [&] {
    const Promise<> promise;
    for (int id = 0; id < 3; ++id) {
      const auto check = [&checks, id] {
        dawdle();
        EXPECT_EQ(current_request(), id);
        ++checks;
      };
      const auto start = [&] {
        spawn(check).detach();
        spawn_on(1, check).detach();
        spawn_anywhere([check] { offload(check); }).detach();
        spawn({.stack_size = 1 << 20}, [check] { blocking(check); }).detach();
        set_timeout(1ms, check);
        set_immediate(check);
        next_tick(check);
        promise.future().on_done(check);
      };
      id == 0 ? start() : request.with(id, start);
    }
    request.with(9, [&] { promise.set_value(); });
  });
  EXPECT_EQ(checks, 30 * 3 * 8);
}

TEST(Context, EntersARuntimeFromItsCaller) {
  request.with(4, [] {
    EXPECT_EQ(run(current_request), 4);
    EXPECT_EQ(Runtime().block_on(current_request), 4);
  });
}

TEST(Context, ASnapshotCarriesItThroughAQueueOfYourOwn) {
  const Context snapshot = request.with(5, Context::current);
  {
    const ContextGuard guard(snapshot);
    EXPECT_EQ(current_request(), 5);
  }
  EXPECT_EQ(current_request(), 0);
}

TEST(Context, AValueEndsWithTheLastWorkThatHasIt) {
  std::atomic<int> alive = 0;
  for_seeds({.seeds = 30}, [&] {
    const Task task =
        resource.with(Token(alive), [] { return spawn_on(some_loop(), [] { sleep_for(1s); }); });
    sleep_for(1ms);
    EXPECT_EQ(alive, 1);
    sleep_for(2s);
    EXPECT_EQ(alive, 0);
  });
}

TEST(Context, AChainOfTasksThatEachRebindAKeyKeepsOnlyTheLastValue) {
  std::atomic<int> alive = 0;
  int left = 1'000;
  const std::function<void()> relay = [&] {
    EXPECT_LT(alive, 5);
    if (--left > 0) resource.with(Token(alive), [&] { request.with(left, [&] { spawn(relay).detach(); }); });
  };
  in_order(relay);
  EXPECT_EQ(alive, 0);
}

}  // namespace
}  // namespace weft::test
