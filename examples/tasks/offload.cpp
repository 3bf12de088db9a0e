// Heavy work and a blocking call leave the loop free, and a time limit stops a job.
#include <chrono>
#include <cstdio>
#include <thread>

#include <weft/cancel.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

bool is_prime(long n) {
  for (long divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return true;
}

int main() {
  return weft::run([] {
    const bool prime = weft::offload([] { return is_prime(1'000'000'007); });
    weft::blocking([] { std::this_thread::sleep_for(1ms); });

    long largest = 2;
    try {
      weft::with_timeout(5ms, [&] {
        weft::offload([&] {
          for (long n = 3;; n += 2) {
            weft::checkpoint();  // throws once the caller is cancelled
            if (is_prime(n)) largest = n;
          }
        });
      });
    } catch (const weft::TimedOut&) {
      std::printf("got as far as %ld\n", largest);
    }
    return prime && is_prime(largest) ? 0 : 1;
  });
}
