#include "races.hpp"

#include <random>

#include <weft/offload.hpp>

namespace weft::test {

INSTANTIATE_TEST_SUITE_P(On, Race, ::testing::Values(Stage::simulator, Stage::threads),
                         [](const auto& stage) {
                           return stage.param == Stage::simulator ? "Simulator" : "Threads";
                         });

void Race::play(ext::FunctionRef<void()> scenario) {
  if (GetParam() == Stage::simulator) {
    for_seeds({.seeds = sanitized ? 20U : 200U}, scenario);
  } else {
    run({.loops = 2}, [&] { with_timeout(120s, scenario); });
  }
}

int Race::rounds(int few) { return GetParam() == Stage::simulator ? few : few * (sanitized ? 20 : 50); }

int Race::draw(int bound) {
  if (GetParam() == Stage::simulator) return static_cast<int>(testing::random(bound));
  thread_local std::minstd_rand engine(std::random_device{}());
  return static_cast<int>(engine() % bound);
}

void Race::dawdle() {
  shield([] {
    // Virtual time stands still until all wait, so only sleeps let timeouts race there.
    const int choice = draw(GetParam() == Stage::simulator ? 3 : 16);
    if (choice == 0) {
      sleep_for(100us * draw(3));
    } else if (choice % 2 == 1) {
      yield();
    }
  });
}

bool Race::hurry(ext::FunctionRef<void()> operation) {
  bool returned = false;
  const auto call = [&] {
    operation();
    returned = true;
  };
  if (draw(2) == 0 || ext::current_loop() == nullptr) {
    try {
      with_timeout(100us * draw(3), call);
    } catch (const TimedOut&) {
      EXPECT_FALSE(returned);
    }
  } else {
    const Task<> dropped = spawn_on(draw(2), call);
    yield();
    dawdle();
  }
  return returned;
}

bool Race::attempt(ext::FunctionRef<void()> operation) {
  if (draw(3) != 0) return hurry(operation);
  operation();
  return true;
}

void Race::together(int count, ext::FunctionRef<void(int)> work) {
  std::vector<Task<>> tasks;
  tasks.reserve(count);
  const int first = draw(6);
  for (int i = 0; i < count; ++i) {
    const int seat = first + i;
    tasks.push_back(spawn_on(seat % 2, [=] { seat % 3 == 0 ? blocking([&] { work(i); }) : work(i); }));
  }
  for (const Task<>& task : tasks) task.get();
}

bool heeds_cancellation(ext::FunctionRef<void()> operation) {
  CancelScope scope;
  scope.cancel();
  try {
    operation();
  } catch (const Cancelled&) {
    return true;
  }
  return false;
}

}  // namespace weft::test
