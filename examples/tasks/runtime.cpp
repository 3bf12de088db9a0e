// A program that owns its threads hands work to a runtime.
#include <chrono>
#include <cstdio>

#include <weft/runtime.hpp>

using namespace std::chrono_literals;

int main() {
  weft::Runtime runtime({.loops = 2});
  const weft::Future<int> later = runtime.submit([] {
    weft::sleep_for(1ms);
    return 40;
  });
  const int sum = runtime.block_on([] { return 2; }) + later.get();  // both block this thread
  runtime.shutdown(5s);
  std::printf("%d\n", sum);
  return sum == 42 ? 0 : 1;
}
