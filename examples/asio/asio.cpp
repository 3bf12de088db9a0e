// weft beside Boost.Asio: each side waits for the other without blocking a thread.
#include <chrono>
#include <cstdio>
#include <string>

#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>

#include <weft/asio.hpp>
#include <weft/cancel.hpp>
#include <weft/runtime.hpp>

namespace asio = boost::asio;
using namespace std::chrono_literals;

namespace {

std::string find_name(int id) {
  weft::sleep_for(1ms);
  return "user " + std::to_string(id);
}

asio::awaitable<std::string> greet(weft::Runtime& runtime, int id) {
  const weft::Future<std::string> name = runtime.submit([id] { return find_name(id); });
  co_return "hello, " + co_await weft::to_asio(name);
}

asio::awaitable<int> answer_after(std::chrono::milliseconds delay) {
  asio::steady_timer timer(co_await asio::this_coro::executor, delay);
  co_await timer.async_wait(asio::use_awaitable);
  co_return 42;
}

}  // namespace

int main() {
  asio::thread_pool pool(1);
  weft::Runtime runtime({.loops = 1});

  std::puts(asio::co_spawn(pool, greet(runtime, 7), asio::use_future).get().c_str());

  runtime.block_on([&] {
    const int answer = weft::await(pool.get_executor(), answer_after(1ms));
    std::printf("%d\n", answer);
    try {
      weft::with_timeout(10ms, [&] { weft::await(pool.get_executor(), answer_after(1h)); });
    } catch (const weft::TimedOut&) {
      std::puts("the time limit has cancelled Asio's timer");
    }
  });
}
