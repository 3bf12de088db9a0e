// Background work gives way to the rest, and still gets done.
#include <iostream>

#include <weft/core.hpp>

using namespace std::chrono_literals;

long add_up() {
  long sum = 0;
  for (long i = 0; i < 10'000'000; ++i) {
    sum += i;
    weft::checkpoint();
  }
  return sum;
}

int main() {
  weft::run([] {
    const weft::Task<long> report = weft::spawn({.priority = weft::Priority::background}, add_up);
    for (int beat = 1; beat <= 3; ++beat) {
      weft::sleep_for(1ms);
      std::cout << "beat " << beat << '\n';
    }
    std::cout << "the sum is " << report.get() << '\n';
  });
}
