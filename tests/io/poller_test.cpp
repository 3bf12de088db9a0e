#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <thread>

#include <weft/offload.hpp>

#include "io/pair.hpp"

namespace weft::test {
namespace {

TEST(Poller, FollowsTheOptionAndThenTheEnvironment) {
  EXPECT_EQ(run({.poller = PollerKind::epoll}, [] { return this_loop::poller(); }), PollerKind::epoll);
  on_loops(1, [] {
    const char* chosen = std::getenv("WEFT_POLLER");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    const std::string_view name = to_string(this_loop::poller());
    EXPECT_TRUE(chosen != nullptr ? name == chosen : name == "epoll" || name == "io_uring") << name;
  });
  EXPECT_THROW(this_loop::poller(), std::logic_error);
}

/// Makes `io_uring_setup` fail on the calling thread, as Docker's default profile does.
bool forbid_io_uring() {
  std::array<sock_filter, 4> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{.len = steps.size(), .filter = steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(Poller, IsEpollWhereIoUringIsRefusedUnlessThatWasChosen) {
  std::thread([] {
    if (!forbid_io_uring()) GTEST_SKIP() << "no seccomp";
    EXPECT_EQ(thrown_by([] { run({.loops = 1, .poller = PollerKind::io_uring}, [] { tcp::listen(); }); }),
              "io_uring is not available: io_uring_setup: Operation not permitted");
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running
    const char* chosen = std::getenv("WEFT_POLLER");
    const std::string saved = chosen != nullptr ? chosen : "";
    unsetenv("WEFT_POLLER");
    EXPECT_EQ(run({.loops = 1}, [] { return this_loop::poller(); }), PollerKind::epoll);
    if (!saved.empty()) setenv("WEFT_POLLER", saved.c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
  }).join();
}

TEST(Poller, WakesForTimersAndForOtherThreads) {
  on_loops(1, [] {
    this_loop::poller();
    for (int i = 0; i < 20; ++i) {
      const Stopwatch watch;
      with_timeout(1h, [] { blocking([] { std::this_thread::sleep_for(200us); }); });
      sleep_for(1ms);
      EXPECT_GE(watch.ms(), 1);
    }
  });
}

TEST(Poller, UsesNoCpuWhileIdle) {
  on_loops(1, [] {
    const auto cpu_time = [] {
      timespec time{};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
      return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    // One socket cannot send, one has stopped receiving, and one is at its end.
    const Pair full;
    const Pair ended;
    full.near.write("x");
    full.far.read();
    fill(full.near);
    ended.near.close();
    ended.far.read();
    sleep_for(50ms);
    const auto before = cpu_time();
    sleep_for(200ms);
    EXPECT_LT(cpu_time() - before, 20ms);
    full.far.close();
    EXPECT_THROW(full.near.close(), std::system_error);
  });
}

}  // namespace
}  // namespace weft::test
