// Which loop a new connection goes to.
#include <atomic>
#include <deque>
#include <map>
#include <thread>
#include <vector>

#include "http/client.hpp"
#include "server/balancer.hpp"

namespace weft::test {
namespace {

using Counts = std::vector<std::size_t>;
using http::Server;

/// A balancer over loops whose load the test dictates.
struct Model {
  explicit Model(Counts its_counts) : counts(std::move(its_counts)), balancer(counts.size()) {}

  std::size_t update(const std::vector<ext::Load>& loads) {
    return balancer.update(loads, 1, [this](std::size_t loop) { return counts[loop]; });
  }

  const Counts& connect(int clients) {
    const auto look = [this](std::size_t loop) {
      ++looks;
      return counts[loop];
    };
    while (clients-- > 0) ++counts[balancer.choose(look)];
    return counts;
  }

  Counts counts;
  http::Balancer balancer;
  int looks = 0;
};

TEST(Balancer, SpreadsABurstEvenlyAndLooksAtTwoLoopsForEachClient) {
  for (const std::size_t loops : {2, 4, 64}) {
    Model model{Counts(loops)};
    EXPECT_EQ(model.connect(64), Counts(loops, 64 / loops));
    EXPECT_EQ(model.looks, 2 * 64);
  }
}

TEST(Balancer, AmongCalmLoopsPrefersFewerConnections) {
  Model model({30, 0, 30});
  model.update({{.busy = 0.1F}, {.busy = 0.4F}, {}});
  EXPECT_EQ(model.connect(30), Counts({30, 30, 30}));
}

TEST(Balancer, PrefersACalmLoopWithManyConnectionsToABusyOneWithFew) {
  Model model({1, 1000});
  model.update({{.busy = 1}, {.busy = 0.1F}});
  EXPECT_EQ(model.connect(32), Counts({1, 1032}));
}

TEST(Balancer, ASmallDifferenceInLoadDoesNotSendAWholeBurstOneWay) {
  Model model({0, 0});
  model.update({{.busy = 0.72F}, {.busy = 0.77F}});
  EXPECT_EQ(model.connect(64), Counts({34, 30}));
}

TEST(Balancer, FindsTheOneLoopThatIsNotStalled) {
  Model model{Counts(64)};
  std::vector<ext::Load> loads(64, {.stalled = true});
  loads[37] = {.busy = 1};
  EXPECT_EQ(model.update(loads), 37);
  EXPECT_EQ(model.connect(500)[37], 500);
  EXPECT_TRUE(model.balancer.is_far_behind(0, 37));
  EXPECT_FALSE(model.balancer.is_far_behind(0, 1));
}

http::Router loop_routes() {
  http::Router routes;
  routes.get("/", [](http::Request&) { return std::to_string(this_loop::index()); });
  return routes;
}

/// Holds a loop from its construction to its destruction, as a handler that never waits would.
class Stall {
 public:
  Stall(std::size_t loop, bool spins)
      : task_(spawn_on(loop, [this, spins] {
          for (held_ = true; held_;) spins ? void() : held_.wait(true);
        })) {
    await([this] { return held_.load(); });
  }
  Stall(const Stall&) = delete;
  Stall& operator=(const Stall&) = delete;
  ~Stall() {
    held_ = false;
    held_.notify_one();
  }

 private:
  std::atomic<bool> held_ = false;
  Task<> task_;
};

TEST(Balance, ABurstOfConnectionsSpreadsEvenly) {
  testing::simulate({.loops = 4, .chaos = false}, [] {
    const Server server = http::listen({}, loop_routes());
    std::deque<Client> clients;
    for (int i = 0; i < 64; ++i) clients.emplace_back(server);
    std::map<std::string, int> counts;
    for (Client& client : clients) ++counts[client.ask(request("GET /")).body];
    ASSERT_EQ(counts.size(), 4);
    for (const auto& [loop, count] : counts) EXPECT_EQ(count, 16) << loop;
  });
}

TEST(Balance, NoClientWaitsForAStalledLoopEvenIfItCalledListen) {
  for (const bool spins : {false, true}) {
    on_loops(3, [&] {
      const Server server = spawn_on(1, [] { return http::listen({}, loop_routes()); }).take();
      EXPECT_EQ(Client(server).ask(request("GET /")).status, 200);
      const Stall home(1, spins);
      for (int i = 0; i < 6; ++i) EXPECT_NE(Client(server).ask(request("GET /")).body, "1");
      const Stall other(2, spins);
      for (int i = 0; i < 6; ++i) EXPECT_EQ(Client(server).ask(request("GET /")).body, "0");
    });
  }
}

TEST(Balance, TheOtherLoopsServeIfTheCallerOfListenNeverYields) {
  on_loops(2, [] {
    const Server server = http::listen({}, loop_routes());
    std::atomic<bool> answered = false;
    const Task<> asking = spawn_on(1, [&] {
      const auto release = defer([&] { answered = true; });
      with_timeout(20s, [&] { EXPECT_EQ(Client(server).ask(request("GET /")).body, "1"); });
    });
    while (!answered) std::this_thread::sleep_for(1ms);
    asking.get();
  });
}

TEST(Balance, ALoopThatHasRecoveredGetsClientsAgain) {
  on_loops(2, [] {
    const Server server = http::listen({}, loop_routes());
    {
      const Stall stall(1, false);
      for (int i = 0; i < 4; ++i) EXPECT_EQ(Client(server).ask(request("GET /")).body, "0");
    }
    await([&] { return Client(server).ask(request("GET /")).body == "1"; });
  });
}

}  // namespace
}  // namespace weft::test
