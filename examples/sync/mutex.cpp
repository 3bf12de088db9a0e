// A lock that is held across a wait: of ten withdrawals on all loops, only those that are covered succeed.
#include <chrono>
#include <cstdio>

#include <weft/mutex.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

using namespace std::chrono_literals;

struct Account {
  void withdraw(int amount) {
    const std::lock_guard lock(mutex);
    if (balance < amount) return;
    weft::sleep_for(1ms);  // the loop runs other tasks meanwhile
    balance -= amount;
  }

  weft::Mutex mutex;
  int balance = 100;
};

int main() {
  Account account;
  weft::run([&] {
    weft::scope([&](weft::Scope& tasks) {
      for (int i = 0; i < 10; ++i) tasks.spawn_anywhere([&] { account.withdraw(30); });
    });
  });
  std::printf("%d is left\n", account.balance);
  return account.balance == 10 ? 0 : 1;
}
