#include <array>
#include <thread>

#include <weft/ext/biased_lock.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "support/harness.hpp"
#include "support/seccomp.hpp"

namespace weft::test {
namespace {

struct Account {
  ext::BiasedLock lock;
  long first = 0;
  long second = 0;
};

/// The fence keeps the two halves apart, so that an intruder would see them differ.
bool deposit(Account& account) {
  const ext::BiasedGuard guard(account.lock);
  const bool whole = account.first++ == account.second;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++account.second;
  return whole;
}

// Each loop gets its own locks biased to it, and now and then another loop or a plain thread takes one.
TEST(BiasedLock, ExcludesThoseWhoTakeItFromTheLoopThatItIsBiasedTo) {
  constexpr long rounds = sanitized ? 400'000 : 10'000'000;
  std::array<Account, 4> accounts;
  std::atomic<long> deposits{0};
  const auto work = [&](std::size_t own) {
    long whole = 0;
    for (long i = 0; i < rounds; ++i) {
      const std::size_t side = i % 30'011 == 0 ? 1 - own : own;
      whole += deposit(accounts[2 * side + i % 2]) ? 1 : 0;
    }
    EXPECT_EQ(whole, rounds);
    deposits += rounds;
  };
  {
    const std::jthread stranger([&](const std::stop_token& stop) {
      for (std::size_t i = 0; !stop.stop_requested(); ++i, ++deposits) {
        EXPECT_TRUE(deposit(accounts[i % accounts.size()]));
        std::this_thread::sleep_for(1ms);
      }
    });
    run({.loops = 2}, [&] {
      const auto other = spawn_on(1, [&] { work(1); });
      work(0);
      other.get();
    });
  }
  long total = 0;
  for (const Account& account : accounts) total += account.second;
  EXPECT_EQ(total, deposits);
}

TEST(BiasedLock, IsTakenFromAStuckLoopInASandboxThatForbidsMembarrier) {
  constexpr long rounds = 100'000;
  Account account;
  run({.loops = 1}, [&] {
    for (long i = 0; i < rounds; ++i) deposit(account);
    std::jthread([&] {
      static_cast<void>(forbid_syscall(SYS_membarrier, EPERM));
      EXPECT_TRUE(deposit(account));
    }).join();
    EXPECT_TRUE(deposit(account));
  });
  EXPECT_EQ(account.second, rounds + 2);
}

}  // namespace
}  // namespace weft::test
