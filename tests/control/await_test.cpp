#include <algorithm>
#include <coroutine>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <weft/await.hpp>
#include <weft/bridge.hpp>
#include <weft/context.hpp>
#include <weft/dedicated_thread.hpp>
#include <weft/inspect.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

/// A lazy coroutine as other libraries have them. It knows nothing of weft.
template <class T>
class Lazy {
 public:
  struct promise_type {
    struct Final : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().next;
      }
    };
    Lazy get_return_object() { return Lazy(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    Final final_suspend() noexcept { return {}; }
    void return_value(T given) { value.emplace(std::move(given)); }
    void unhandled_exception() { error = std::current_exception(); }

    std::optional<T> value;
    std::exception_ptr error;
    std::coroutine_handle<> next = std::noop_coroutine();
  };

  Lazy(Lazy&& other) noexcept : self_(std::exchange(other.self_, nullptr)) {}
  ~Lazy() {
    if (self_) self_.destroy();
  }

  void start() const { self_.resume(); }
  bool await_ready() const { return self_.done(); }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> next) {
    self_.promise().next = next;
    return self_;
  }
  T await_resume() {
    if (self_.promise().error) std::rethrow_exception(self_.promise().error);
    return std::move(*self_.promise().value);
  }

 private:
  explicit Lazy(std::coroutine_handle<promise_type> self) : self_(self) {}
  std::coroutine_handle<promise_type> self_;
};

template <class Handle>
Lazy<typename Handle::Result> read(Handle handle) {
  co_return co_await std::move(handle);
}

template <class Post>
Lazy<int> read_via(Future<int> future, Post post) {
  co_return co_await resume_via(future, post);
}

/// Goes on on a new thread, at once or when the token is stopped.
struct OnThread : std::suspend_always {
  void await_suspend(std::coroutine_handle<> coroutine) const {
    std::jthread& its_thread = *thread;  // The frame may be gone before the assignment.
    its_thread = std::jthread([coroutine, stop = token] {
      while (stop.stop_possible() && !stop.stop_requested()) std::this_thread::yield();
      coroutine.resume();
    });
  }
  std::jthread* thread;
  std::stop_token token;
};

const ContextKey<int> request_id;

TEST(CoAwait, GivesWhatGetWould) {
  in_order([] {
    EXPECT_EQ(*await(read(value_after(1ms, std::make_unique<int>(7)))), 7);
    EXPECT_EQ(thrown_by([] { await(read(failure_after(1ms, "no"))); }), "no");
    const Future<int> broken = Promise<int>().future();
    EXPECT_THROW(await(read(broken)), BrokenPromise);
    const Promise<int> cancelled;
    cancelled.future().cancel();
    EXPECT_THROW(await(read(cancelled.future())), FutureCancelled);

    const auto twice = []() -> Lazy<std::string> {
      co_await spawn([] { yield(); });
      const Task<std::string> task = value_after(1ms, std::string("ab"));
      const std::string first = co_await task;
      co_return first + co_await task;
    };
    EXPECT_EQ(await(twice()), "abab");
  });
}

TEST(CoAwait, ResumesOnItsOwnLoopWithItsContext) {
  for_seeds({.seeds = 50, .loops = 3}, [] {
    const auto body = []() -> Lazy<int> {
      const std::size_t loop = this_loop::index();
      for (int i = 0; i < 3; ++i) {
        co_await spawn_on(some_loop(), dawdle);
        EXPECT_EQ(this_loop::index(), loop);
      }
      co_return *request_id.get();
    };
    EXPECT_EQ(spawn_on(some_loop(), [&] { return request_id.with(4, [&] { return await(body()); }); }).get(),
              4);
  });
}

TEST(CoAwait, DestroyingTheCoroutineEndsItsWaitAndItsTask) {
  in_order([] {
    std::atomic<int> alive = 0;
    for (const bool settled : {false, true}) {
      const Promise<Token> promise;
      const auto coroutine = read(promise.future());
      coroutine.start();
      if (settled) promise.set_value(Token(alive));
    }
    {
      const auto coroutine = read(value_after(1h, Token(alive)));
      coroutine.start();
    }
    sleep_for(1ms);
    EXPECT_EQ(alive, 0);
  });
}

TEST(CoAwait, DestroyedCoroutinesLeaveNothingInAPendingFuture) {
  const Promise<int> promise;
  run({.loops = 1}, [&] {
    expect_flat_memory([&] {
      read(promise.future()).start();
      yield();
    });
  });
}

TEST(CoAwait, ThrowsCancelledWhenItsRuntimeEndsFirst) {
  const Promise<int> promise;
  auto coroutine = read(promise.future());
  run({.loops = 1}, [&] { coroutine.start(); });
  ASSERT_TRUE(coroutine.await_ready());
  EXPECT_THROW(coroutine.await_resume(), Cancelled);
}

TEST(CoAwait, WorksOnAPlainThreadAlsoAfterTheRuntimeHasEnded) {
  Runtime runtime({.loops = 2});
  for (int i = 0; i < 200; ++i) ASSERT_EQ(await(read(runtime.submit([i] { return i; }))), i);

  const Promise<int> promise;
  read(promise.future()).start();
  const Future<int> late = as_future(read(promise.future()));
  const Future<int> cut_short = as_future(read(runtime.submit([] { return wait_for_ever(), 0; })));
  runtime.shutdown(0s);
  EXPECT_THROW(cut_short.get(), FutureCancelled);
  promise.set_value(3);
  EXPECT_EQ(late.get(), 3);

  const Promise<int> silent;
  EXPECT_THROW(with_timeout(1ms, [&] { await(read(silent.future())); }), TimedOut);
}

TEST(ResumeVia, ResumesOnlyThroughTheExecutorAndNeverOnceDestroyed) {
  std::deque<std::function<void()>> queue;
  const auto post = [&](const auto& function) { queue.emplace_back(function); };
  const Promise<int> promise;
  auto kept = read_via(promise.future(), post);
  std::optional destroyed_late(read_via(promise.future(), post));
  kept.start();
  destroyed_late->start();
  read_via(promise.future(), post).start();

  std::jthread([&] { promise.set_value(5); }).join();
  EXPECT_FALSE(kept.await_ready());
  EXPECT_EQ(queue.size(), 2);
  destroyed_late.reset();
  for (const auto& function : queue) function();
  EXPECT_EQ(kept.await_resume(), 5);

  EXPECT_EQ(await(read_via(promise.future(), post)), 5);
  EXPECT_EQ(queue.size(), 2);
}

TEST(Await, CancellationReachesTheFuturesThatTheCoroutineAwaits) {
  for_seeds({.seeds = 100, .loops = 2}, [] {
    std::atomic<int> alive = 0;
    const auto body = [&]() -> Lazy<int> {
      const Token token(alive);
      co_await spawn_on(some_loop(), dawdle);
      co_return co_await read(value_after(1h, 1));
    };
    const Stopwatch watch;
    EXPECT_THROW(with_timeout(1ms * testing::random(3), [&] { await(body()); }), TimedOut);
    EXPECT_EQ(alive, 0);
    EXPECT_LT(watch.ms(), 10);
  });
}

TEST(Await, CancellationReachesOtherWaitsOfAResumedCoroutineAndLasts) {
  for_seeds({.seeds = 20, .loops = 2}, [] {
    const auto body = [](Delay first) -> Lazy<int> {
      try {
        co_await value_after(first, 1);
      } catch (const Cancelled&) {
        shield([] { sleep_for(1ms); });
      }
      sleep_for(1h);
      co_return 1;
    };
    const Stopwatch watch;
    for (const Delay first : {Delay(1ms), Delay(5ms), Delay(1h)})
      EXPECT_THROW(with_timeout(5ms, [&] { await(body(first)); }), TimedOut);
    EXPECT_LT(watch.ms(), 30);
  });
}

TEST(Await, CancellationSparesWorkThatOutlivesIt) {
  in_order([] {
    Future<int> unjoined;
    Future<int> later;
    const auto body = [&]() -> Lazy<int> {
      unjoined = as_future(read(value_after(5ms, 1)));
      later = spawn([] {
                sleep_for(5ms);
                auto coroutine = read(value_after(1ms, 2));
                coroutine.start();
                sleep_for(5ms);
                return coroutine.await_resume();
              }).detach();
      co_return co_await unjoined;
    };
    EXPECT_THROW(with_timeout(1ms, [&] { await(body()); }), TimedOut);
    EXPECT_EQ(unjoined.get(), 1);
    EXPECT_EQ(later.get(), 2);
  });
}

TEST(Await, StopsTheTokenAndKeepsAResultThatComesAllTheSame) {
  std::jthread thread;
  const auto body = [&](std::stop_token token) -> Lazy<int> {
    const OnThread stopped{{}, &thread, std::move(token)};
    co_await stopped;
    co_return 9;
  };
  run({.loops = 1}, [&] { EXPECT_EQ(with_timeout(20ms, [&] { return await(body); }), 9); });
}

TEST(Await, TakesAPlainAwaiterAndKeepsTheRuntimeAlive) {
  std::jthread thread;
  bool ended = false;
  run({.loops = 1}, [&] {
    spawn([&] {
      const auto own = std::this_thread::get_id();
      await(OnThread{{}, &thread, {}});
      ended = std::this_thread::get_id() == own && !this_task::cancelled();
    }).detach();
  });
  EXPECT_TRUE(ended);
}

TEST(AsFuture, OutlivesAReaderThatGivesUp) {
  in_order([] {
    const Future<int> future = as_future(read(value_after(5ms, 2)));
    EXPECT_THROW(with_timeout(1ms, [&] { future.get(); }), TimedOut);
    EXPECT_EQ(future.get(), 2);
  });
}

TEST(PlainThread, CallbacksRunInOrderOnTheCallbackLoopAndMayWait) {
  const Promise<int> promise;
  std::vector<int> order;
  {
    const NoWait no_wait;
    for (int i = 0; i < 100; ++i) promise.future().on_done([&order, i] { order.push_back(i); });
  }
  const Future<int> inner = promise.future().then([](int n) { return n + 1; });
  const Future<int> sum = request_id.with(100, [&] {
    return promise.future()
        .then([inner, own = std::this_thread::get_id()](int n) {
          EXPECT_NE(std::this_thread::get_id(), own);
          return n + inner.then([](int m) { return m * 10; }).get() + *request_id.get();
        })
        .finally([&] { order.push_back(100); });
  });
  promise.set_value(1);
  EXPECT_EQ(sum.get(), 121);
  EXPECT_EQ(order.size(), 101);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(PlainThread, InspectsTheProgramsRuntimeAndNotTheCallbackLoop) {
  Promise<>().future().on_done([] {});
  EXPECT_TRUE(stats().loops.empty());
  const Runtime runtime({.loops = 2});
  EXPECT_EQ(stats().loops.size(), 2);
}

TEST(PlainThread, CancellingAStepFreesItsFunction) {
  const Promise<> never_set;
  for (int i = 0; i < 200; ++i) {
    Promise<> held;
    const Future<> freed = held.future();
    never_set.future().then([kept = std::move(held)] { ADD_FAILURE(); }).cancel();
    ASSERT_THROW(freed.get(), BrokenPromise);
  }
}

TEST(DedicatedThread, RunsEveryCallOnOneThreadOneAtATime) {
  const DedicatedThread library;
  const auto id = library.call([] { return std::this_thread::get_id(); });
  EXPECT_NE(id, std::this_thread::get_id());
  int calls = 0;
  run({.loops = 2}, [&] {
    std::vector<Task<>> tasks(20);
    for (Task<>& task : tasks) {
      task = spawn_anywhere([&] {
        library.call([&] {
          const int before = calls;
          sleep_for(100us);
          calls = before + 1;
          EXPECT_EQ(library.call([] { return std::this_thread::get_id(); }), id);
        });
      });
    }
    for (const Task<>& task : tasks) task.get();
    EXPECT_EQ(
        request_id.with(3, [&] { return library.call([] { return errno = EDOM, *request_id.get(); }); }), 3);
    EXPECT_EQ(errno, EDOM);
    EXPECT_EQ(thrown_by([&] { library.call([] { fail_with("no"); }); }), "no");
  });
  EXPECT_EQ(calls, 20);
}

TEST(DedicatedThread, ACancelledCallIsStoppedOrNeverRuns) {
  for_seeds({.seeds = 30, .loops = 2}, [] {
    const DedicatedThread library;
    const Task<> running = spawn([&] { library.call([] { sleep_for(1h); }); });
    sleep_for(1ms);
    EXPECT_THROW(with_timeout(1ms, [&] { library.call([] { ADD_FAILURE(); }); }), TimedOut);
    running.cancel();
    EXPECT_FALSE(library.call([](const std::stop_token& token) { return token.stop_requested(); }));
    EXPECT_THROW(running.get(), FutureCancelled);
  });
}

TEST(DedicatedThread, ACallThatWaitsForALaterCallIsADeadlock) {
  const DedicatedThread library;
  Runtime runtime({.loops = 1});
  EXPECT_THROW(library.call([&] { runtime.block_on([&] { library.call([] {}); }); }), Deadlock);
}

}  // namespace
}  // namespace weft::test
