#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>

#include <weft/asio.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

namespace asio = boost::asio;

template <class Handle>
asio::awaitable<typename Handle::Result> read(Handle handle) {
  co_return co_await to_asio(std::move(handle));
}

asio::awaitable<void> sleep_long(Token /*held*/) {
  asio::steady_timer timer(co_await asio::this_coro::executor, 1h);
  co_await timer.async_wait(asio::use_awaitable);
}

TEST(Asio, ValuesAndFailuresCrossBothWays) {
  // It outlives the pool, because ThreadSanitizer cannot see the count that frees an exception.
  Future<int> failed;
  asio::thread_pool pool(2);
  const auto executor = pool.get_executor();
  std::atomic<int> alive = 0;
  run({.loops = 2}, [&] {
    EXPECT_TRUE(await(executor, read(value_after(1ms, Token(alive)))).held());
    failed = failure_after(1ms, "no").detach();
    EXPECT_EQ(thrown_by([&] { await(executor, read(failed)); }), "no");
    const Future<int> broken = Promise<int>().future();
    EXPECT_THROW(await(executor, read(broken)), BrokenPromise);
    for (int i = 0; i < 500; ++i) ASSERT_EQ(await(executor, read(spawn_anywhere([i] { return i; }))), i);
  });
  EXPECT_EQ(alive, 0);
}

TEST(Asio, APendingFutureIsWorkAndResumesOnTheExecutor) {
  asio::io_context context;
  const Promise<int> promise;
  int value = 0;
  asio::co_spawn(context, read(promise.future()), [&](const std::exception_ptr&, int got) { value = got; });
  context.poll();
  EXPECT_FALSE(context.stopped());
  std::jthread([&] { promise.set_value(3); }).join();
  EXPECT_EQ(value, 0);
  context.run();
  EXPECT_EQ(value, 3);
}

TEST(Asio, CancellingEitherSideEndsTheWholeChain) {
  asio::thread_pool pool(2);
  const auto executor = pool.get_executor();
  std::atomic<int> alive = 0;
  const Promise<int> shared;
  run({.loops = 1}, [&] {
    for (int i = 0; i < 100; ++i) {
      const auto limit = 5us * i;
      EXPECT_THROW(with_timeout(limit, [&] { await(executor, sleep_long(Token(alive))); }), TimedOut);
      EXPECT_THROW(with_timeout(limit, [&] { await(executor, read(value_after(1h, Token(alive)))); }),
                   TimedOut);
      EXPECT_THROW(with_timeout(limit, [&] { await(executor, read(shared.future())); }), TimedOut);
      ASSERT_EQ(alive, 0);
    }
  });
  EXPECT_TRUE(shared.set_value(1));
}

TEST(Asio, TheRuntimeMayEndFirst) {
  asio::thread_pool pool(1);
  std::atomic<int> alive = 0;
  Runtime runtime({.loops = 1});
  const Future<int> task =
      runtime.submit([&] { return await(pool.get_executor(), sleep_long(Token(alive))), 0; });
  const std::jthread ending([&] {
    while (alive == 0) std::this_thread::yield();
    runtime.shutdown(0s);
  });
  EXPECT_THROW(await(pool.get_executor(), read(task)), FutureCancelled);
  EXPECT_EQ(alive, 0);
}

TEST(Asio, TheContextMayEndFirst) {
  for (const bool started : {false, true}) {
    const Promise<int> promise;
    in_order([&] {
      auto context = std::make_unique<asio::io_context>();
      const Task<int> task = spawn([&] { return await(context->get_executor(), read(promise.future())); });
      sleep_for(1ms);
      if (started) context->poll();
      context.reset();
      EXPECT_THROW(task.get(), BrokenPromise);
    });
    EXPECT_TRUE(promise.set_value(1));
  }
}

}  // namespace
}  // namespace weft::test
