// A retry that applies a payment twice, the seed that shows it, and the fix.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>

#include <weft/http.hpp>
#include <weft/mutex.hpp>
#include <weft/retry.hpp>
#include <weft/testing/network.hpp>

using namespace std::chrono_literals;
namespace http = weft::http;
namespace testing = weft::testing;

struct Bank {
  void pay(const http::Request& /*request*/) {
    balance -= 10;
    testing::record("takes 10, which leaves " + std::to_string(balance));
  }

  std::atomic<int> balance = 100;
};

void pay_bill(const http::Client& client) {
  weft::retry({.attempts = 10, .attempt_timeout = 2s}, [&] {
    client.post("http://bank/payments", "10", {{"Idempotency-Key", "bill-17"}}).expect_ok();
  });
}

struct CarefulBank : Bank {
  void pay(const http::Request& request) {
    const std::lock_guard lock(mutex);
    if (keys.emplace(request.header("Idempotency-Key").value()).second) Bank::pay(request);
  }

  weft::Mutex mutex;
  std::set<std::string> keys;
};

template <class AnyBank>
void pay_over_a_bad_link() {
  AnyBank bank;
  const testing::Host server("bank", [&] {
    http::Router routes;
    routes.post("/payments", [&](http::Request& request) {
      bank.pay(request);
      return "paid";
    });
    http::serve({.host = "0.0.0.0", .port = 80}, routes);
  });
  testing::set_link("main", server, {.latency = 20ms, .loss = 0.05, .resets = 0.05});

  pay_bill(http::Client());
  if (bank.balance != 90) throw std::runtime_error("the balance is " + std::to_string(bank.balance));
}

int main() {
  try {
    testing::explore({.seeds = 200}, pay_over_a_bad_link<Bank>);
    return 1;
  } catch (const testing::SeedFailed& failure) {
    std::puts(failure.what());
  }
  testing::explore({.seeds = 200}, pay_over_a_bad_link<CarefulBank>);
  std::puts("The careful bank passes.");
}
