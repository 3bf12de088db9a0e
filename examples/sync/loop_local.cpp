// A counter for each loop, with no lock and no atomic. To read them all, visit each loop.
#include <cstdio>

#include <weft/loop_local.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

int main() {
  const long sum = weft::run([] {
    const weft::LoopLocal<long> hits;
    weft::scope([&](weft::Scope& tasks) {
      for (int i = 0; i < 1000; ++i) tasks.spawn_anywhere([&] { ++*hits; });
    });

    long total = 0;
    for (std::size_t loop = 0; loop < weft::this_loop::count(); ++loop) {
      total += weft::spawn_on(loop, [&] { return *hits; }).get();
    }
    return total;
  });
  std::printf("%ld hits\n", sum);
  return sum == 1000 ? 0 : 1;
}
