// The ledger of examples/ledger, through crashes.
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <weft/actor.hpp>
#include <weft/testing/network.hpp>

#include "explore.hpp"
#include "ledger/routes.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

using ledger::Account;
using Accounts = entities::Entities<Account>;

constexpr std::size_t account_count = 3;

/// A deposit if both accounts are the same, and else a transfer.
struct Order {
  std::size_t from;
  std::size_t to;
  std::int64_t amount;
  std::string id;
};

/// How the clients reach the ledger. Each call throws if there is no answer.
struct Access {
  /// False if the order was rejected.
  std::function<bool(const Order&)> place;
  std::function<std::int64_t(const std::string& account)> balance;
};

auto until_answered(const auto& call) {
  for (;; sleep_for(1ms * (1 + testing::random(5)))) {
    try {
      return call();
    } catch (const std::runtime_error& error) {
      testing::record(error.what());
    }
  }
}

/// Clients repeat their orders until they are answered, while `disturb` is called again and again. In the end
/// each order that was accepted has counted once, and no other has counted.
void trade(const Access& access, const std::function<void()>& disturb) {
  std::array<std::int64_t, account_count> expected{};
  std::vector<Task<>> clients;
  for (const char name : {'a', 'b', 'c'}) {
    clients.push_back(spawn([&, name] {
      for (int i = 0; i < 4; ++i) {
        Order order{testing::random(account_count), testing::random(account_count),
                    static_cast<std::int64_t>(1 + testing::random(100)), name + std::to_string(i)};
        if (i == 0) order.to = order.from;
        if (!until_answered([&] { return access.place(order); })) continue;
        expected[order.to] += order.amount;
        if (order.from != order.to) expected[order.from] -= order.amount;
      }
    }));
  }
  for (int i = 0; i < 4; ++i) {
    sleep_for(1ms * testing::random(6));
    dawdle();
    disturb();
  }
  for (const Task<>& client : clients) client.get();
  sleep_for(10s);
  disturb();
  for (std::size_t account = 0; account < account_count; ++account) {
    const std::int64_t found = until_answered([&] { return access.balance(std::to_string(account)); });
    require(found == expected[account] && found >= 0, "account " + std::to_string(account) + " has " +
                                                          std::to_string(found) + " and not " +
                                                          std::to_string(expected[account]));
  }
}

entities::Options some_options() { return {.max_active = testing::random(2) == 0 ? 1U : 100U}; }

void trade_through_crashes() {
  const entities::Memory store;
  std::optional<Accounts> accounts;
  testing::Host server("ledger", [&] {
    entities::Host host(store);
    accounts = host.open<Account>("account", some_options());
    wait_for_ever();
  });
  const auto place = [&](const Order& order) {
    const auto from = Accounts(*accounts)[std::to_string(order.from)];
    try {
      if (order.from == order.to) {
        from.ask(ledger::Deposit{order.amount}, {.request_id = order.id});
      } else {
        from.ask(ledger::Transfer{std::to_string(order.to), order.amount}, {.request_id = order.id});
      }
      return true;
    } catch (const entities::Rejected&) {
      return false;
    }
  };
  const auto balance = [&](const std::string& key) {
    return Accounts(*accounts)[key].ask(ledger::Balance{});
  };
  // A call that comes during a start waits for it, as one over a network would.
  const auto on_server = [&](const auto& call) {
    return server.run([&] {
      while (!accounts) sleep_for(1ms);
      return call();
    });
  };
  trade({[&](const Order& order) { return on_server([&] { return place(order); }); },
         [&](const std::string& key) { return on_server([&] { return balance(key); }); }},
        [&] {
          server.crash();
          accounts.reset();
          server.restart();
        });
}

TEST(Entities, ExploreTheLedgerThroughCrashes) { explore(100, trade_through_crashes); }

void trade_over_http() {
  const entities::Memory store;
  testing::Host server("ledger", [&] {
    entities::Host host(store);
    const http::Server listening = http::listen(
        {.host = "0.0.0.0", .port = 80}, ledger::routes_for(host.open<Account>("account", some_options())));
    wait_for_ever();
  });
  const http::Client client({.timeout = 30ms});
  const auto send = [&](const char* method, const std::string& path, const std::string& id) {
    http::ClientResponse response = client.send(
        {.method = method, .url = "http://ledger/accounts/" + path, .headers = {{"Idempotency-Key", id}}});
    if (response.status() != 409) response.expect_ok();
    return response;
  };
  const auto place = [&](const Order& order) {
    const std::string action =
        order.from == order.to ? "/deposit?" : "/transfer?to=" + std::to_string(order.to) + '&';
    const std::string path = std::to_string(order.from) + action + "amount=" + std::to_string(order.amount);
    return send("POST", path, order.id).status() == 200;
  };
  const auto balance = [&](const std::string& key) {
    return std::stoll(std::string(send("GET", key, "none").body().view()));
  };
  trade({place, balance}, [&] {
    switch (testing::random(5)) {
      case 0: return testing::set_link(server, "main", {.loss = 0.05, .resets = 0.05});
      case 1: testing::partition_one_way(server, "main"); break;
      case 2: testing::partition(server, "main"); break;
      default: server.crash();
    }
    sleep_for(1ms * testing::random(50));
    testing::heal_all();
    if (!server.up()) server.restart();
  });
}

TEST(Entities, ExploreTheLedgerOverHttp) { explore(100, trade_over_http); }

TEST(Entities, ACrashedHostStoresNoMore) {
  explore(10, [] {
    const entities::Memory store;
    testing::Host server("ledger", [&] {
      entities::Host host(store);
      const Accounts accounts = host.open<Account>("account");
      accounts["a"].ask(ledger::Deposit{1});
      const auto cleanup = defer([&] { accounts["a"].ask(ledger::Deposit{100}); });
      wait_for_ever();
    });
    sleep_for(1s);
    server.restart();
    sleep_for(1s);
    server.crash();
    entities::Host host(store);
    EXPECT_EQ(host.open<Account>("account")["a"].ask(ledger::Balance{}), 2);
  });
}

TEST(Entities, SqliteIsRefused) {
  in_order([] {
    EXPECT_PRED2(contains, thrown_by([] { const entities::Host host("ledger.db"); }), "cannot do real I/O");
  });
}

struct Listener {
  int number;
  void handle(const std::string& /*news*/) const { testing::record(std::to_string(number)); }
};

TEST(Entities, ASeedReplaysWhereverObjectsLie) {
  std::vector<std::string> clutter;
  const auto log_of = [&](std::uint64_t seed) {
    return testing::simulate({.seed = seed}, [&] {
      seed % 2 == 0 ? trade_through_crashes() : trade_over_http();
      const Topic<std::string> topic;
      for (int number = 0; number < 20; ++number) {
        clutter.emplace_back(clutter.size() * 37 % 900, 'x');
        topic.subscribe(spawn_actor<Listener>(number));
      }
      topic.publish(std::string(30'000, 'x'));
      sleep_for(1s);
      return testing::event_log() + std::to_string(testing::random(1'000'000));
    });
  };
  for (std::uint64_t seed = 0; seed < 10; ++seed) EXPECT_EQ(log_of(seed), log_of(seed));
}

}  // namespace
}  // namespace weft::test
