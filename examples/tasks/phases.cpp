// The order of callbacks within one turn of a loop.
#include <chrono>
#include <cstdio>
#include <string>

#include <weft/callbacks.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

using namespace std::chrono_literals;

int main() {
  std::string order;
  weft::run([&] {
    weft::set_timeout(1ms, [&] { order += "timer"; });
    weft::queue_close_callback([&] { order += "close "; });
    weft::set_immediate([&] { order += "immediate "; });
    weft::queue_microtask([&] { order += "microtask "; });
    weft::next_tick([&] { order += "tick "; });
  });
  std::puts(order.c_str());
  return order == "tick microtask immediate close timer" ? 0 : 1;
}
