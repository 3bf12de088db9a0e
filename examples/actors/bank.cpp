// One actor for each account, made on first use. Transfers run in every direction at once, and no money is
// made or lost.
#include <cstdio>
#include <stdexcept>
#include <string>

#include <weft/weft.hpp>

struct Account;

struct Deposit {
  long amount;
};
struct Transfer {
  weft::ActorRef<Account> to;
  long amount;
};
struct Balance {};

struct Overdrawn : std::runtime_error {
  Overdrawn() : std::runtime_error("there is not enough money") {}
};

struct Account {
  long balance;

  void handle(Deposit deposit) { balance += deposit.amount; }
  long handle(Balance) const { return balance; }

  // Two accounts that asked each other would deadlock. So the other account answers the customer.
  void handle(const Transfer& transfer, weft::Reply<> reply) {
    if (balance < transfer.amount) throw Overdrawn();
    balance -= transfer.amount;
    transfer.to.forward(Deposit{transfer.amount}, std::move(reply));
  }
};

int main() {
  const long total = weft::run([] {
    const weft::Registry<int, Account> accounts;
    const auto account = [&](int number) { return accounts.get_or_spawn(number, 100L); };

    weft::scope([&](weft::Scope& customers) {
      for (int customer = 0; customer < 1000; ++customer) {
        customers.spawn_anywhere([&, customer] {
          try {
            account(customer % 10).ask(Transfer{account(customer % 7), customer % 90});
          } catch (const Overdrawn&) {  // NOLINT(bugprone-empty-catch): the customer goes away
          }
        });
      }
    });

    long sum = 0;
    for (int number = 0; number < 10; ++number) sum += account(number).ask(Balance{});
    return sum;
  });
  std::printf("the bank holds %ld\n", total);
  return total == 1000 ? 0 : 1;
}
