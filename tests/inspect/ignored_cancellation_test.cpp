#include <weft/cancel.hpp>

#include "stuck.hpp"

namespace weft::test {
namespace {

void retry_until(const bool& done) {
  while (!done) {
    try {
      sleep_for(1h);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the mistake under test
    }
  }
}

TEST(IgnoredCancellation, LetsOtherWorkRunAndIsReportedOnce) {
  const Stalls log;
  testing::simulate({.loops = 1}, [] {
    bool done = false;
    const Task<> stubborn =
        spawn({.name = "legacy"}, [&] { with_timeout(10ms, [&] { retry_until(done); }); });
    sleep_for(20ms);
    done = true;
  });
  ASSERT_EQ(Stalls::reports.size(), 1);
  EXPECT_TRUE(contains(Stalls::reports[0]["message"], "keeps catching Cancelled"));
  EXPECT_EQ(Stalls::reports[0]["source"], "task legacy");
}

TEST(IgnoredCancellation, IsNotSeenInManyTimeoutsThatEachEnd) {
  const Stalls log;
  testing::simulate({.loops = 1}, [] {
    for (int i = 0; i < 5'000; ++i) EXPECT_THROW(with_timeout(1ms, wait_for_ever), TimedOut);
  });
  EXPECT_TRUE(Stalls::reports.empty());
}

}  // namespace
}  // namespace weft::test
