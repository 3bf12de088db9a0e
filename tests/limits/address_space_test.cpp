#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <system_error>
#include <vector>

#include <weft/event.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

/// Lets the process grow by 256 MiB, as that column of statm counts it.
void cap(decltype(RLIMIT_AS) resource, int statm_column) {
  std::size_t pages = 0;
  std::ifstream statm("/proc/self/statm");
  for (int column = 0; column <= statm_column; ++column) statm >> pages;
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = pages * getpagesize() + (std::size_t{256} << 20);
  setrlimit(resource, &limit);
}

/// Exits with zero if some tasks wait, the rest fail with the documented error, and the runtime recovers.
[[noreturn]] void outgrow(decltype(RLIMIT_AS) resource, int statm_column) {
  int refused = 0;
  std::vector<Task<>> tasks(5'000);
  run({.loops = 1}, [&] {
    cap(resource, statm_column);
    Event go;
    for (Task<>& task : tasks) task = spawn([&] { go.wait(); });
    yield();
    go.set();
    for (const Task<>& task : tasks) {
      try {
        task.get();
      } catch (const std::system_error& error) {
        refused += contains(error.what(), "cannot map a stack");
      }
    }
    spawn(yield).get();
  });
  _exit(refused > 3'000 && refused < 4'900 ? 0 : 1);
}

TEST(AddressSpaceDeathTest, TasksPastALimitFailAndTheRuntimeRecovers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(outgrow(RLIMIT_AS, 0), ::testing::ExitedWithCode(0), "");
  EXPECT_EXIT(outgrow(RLIMIT_DATA, 5), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace weft::test
