#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <weft/event.hpp>
#include <weft/loop_local.hpp>
#include <weft/resource_pool.hpp>

#include "races.hpp"

namespace weft::test {
namespace {

/// Counts itself in a gauge, and cannot be moved.
struct Connection {
  Connection(Gauge& gauge, int its_id) : alive(gauge), id(its_id) { alive.enter(); }
  Connection(Connection&&) = delete;
  ~Connection() { alive.leave(); }

  Gauge& alive;
  int id;
  bool busy = false;
};

TEST(Pool, MakesResourcesOnDemandUpToItsLimitAndReusesThem) {
  in_order([] {
    Gauge alive;
    int made = 0;
    const Pool pool(2, [&] { return Connection(alive, ++made); });
    EXPECT_FALSE(pool.try_acquire());
    Lease<Connection> first = pool.acquire();
    Lease<Connection> second = pool.acquire();
    const auto third = started([=] { return pool.acquire()->id; });
    EXPECT_FALSE(third.done());
    second.release();
    EXPECT_FALSE(pool.try_acquire()) << "it belongs to the waiter";
    EXPECT_EQ(third.get(), 2);
    first = {};
    EXPECT_EQ(pool.idle(), 2);
    EXPECT_EQ(pool.try_acquire()->id, 1);
    EXPECT_EQ(made, 2);
  });
}

TEST(Pool, AFailureACancellationOrADiscardLetsTheNextCallerTry) {
  in_order([] {
    int calls = 0;
    const Pool<int> pool(1, [&] {
      const int call = ++calls;
      sleep_for(1s);
      if (call == 1) throw std::runtime_error("refused");
      return call;
    });
    const auto failed = started([=] { return *pool.acquire(); });
    const auto cancelled = started([=] { return *pool.acquire(); });
    const auto discarding = started([=] { pool.acquire().discard(); });
    const auto last = started([=] { return *pool.acquire(); });
    EXPECT_THROW(failed.get(), std::runtime_error);
    settle();
    cancelled.cancel();
    EXPECT_EQ(last.get(), 4);
  });
}

TEST(Pool, ALeaseOutlivesThePool) {
  Gauge alive;
  Lease<Connection> lease = Pool(1, [&] { return Connection(alive, 7); }).acquire();
  EXPECT_EQ(lease->id, 7);
  lease.release();
  EXPECT_EQ(alive.level(), 0);
  EXPECT_TRUE(contains(thrown_by([&] { lease->busy = true; }), "empty Lease"));
  EXPECT_TRUE(contains(thrown_by([] { Pool(0, [] { return 1; }).idle(); }), "at least 1, not 0"));
}

TEST_P(Race, APoolKeepsItsLimitAndLeasesEachResourceToOne) {
  struct Refused {};
  struct SlowToClose : Connection {
    using Connection::Connection;
    ~SlowToClose() { dawdle(); }
  };
  play([] {
    Gauge alive;
    {
      const Pool pool(2, [&] {
        dawdle();
        checkpoint();
        if (draw(4) == 0) throw Refused();
        return SlowToClose(alive, 0);
      });
      together(5, [&](int) {
        for (int round = 0; round < rounds(6); ++round) {
          Lease<SlowToClose> lease;
          attempt([&] {
            try {
              lease = pool.acquire();
            } catch (const Refused&) {
              lease = pool.try_acquire();
            }
          });
          if (!lease) continue;
          EXPECT_LE(alive.level(), 2);
          EXPECT_FALSE(std::exchange(lease->busy, true));
          dawdle();
          lease->busy = false;
          if (draw(3) == 0) lease.discard();
        }
      });
      EXPECT_EQ(pool.idle(), alive.level());
    }
    EXPECT_EQ(alive.level(), 0);
  });
}

/// Checks that it dies on the loop that made it, and waits as it does.
struct Resident {
  explicit Resident(Gauge& gauge) : alive(gauge) { alive.enter(); }
  Resident(Resident&&) = delete;
  ~Resident() {
    shield([] { sleep_for(100us); });
    EXPECT_EQ(ext::current_loop(), home);
    alive.leave();
  }

  Gauge& alive;
  ext::Loop* home = ext::current_loop();
  int uses = 0;
};

TEST(LoopLocal, EachLoopOfSuccessiveRuntimesGetsAFreshValue) {
  Gauge alive;
  const LoopLocal local([&] { return Resident(alive); });
  for (int round = 0; round < 3; ++round) {
    run({.loops = 3}, [&] {
      EXPECT_EQ(++local->uses, 1);
      EXPECT_EQ(spawn_on(2, [&] { return ++local->uses; }).get(), 1);
      EXPECT_EQ(++local->uses, 2);
      EXPECT_EQ(alive.level(), 2) << "the second loop has not asked";
    });
    EXPECT_EQ(alive.level(), 0);
  }
  EXPECT_TRUE(contains(thrown_by([&] { local.get(); }), "LoopLocal::get"));
}

TEST(LoopLocal, TwoRuntimesShareNothing) {
  Gauge alive;
  std::optional<LoopLocal<Resident>> local(std::in_place, [&] { return Resident(alive); });
  const auto use = [&] { return ++local->get().uses; };
  Runtime first({.loops = 1});
  Runtime second({.loops = 1});
  EXPECT_EQ(first.block_on(use), 1);
  EXPECT_EQ(second.block_on(use), 1);
  first.shutdown();
  EXPECT_EQ(alive.level(), 1);
  EXPECT_EQ(second.block_on(use), 2);
  local.reset();
  EXPECT_EQ(alive.level(), 0);
}

TEST(LoopLocal, ValuesOutliveTasksAndGoNewestFirst) {
  std::string order;
  const auto noting = [&](char name) {
    return std::shared_ptr<void>(nullptr, [&, name](void*) { order += name; });
  };
  const LoopLocal inner([&] { return noting('i'); });
  const LoopLocal outer([&] {
    inner.get();
    return noting('o');
  });
  Event never_set;
  in_order([&] {
    outer.get();
    started([&] {
      const auto task = noting('t');
      never_set.wait();
    }).detach();
  });
  EXPECT_EQ(order, "toi");
}

TEST(LoopLocal, AFactoryThatThrowsWaitsOrRecursesLeavesNothingBehind) {
  in_order([] {
    int calls = 0;
    const LoopLocal<int> local([&]() -> int {
      if (++calls == 1) throw std::runtime_error("failed");
      if (calls == 2) yield();
      return calls == 3 ? *local : calls;
    });
    EXPECT_THROW(local.get(), std::runtime_error);
    EXPECT_THROW(local.get(), std::logic_error);
    EXPECT_TRUE(contains(thrown_by([&] { local.get(); }), "being made"));
    EXPECT_EQ(*local, 4);
    EXPECT_EQ(*LoopLocal<int>(), 0);
  });
}

TEST_P(Race, EachLoopLocalValueGoesOnceAndAtHome) {
  play([] {
    for (int round = 0; round < rounds(2); ++round) {
      Gauge alive;
      std::vector<std::optional<LoopLocal<Resident>>> handles(4, LoopLocal([&] { return Resident(alive); }));
      together(4, [&](int i) {
        dawdle();
        if (ext::current_loop() != nullptr) {
          EXPECT_EQ(handles[i]->get().home, ext::current_loop());
          EXPECT_LE(alive.level(), 2);
        }
        handles[i].reset();
      });
      ASSERT_EQ(alive.level(), 0);
    }
  });
}

TEST(LoopLocal, TheLastHandleMayGoWhileTheRuntimeEnds) {
  for (int round = 0; round < 50; ++round) {
    Gauge alive;
    std::optional<LoopLocal<Resident>> local(std::in_place, [&] { return Resident(alive); });
    Event used;
    const std::jthread dropper([&] {
      used.wait();
      local.reset();
      EXPECT_EQ(alive.level(), 0);
    });
    run({.loops = 2}, [&] {
      local->get();
      spawn_on(1, [&] { local->get(); }).get();
      used.set();
    });
    EXPECT_EQ(alive.level(), 0);
  }
}

}  // namespace
}  // namespace weft::test
