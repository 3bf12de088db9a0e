// Stacks: their guards, their number, and what a switch between them must keep.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <exception>
#include <fstream>
#include <string>
#include <vector>

#include <weft/callbacks.hpp>
#include <weft/generator.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

template <std::size_t Frame>
[[gnu::noinline]] std::size_t descend(std::size_t bytes) {
  std::array<volatile char, Frame> frame;
  frame[0] = 1;
  asm volatile("" : : "r"(frame.data()));  // Or Clang keeps only that byte.
  const std::size_t below = bytes <= Frame ? 0 : descend<Frame>(bytes - Frame);
  return below + frame[0];
}

void overflow() { descend<1024>(std::size_t{1} << 30); }

/// Makes this process see a kernel from before Linux 6.13, which has no MADV_GUARD_INSTALL.
void refuse_guard_regions() {
  std::array<sock_filter, 6> program{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_madvise, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ, 102, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{program.size(), program.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    std::perror("seccomp");
    _exit(2);
  }
}

struct StackDeathTest : ::testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(StackDeathTest, AnOverflowNamesTheWork) {
  EXPECT_DEATH(run([] { spawn({.name = "digger"}, overflow).get(); }),
               "stack overflow in task digger, which has 262144 bytes");
  EXPECT_DEATH(run({.loops = 2}, [] { spawn_on(1, [] { set_timeout(1ms, overflow); }).get(); }),
               "stack overflow in timer .*stack_test.cpp:");
  EXPECT_DEATH(run(overflow), "stack overflow in the main task");
}

TEST_F(StackDeathTest, AnOverflowInAGeneratorIsReportedWithoutARuntime) {
  EXPECT_DEATH(Generator<int>([](Yield<int>&) { overflow(); }).next(), "stack overflow in thread");
}

TEST_F(StackDeathTest, ALargeFrameCannotJumpTheGuard) {
  EXPECT_DEATH(run([] { spawn([] { descend<(1 << 20)>(1); }).get(); }), "stack overflow in task");
}

TEST_F(StackDeathTest, AnOldKernelGuardsStacksToo) {
  EXPECT_DEATH((refuse_guard_regions(), run([] { spawn(overflow).get(); })), "stack overflow in task");
}

TEST_F(StackDeathTest, OtherFaultsGoToTheProgramsOwnHandler) {
  const auto fault = [] {
    static_cast<void>(std::signal(SIGSEGV, [](int) { _exit(42); }));
    void* const page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run([&] { *static_cast<volatile char*>(page) = 1; });
  };
  EXPECT_EXIT(fault(), ::testing::ExitedWithCode(42), "");
}

TEST_F(StackDeathTest, AtAnOldKernelsLimitTheErrorNamesItAndTheRuntimeRecovers) {
  if (sanitized) GTEST_SKIP() << "a sanitizer needs mappings of its own";
  std::size_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  if (limit > 300'000) GTEST_SKIP() << "this machine's limit takes gigabytes to reach";
  const auto exhaust = [&] {
    refuse_guard_regions();
    const Reports unread_failures;
    run({.loops = 1}, [&] {
      for (int round = 0; round < 2; ++round) {
        std::vector<Task<>> tasks(limit / 2);
        for (Task<>& task : tasks) {
          task = spawn([] {
            const Task child = spawn([] {});
            wait_for_ever();
          });
        }
        const std::string error = thrown_by([&] { tasks.back().get(); });
        static_cast<void>(std::fputs(error.c_str(), stderr));
      }
      spawn(yield).get();
    });
    _exit(0);
  };
  EXPECT_EXIT(exhaust(), ::testing::ExitedWithCode(0), "vm.max_map_count");
}

void cap_address_space(std::size_t more) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit cap{pages * getpagesize() + more, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &cap);
}

TEST_F(StackDeathTest, WithNoneLeftCallbacksThatWouldJoinFailAndAPatientTaskStartsLater) {
  if (sanitized) GTEST_SKIP() << "a sanitizer needs address space of its own";
  const auto exhaust = [] {
    constexpr std::size_t size = std::size_t{512} << 20;
    const Reports unread_failures;
    int refused = 0;
    bool started = false;
    run({.loops = 1, .stack_size = size}, [&] {
      offload([] {});
      cap_address_space(size * 9 / 2);
      std::vector<Task<>> hogs(8);
      for (Task<>& hog : hogs) hog = spawn(wait_for_ever);
      hogs.back().wait();  // It fails, once the others have taken the stacks.
      const Task<> patient = spawn({.await_stack = true}, [&] { started = true; });
      for (int i = 0; i < 100; ++i) {
        set_immediate([&] {
          refused += thrown_by([] { scope([](Scope& s) { s.spawn([] {}); }); }).starts_with("cannot map");
        });
        set_immediate(
            [&] { refused += thrown_by([] { spawn(wait_for_ever).get(); }).starts_with("cannot map"); });
        set_immediate([&] { refused += thrown_by([] { offload([] {}); }).starts_with("cannot map"); });
      }
      sleep_for(50ms);
      if (started) _exit(1);
      hogs.clear();
      patient.get();
    });
    _exit(started && refused == 300 ? 0 : 2);
  };
  EXPECT_EXIT(exhaust(), ::testing::ExitedWithCode(0), "");
}

TEST_F(StackDeathTest, ThoseOfOneLoopsBurstServeAnotherLoop) {
  if (sanitized) GTEST_SKIP() << "a sanitizer needs address space of its own";
  const auto burst = [] {
    scope([](Scope& tasks) {
      for (int i = 0; i < 400; ++i) tasks.spawn([] { sleep_for(20ms); });
    });
  };
  const auto share = [&] {
    const Reports unread_failures;
    run({.loops = 2, .stack_size = std::size_t{64} << 20}, [&] {
      burst();
      cap_address_space(std::size_t{64} * 120 << 20);
      with_timeout(60s, [&] {
        while (thrown_by([&] { spawn_on(1, burst).get(); }) != "nothing thrown") sleep_for(100ms);
      });
    });
    _exit(0);
  };
  EXPECT_EXIT(share(), ::testing::ExitedWithCode(0), "");
}

TEST(Stack, ATaskMayAskForALargerOne) {
  run([] {
    const auto deep = [] {
      yield();
      return descend<4096>(4 << 20);
    };
    EXPECT_EQ(spawn({.stack_size = 16 << 20}, deep).get(), 1024U);
    EXPECT_EQ(spawn({.stack_size = 100'001}, [] { return descend<4096>(4096); }).get(), 1U);
    EXPECT_PRED2(contains, thrown_by([] { spawn({.stack_size = 64}, [] {}).get(); }), "stack_size is 64");
  });
}

TEST(Stack, AHundredThousandTasksParkAndTheirMemoryComesBack) {
  const std::size_t count = sanitized ? 500 : 100'000;
  const Reports failures_on_an_old_kernel;
  run({.loops = 1}, [&] {
    const std::size_t before = resident_bytes();
    const Promise<> gate;
    std::size_t parked = 0;
    std::vector<Task<>> tasks(count);
    for (Task<>& task : tasks) {
      task = spawn([&] {
        ++parked;
        gate.future().get();
      });
    }
    const std::string error = thrown_by([&] {
      while (parked < count && !tasks.back().done()) yield();
      gate.set_value();
      for (const Task<>& task : tasks) task.get();
    });
    if (contains(error, "vm.max_map_count")) GTEST_SKIP() << error;
    EXPECT_EQ(error, "nothing thrown");
    if (sanitized) return;
    tasks.clear();
    const std::size_t burst = resident_bytes() - before;
    EXPECT_LT(burst / count, 2U * getpagesize() + 1024);
    for (const TimePoint patience = now() + 30s; resident_bytes() > before + burst / 4; sleep_for(50ms)) {
      ASSERT_LT(now(), patience);
    }
  });
}

TEST(Switch, EachFiberKeepsTheExceptionThatItIsHandling) {
  in_order([] {
    const auto handler = [](const char* text) {
      return spawn([text] {
        try {
          fail_with(text);
        } catch (...) {
          yield();
          throw;
        }
      });
    };
    const Task a = handler("a");
    const Task b = handler("b");
    yield();
    EXPECT_FALSE(std::current_exception());
    EXPECT_EQ(thrown_by([&] { a.get(); }), "a");
    EXPECT_EQ(thrown_by([&] { b.get(); }), "b");
  });
}

TEST(Switch, AGeneratorAndItsConsumerKeepTheirOwnExceptions) {
  in_order([] {
    Generator<std::string> generator([](Yield<std::string>& give) {
      give(describe(std::current_exception()));
      try {
        fail_with("inner");
      } catch (...) {
        give("caught");
        sleep_for(1ms);
        give(describe(std::current_exception()));
      }
    });
    try {
      fail_with("outer");
    } catch (...) {
      for (const char* expected : {"no exception", "caught", "inner"}) {
        EXPECT_EQ(generator.next(), expected);
        EXPECT_EQ(describe(std::current_exception()), "outer");
      }
    }
  });
}

TEST(Switch, UnwindingInOneFiberIsInvisibleInAnother) {
  in_order([] {
    const Task unwinding = spawn([] {
      const auto cleanup = defer([] {
        sleep_for(2ms);
        EXPECT_EQ(std::uncaught_exceptions(), 1);
      });
      fail_with("oops");
    });
    sleep_for(1ms);
    EXPECT_EQ(std::uncaught_exceptions(), 0);
    EXPECT_ANY_THROW(unwinding.get());
  });
}

TEST(Switch, ATaskThatSwallowsEverythingStillRunsToItsEndAtExit) {
  int swallowed = 0;
  run([&] {
    spawn([&] {
      for (int i = 0; i < 3; ++i) swallowed += thrown_by(wait_for_ever) == "weft::Cancelled";
    }).detach();
  });
  EXPECT_EQ(swallowed, 3);
}

}  // namespace
}  // namespace weft::test
