// How a thief judges its loot, in virtual time.
#include "loop/tact.hpp"

#include <weft/ext/biased_lock.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

using detail::Pace;

void rob(detail::Tact& tact, Delay lasting, std::uint64_t crossings) {
  tact.loot_taken();
  sleep_for(lasting);
  detail::bias.crossings += crossings;
  tact.loot_ended();
}

long respite_ms(const detail::Tact& tact, Pace victim) {
  const Stopwatch watch;
  while (!tact.allows(victim)) sleep_for(100us);
  return watch.ms();
}

TEST(Tact, EachPoorHaulDoublesTheRespiteUpToALimitAndAGoodOneEndsIt) {
  in_order([] {
    detail::Tact tact;
    for (const long expected : {1, 2, 4, 8, 16, 32, 32}) {
      rob(tact, 200us, 0);
      EXPECT_TRUE(tact.allows(Pace::brisk));
      EXPECT_EQ(respite_ms(tact, Pace::chatty), expected);
    }
    rob(tact, 5ms, 0);
    EXPECT_TRUE(tact.allows(Pace::chatty));
  });
}

TEST(Tact, LootThatKeepsCrossingSparesBriskLoopsButNeverSlowOnes) {
  in_order([] {
    detail::Tact tact;
    tact.loot_taken();
    sleep_for(2ms);
    EXPECT_FALSE(tact.regrets());
    sleep_for(2ms);
    detail::bias.crossings += 10'000;
    EXPECT_TRUE(tact.regrets());
    tact.loot_ended();
    EXPECT_FALSE(tact.allows(Pace::brisk));
    EXPECT_TRUE(tact.allows(Pace::slow));
  });
}

TEST(Tact, ARunOfTriflesBringsATruceEvenWithSlowLoopsButSeldom) {
  in_order([] {
    detail::Tact tact;
    const auto hauls_until_truce = [&](int operations) {
      int hauls = 0;
      for (; hauls < 1000 && tact.allows(Pace::slow); ++hauls) {
        tact.loot_taken();
        sleep_for(500us);
        tact.count(operations);
        tact.loot_ended();
      }
      return hauls;
    };
    EXPECT_EQ(hauls_until_truce(10), 1000);
    EXPECT_EQ(hauls_until_truce(5000), 16);
    EXPECT_EQ(respite_ms(tact, Pace::slow), 2);
    const Stopwatch watch;
    hauls_until_truce(5000);
    EXPECT_EQ(watch.ms(), 32);
  });
}

TEST(Tact, ASimulatedThiefNeverTires) {
  int stolen = 0;
  for_seeds({.seeds = 5, .loops = 2}, [&] {
    const TimePoint start = now();
    for (int task = 0; task < 400; ++task) {
      const Task<std::size_t> loot = spawn_anywhere([] { return this_loop::index(); });
      for (int turn = 0; turn < 50 && !loot.done(); ++turn) yield();
      if (task >= 300 && now() == start) stolen += static_cast<int>(loot.get());
    }
  });
  EXPECT_GT(stolen, 0);
}

}  // namespace
}  // namespace weft::test
