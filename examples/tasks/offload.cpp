// Heavy work and a blocking call leave the loop free, and a time limit stops a job.
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/log.hpp>
#include <weft/offload.hpp>
#include <weft/parallel.hpp>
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

    std::vector<long> numbers(100'000);
    weft::parallel_for(0, numbers.size(),
                       [&](std::size_t i) { numbers[i] = 100'001 - static_cast<long>(i); });
    weft::parallel_sort(numbers);
    const std::vector<bool> verdicts = weft::parallel_map(numbers, is_prime);
    const long primes = weft::parallel_reduce(numbers, 0L, std::plus(), is_prime);

    weft::with_log_field("job", "primes", [&] {
      weft::log(weft::LogLevel::info, "counted", {{"found", std::to_string(primes)}});
    });
    return prime && is_prime(largest) && verdicts[0] && primes == 9592 ? 0 : 1;
  });
}
