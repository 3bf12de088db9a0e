// A budget: uploads of different sizes share 10 MB of buffer space.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include <weft/runtime.hpp>
#include <weft/scope.hpp>
#include <weft/semaphore.hpp>

using namespace std::chrono_literals;

int main() {
  int in_use = 0;
  int peak = 0;
  weft::run([&] {
    weft::Semaphore megabytes(10);
    const auto upload = [&](int size) {
      const weft::Permit permit = megabytes.permit(size);  // waits for all of them at once
      peak = std::max(peak, in_use += size);
      weft::sleep_for(1ms);
      in_use -= size;
    };
    weft::scope([&](weft::Scope& tasks) {
      for (const int size : {4, 4, 9, 1, 6, 3}) tasks.spawn([=] { upload(size); });
    });
  });
  std::printf("at most %d MB were in use\n", peak);
  return peak == 10 ? 0 : 1;
}
