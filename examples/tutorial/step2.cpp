#include <iostream>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

double read_sensor(std::chrono::milliseconds delay, double degrees) {
  weft::sleep_for(delay);
  return degrees;
}

int main() {
  weft::run([] {
    const weft::Task<double> hall = weft::spawn([] { return read_sensor(50ms, 19); });
    const weft::Task<double> attic = weft::spawn([] { return read_sensor(50ms, 23); });
    std::cout << (hall.get() + attic.get()) / 2 << '\n';

    try {
      weft::with_timeout(10ms, [] { read_sensor(1h, 8); });
    } catch (const weft::TimedOut&) {
      std::cout << "the cellar does not answer\n";
    }
  });
}
