// The parts of stealing that no program can steer through the API.
#include <deque>
#include <thread>

#include "loop/sleeper_set.hpp"
#include "loop/steal_deque.hpp"
#include "loop/steal_trial.hpp"
#include "support/harness.hpp"

namespace weft::test {
namespace {

using detail::Progress;
constexpr std::chrono::nanoseconds window = detail::tuning::trial_window;

struct Item : ext::Runnable {
  Item() noexcept : Runnable(nullptr) {}
  std::atomic<int> taken{0};
};

TEST(StealDeque, AThiefTakesTheOlderHalfOfWhatHasWaited) {
  std::array<Item, 5> items;
  detail::StealDeque victim;
  detail::StealDeque thief;
  victim.push(items[0]);
  const std::int64_t mark = victim.mark();
  EXPECT_EQ(victim.pop_newest(), &items[0]);
  for (Item& item : items) victim.push(item);
  EXPECT_FALSE(thief.steal_from(victim, mark));

  EXPECT_TRUE(thief.steal_from(victim, victim.mark()));
  EXPECT_EQ(thief.size(), 3);
  EXPECT_EQ(thief.pop_oldest(), &items[0]);
  EXPECT_EQ(victim.pop_newest(), &items[4]);
  EXPECT_EQ(victim.pop_newest(), &items[3]);
  EXPECT_EQ(victim.pop_newest(), nullptr);
}

TEST(StealDeque, EachItemIsTakenOnceWhileItGrowsUnderAThief) {
  std::deque<Item> items(sanitized ? 50'000 : 1'000'000);
  const auto take = [](ext::Runnable* work) {
    return work != nullptr && ++static_cast<Item*>(work)->taken > 0;
  };
  detail::StealDeque victim;
  {
    const std::jthread robber([&](const std::stop_token& stop) {
      for (detail::StealDeque thief; !stop.stop_requested();) {
        thief.steal_from(victim, victim.mark());
        while (take(thief.pop_newest())) {
        }
      }
    });
    for (std::size_t i = 0; Item & item : items) {
      ++i % 7 == 0 ? victim.push_beneath(item, i % 5) : victim.push(item);
      if (i % 3 == 0) take(i % 2 == 0 ? victim.pop_newest() : victim.pop_oldest());
    }
  }
  while (take(victim.pop_newest())) {
  }
  for (const Item& item : items) ASSERT_EQ(item.taken, 1);
}

TEST(SleeperSet, FindsTheNextSleeperAndForgetsThoseThatHaveWoken) {
  detail::SleeperSet set(130);
  for (const std::size_t loop : {3, 9, 40, 129}) set.add(loop);
  const auto asked = [&](std::size_t near, std::size_t sleeper) {
    std::vector<std::size_t> loops;
    set.any_of(near, [&](std::size_t loop) {
      if (loops.empty() || loops.back() != loop) loops.push_back(loop);
      return loop == sleeper;
    });
    return loops;
  };
  EXPECT_EQ(asked(5, 40), (std::vector<std::size_t>{9, 40}));
  EXPECT_EQ(asked(5, 129), (std::vector<std::size_t>{40, 3, 129}));
  EXPECT_EQ(asked(5, 0), std::vector<std::size_t>{129});
  EXPECT_TRUE(asked(5, 0).empty());
}

/// One window later.
Progress& next_window(Progress& progress, std::chrono::nanoseconds each_operation,
                      std::int64_t crossings = 0) {
  progress.time += window;
  progress.operations += window / each_operation;
  progress.crossings += crossings;
  return progress;
}

TEST(StealTrial, DoubtsOnlyCheapWorkThatCrossesOrRunsDry) {
  const auto doubts = [](std::chrono::nanoseconds each_operation, std::int64_t crossings, int steals) {
    detail::StealTrial trial;
    Progress progress;
    trial.begin(progress);
    EXPECT_FALSE(trial.review(next_window(progress, each_operation, crossings)));
    for (int i = 0; i < steals; ++i) trial.count_steal();
    return trial.review(next_window(progress, each_operation, crossings)).has_value();
  };
  EXPECT_TRUE(doubts(40ns, 5000, 0));
  EXPECT_TRUE(doubts(40ns, 0, 5));
  EXPECT_FALSE(doubts(10ns, 3, 1));
  EXPECT_FALSE(doubts(5us, 500, 5));
}

/// How long the gate stays closed to thieves that did an operation in 40 ns.
std::chrono::nanoseconds closed_for(detail::StealGate& gate, Progress& progress,
                                    std::chrono::nanoseconds alone) {
  const TimePoint start = progress.time;
  for (gate.close(1.0 / 40); !gate.is_open();) gate.review(next_window(progress, alone));
  return progress.time - start;
}

TEST(StealGate, StaysClosedLongerEachTimeThatTheLoopIsFasterAlone) {
  detail::StealGate gate;
  Progress progress;
  const auto first = closed_for(gate, progress, 15ns);
  EXPECT_GE(first, detail::tuning::shortest_trial_interval);
  EXPECT_GT(closed_for(gate, progress, 15ns), 3 * first);
  for (int i = 0; i < 5; ++i)
    EXPECT_LE(closed_for(gate, progress, 15ns), detail::tuning::longest_trial_interval + 4 * window);
  EXPECT_FALSE(gate.stealing_pays(progress.time));
}

TEST(StealGate, OpensSoonIfTheLoopIsOrBecomesSlowerAlone) {
  detail::StealGate gate;
  Progress progress;
  EXPECT_LE(closed_for(gate, progress, 70ns), 4 * window);
  EXPECT_TRUE(gate.stealing_pays(progress.time + 1ms));

  gate.close(1.0 / 40);
  for (int i = 0; i < 5; ++i) gate.review(next_window(progress, 15ns));
  gate.review(next_window(progress, 10us));
  EXPECT_FALSE(gate.is_open());
  gate.review(next_window(progress, 10us));
  EXPECT_TRUE(gate.is_open());
}

}  // namespace
}  // namespace weft::test
