// A day of retries in virtual time, and a search of schedules that finds a race.
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/task.hpp>
#include <weft/testing.hpp>

using namespace std::chrono_literals;

void deposit_twice() {
  int balance = 0;
  const auto deposit = [&] {
    const int seen = balance;
    weft::checkpoint();  // like any wait that could finish at once, it may let other tasks run
    balance = seen + 1;
  };
  const weft::Task other = weft::spawn(deposit);
  deposit();
  other.get();
  if (balance != 2) throw std::runtime_error("a deposit was lost");
}

int main() {
  const auto elapsed = weft::testing::simulate({.seed = 1}, [] {
    const weft::TimePoint start = weft::now();
    for (int attempt = 0; attempt < 24; ++attempt) weft::sleep_for(1h);
    return weft::now() - start;
  });

  try {
    weft::testing::explore({.seeds = 1000}, deposit_twice);
  } catch (const weft::testing::SeedFailed& failure) {
    std::puts(failure.what());
    return elapsed == 24h ? 0 : 1;
  }
  return 1;
}
