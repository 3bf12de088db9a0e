// The first failure in a scope cancels its other tasks.
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>

using namespace std::chrono_literals;

int main() {
  return weft::run([] {
    try {
      weft::scope([](weft::Scope& tasks) {
        tasks.spawn([] { weft::sleep_for(1h); });
        tasks.spawn([] { throw std::runtime_error("disk full"); });
      });
    } catch (const std::runtime_error& error) {
      std::puts(error.what());  // both tasks have ended
      return 0;
    }
    return 1;
  });
}
