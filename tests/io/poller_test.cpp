#include <sys/utsname.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include <weft/offload.hpp>

#include "io/pair.hpp"
#include "servers/port.hpp"
#include "support/seccomp.hpp"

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

/// Listens on the port in the environment, and is killed while it waits for clients.
void die_listening() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet
  const auto port = static_cast<std::uint16_t>(std::stoi(std::getenv("TEST_PORT")));
  run({.loops = 1}, [&] {
    const Task<> accepting = spawn([listener = tcp::listen({.port = port})] { listener.accept(); });
    const Task<> receiving = spawn([socket = udp::bind({.port = port})] { socket.receive(); });
    sleep_for(5ms);
    static_cast<void>(raise(SIGKILL));
  });
}

TEST(Poller, LeavesNoPortTakenAfterAKill) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ReservedPort reserved;
  const std::uint16_t port = reserved.number();
  on_loops(1, [] {});
  if (IsSkipped()) return;
  // The child runs this test again, and keeps the parent's choice.
  setenv("TEST_PORT", std::to_string(port).c_str(), 0);  // NOLINT(concurrency-mt-unsafe): as above
  EXPECT_EXIT(die_listening(), ::testing::KilledBySignal(SIGKILL), "");
  unsetenv("TEST_PORT");  // NOLINT(concurrency-mt-unsafe): as above
  run({.loops = 1, .poller = PollerKind::epoll}, [&] {
    EXPECT_EQ(tcp::listen({.port = port}).port(), port);
    EXPECT_EQ(udp::bind({.port = port}).address().port(), port);
  });
}

/// How many of the machine's threads count as waiting for a disk.
std::size_t in_iowait() {
  std::ifstream stat("/proc/stat");
  std::size_t count = 0;
  for (std::string word; stat >> word && word != "procs_blocked";) {
  }
  stat >> count;
  return count;
}

TEST(Poller, AnIdleLoopDoesNotCountAsWaitingForADisk) {
  utsname system{};
  uname(&system);
  if (strverscmp(std::data(system.release), "6.15") < 0) GTEST_SKIP() << "io_uring needs Linux 6.15 for that";
  constexpr std::size_t loops = 16;
  on_loops(loops, [] {
    for (std::size_t loop = 0; loop < loops; ++loop) spawn_on(loop, [] { this_loop::poller(); }).get();
    sleep_for(50ms);
    await([] { return in_iowait() < loops / 2; });
  });
}

TEST(Poller, IsEpollWhereIoUringIsRefusedUnlessThatWasChosen) {
  std::thread([] {
    // Docker's default profile does this.
    if (!forbid_syscall(SYS_io_uring_setup, EPERM)) GTEST_SKIP() << "no seccomp";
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
