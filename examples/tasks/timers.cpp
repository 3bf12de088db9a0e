// An interval that stops itself, and a timeout that does not keep the program alive.
#include <chrono>
#include <cstdio>

#include <weft/runtime.hpp>
#include <weft/timer.hpp>

using namespace std::chrono_literals;

int main() {
  int beats = 0;
  weft::Timer heartbeat;
  weft::run([&] {
    heartbeat = weft::set_interval(2ms, [&] {
      if (++beats == 3) heartbeat.cancel();
    });
    weft::set_timeout(1h, [] { std::puts("still running"); }).unref();
  });
  std::printf("%d beats\n", beats);
  return beats == 3 ? 0 : 1;
}
