#include "actors/actors.hpp"

namespace weft::test {
namespace {

/// Whether the process shrinks to `limit` within some seconds.
bool shrinks_to(std::size_t limit) {
  for (int tries = 0; tries < 200 && resident_bytes() > limit; ++tries) sleep_for(50ms);
  return resident_bytes() <= limit;
}

TEST(Memory, GoesBackAfterASpikeOfActorsWhereverTheyEnd) {
  if (sanitized) GTEST_SKIP() << "the sanitizer keeps what is freed";
  run({.loops = 2, .stall_limit = 1h}, [] {
    constexpr std::size_t count = 400'000;
    std::vector<ActorRef<Doer>> actors(count);
    for (const std::size_t dropping_loop : {0, 1}) {
      const std::size_t before = resident_bytes();
      for (auto& actor : actors) actor = spawn_actor<Doer>();
      ASSERT_GT(resident_bytes(), before + count * 100);
      // In a scattered order, so that the last few, which stay in a loop's cache, lie in different slabs.
      spawn_on(dropping_loop, [&] {
        for (std::size_t step = 0; step < count; ++step) actors[step * 7919 % count] = {};
      }).get();
      EXPECT_TRUE(shrinks_to(before + count * 25)) << resident_bytes() - before;
    }
  });
}

}  // namespace
}  // namespace weft::test
