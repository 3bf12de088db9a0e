// Fan out and fan in: a worker on each loop takes jobs from one channel and puts its results in another.
#include <cstdio>

#include <weft/channel.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

int main() {
  const long sum = weft::run([] {
    const weft::Channel<long> jobs(16);
    const weft::Channel<long> squares(16);

    const auto producer = weft::spawn([=] {
      for (long job = 1; job <= 100; ++job) jobs.send(job);  // waits while the channel is full
      jobs.close();
    });
    const auto workers = weft::spawn([=] {
      const auto closer = weft::defer([&] { squares.close(); });  // also if a worker fails
      weft::scope([&](weft::Scope& tasks) {
        for (std::size_t loop = 0; loop < weft::this_loop::count(); ++loop) {
          tasks.spawn_on(loop, [=] {
            for (const long job : jobs) squares.send(job * job);  // until it is closed and drained
          });
        }
      });
    });

    long total = 0;
    for (const long square : squares) total += square;
    workers.get();
    return total;
  });
  std::printf("the squares add up to %ld\n", sum);
  return sum == 338'350 ? 0 : 1;
}
