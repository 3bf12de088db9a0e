// A time limit cancels a block, whose cleanup may still wait.
#include <chrono>
#include <cstdio>

#include <weft/cancel.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

int main() {
  bool rolled_back = false;
  const auto roll_back = [&] {
    weft::sleep_for(1ms);
    rolled_back = true;
  };
  const auto commit = [] { weft::sleep_for(1h); };
  weft::run([&] {
    try {
      weft::with_timeout(5ms, [&] {
        auto undo = weft::defer(roll_back);
        commit();
        undo.dismiss();
      });
    } catch (const weft::TimedOut&) {
      std::puts("timed out, and rolled back");
    }
  });
  return rolled_back ? 0 : 1;
}
