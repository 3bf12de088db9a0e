// Results in the order of the items, with two calls in flight.
#include <chrono>
#include <cstdio>
#include <vector>

#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

int main() {
  return weft::run([] {
    const std::vector ids{3, 1, 2};
    const std::vector<int> squares = weft::map_concurrent(ids, 2, [](int id) {
      weft::sleep_for(id * 1ms);
      return id * id;
    });
    for (const int square : squares) std::printf("%d\n", square);
    return squares == std::vector{9, 1, 4} ? 0 : 1;
  });
}
