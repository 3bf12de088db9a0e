#include <alloca.h>
#include <poll.h>

#include <csignal>
#include <thread>

#include <weft/actor.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "stuck.hpp"

namespace weft::test {
namespace {

constexpr Options watchful{.loops = 2, .stall_limit = 20ms};

/// The report on `source`. On a busy machine, other work may be reported too.
Stalls::Report report_on(const std::string& source) {
  for (Stalls::Report& report : Stalls::reports) {
    if (report["source"].starts_with(source)) return report;
  }
  ADD_FAILURE() << "no report on " << source << " among " << ::testing::PrintToString(Stalls::reports);
  return {};
}

/// Runs `access` as a task on the second loop, which has nothing else to do.
template <class F>
void hold_a_loop(F access) {
  run(watchful, [&] { spawn_on(1, {.name = "hog"}, access).get(); });
}

TEST(Stall, ALoopThatSpinsIsReportedByDefaultWhileTheOthersKeepServing) {
  const Stalls stalls("task hog");
  struct Echo {
    int handle(int number) { return number; }
  };
  run({.loops = 2}, [] {
    std::atomic<bool> enough{false};
    const auto echo = spawn_actor<Echo>();
    const Task<> hog = spawn_on(1, {.name = "hog"}, [&] { spin_until_set(enough); });
    eventually([&] { return echo.ask(7) == 7 && stats().loops[1].stalls == 1 && Stalls::any; });
    EXPECT_GE(stats().loops[1].lag, 50ms);
    enough = true;
  });
  Stalls::Report report = report_on("task hog");
  EXPECT_EQ(report["message"], "a loop is stalled");
  EXPECT_EQ(report["loop"], "1");
  EXPECT_EQ(report["state"], "running");
  EXPECT_GE(std::stoi(report["held_ms"]), 100);
  EXPECT_PRED2(has_frame, report["backtrace"], "spin_until_set");
  EXPECT_PRED2(has_frame, report["backtrace"], "TaskCore::execute");
}

TEST(Stall, AnActorIsNamed) {
  const Stalls stalls("actor hasher");
  struct Hasher {
    void handle(int) { spin_until_set(Stalls::any); }
  };
  run(watchful, [] { spawn_actor<Hasher>(ActorOptions{.name = "hasher", .loop = 1}).ask(1); });
  EXPECT_PRED2(has_frame, report_on("actor hasher")["backtrace"], "spin_until_set");
}

TEST(Stall, ATimerThatWakesAnIdleRuntimeIsNamed) {
  const Stalls stalls("timer ");
  run(watchful, [] { set_timeout(150ms, [] { spin_until_set(Stalls::any); }); });
  EXPECT_PRED2(contains, report_on("timer ")["source"], "stall_test.cpp:");
}

TEST(Stall, TheLabelIsAskedOfTheWorkItselfWhichCannotEndMeanwhile) {
  struct SlowLabel final : ext::Work {
    ext::Label label() const noexcept override {
      EXPECT_EQ(this, self);
      asked = true;
      std::this_thread::sleep_for(50ms);
      EXPECT_FALSE(ended);
      return {"slow label"};
    }
    const SlowLabel* self = this;
    mutable std::atomic<bool> asked{false};
    std::atomic<bool> ended{false};
  } work;
  const Stalls stalls;
  hold_a_loop([&] {
    {
      const ext::RunContext running(work, nullptr);
      spin_until_set(work.asked);
    }
    work.ended = true;
  });
  EXPECT_TRUE(work.asked);
}

TEST(Stall, WorkIsStillStolenFromAStuckLoopWhileAReportIsSlow) {
  static std::atomic<bool> reporting;
  static std::atomic<bool> stolen;
  reporting = stolen = false;
  const LogHandler outer = set_log_handler([](const LogRecord&) {
    reporting = true;
    spin_until_set(stolen);
  });
  run(watchful, [] {
    spin_until_set(reporting);
    // A loop may wake one thief by itself. The later ones need the monitor.
    for (int i = 0; i < 5; ++i) {
      std::atomic<bool> ran{false};
      const Task<> task = spawn_anywhere([&] { ran = true; });
      spin_until_set(ran);
      ASSERT_TRUE(ran);
      std::this_thread::sleep_for(2ms);
    }
    const std::uint64_t before = stats().loops[1].stalls;
    spawn_on(1, [&] {
      std::thread([&] { eventually([&] { return stats().loops[1].stalls > before; }); }).join();
    }).get();
    stolen = true;
  });
  set_log_handler(outer);
}

/// Its frame can be unwound only with the frame pointer. Returns how many calls were interrupted.
[[gnu::noinline]] int doze_until_reported(std::size_t room, int milliseconds) {
  *static_cast<volatile char*>(alloca(room)) = 0;
  int interrupted = 0;
  for (const TimePoint limit = now() + 60s; !Stalls::any && now() < limit;)
    interrupted += poll(nullptr, 0, milliseconds) != 0 ? 1 : 0;
  return interrupted;
}

TEST(Stall, ABlockedLoopIsReportedAndItsSystemCallIsLeftAlone) {
  const Stalls stalls("task hog");
  hold_a_loop([] { EXPECT_EQ(doze_until_reported(this_loop::count() * 1000, 50), 0); });
  Stalls::Report report = report_on("task hog");
  EXPECT_EQ(report["state"], "blocked");
#ifdef __x86_64__
  EXPECT_PRED2(has_frame, report["backtrace"], "doze_until_reported");
  EXPECT_PRED2(has_frame, report["backtrace"], "TaskCore::execute");
#endif
}

TEST(Stall, NoSystemCallOfALoopThatBothComputesAndBlocksIsInterrupted) {
  const Stalls stalls;
  run(watchful, [] {
    std::atomic<bool> enough{false};
    Task<int> hog = spawn_on(1, [&] {
      int interrupted = 0;
      for (const timespec moment{0, 20'000}; !enough;) {
        for (const TimePoint end = now() + 200us; now() < end;) {
        }
        interrupted += nanosleep(&moment, nullptr) != 0 ? 1 : 0;
      }
      return interrupted;
    });
    for (int stuck = 0; stuck < 3;) stuck += static_cast<int>(dump().stuck.size());
    enough = true;
    EXPECT_EQ(hog.get(), 0);
  });
}

TEST(Stall, ReportsAreRateLimitedAndEachStallIsCounted) {
  const Stalls stalls;
  hold_a_loop([] {
    spin_until_set(Stalls::any);
    for (int i = 0; i < 3; ++i) {
      const std::uint64_t before = stats().loops[1].stalls;
      std::thread([&] { eventually([&] { return stats().loops[1].stalls > before; }); }).join();
    }
  });
  EXPECT_EQ(std::ranges::count(Stalls::reports, "1", [](Stalls::Report& report) { return report["loop"]; }),
            1);
}

TEST(Stall, ALoopThatIsBusyOrAsleepIsNotStalled) {
  const Stalls stalls;
  run({.loops = 1}, [] {
    for (const TimePoint end = now() + 200ms; now() < end;) checkpoint();
    sleep_for(150ms);
    EXPECT_EQ(stats().loops[0].stalls, 0U);
  });
}

TEST(Stall, TheLimitMayBeLiftedButNotMadeTiny) {
  const Stalls stalls;
  run({.loops = 1, .stall_limit = std::chrono::hours::max()}, [] { std::this_thread::sleep_for(150ms); });
  EXPECT_FALSE(Stalls::any);
  EXPECT_PRED2(contains, thrown_by([] { run({.stall_limit = 0ms}, [] {}); }), "stall_limit");
}

std::atomic<int> signals_handled{0};
void count_signal(int) { ++signals_handled; }

/// The program's own handler for a signal, while it lives.
struct Handled {
  explicit Handled(int its_signal, void (*handler)(int) = &count_signal) : signal(its_signal) {
    struct sigaction action{};
    action.sa_handler = handler;
    sigaction(signal, &action, &former);
  }
  ~Handled() { sigaction(signal, &former, nullptr); }
  int signal;
  struct sigaction former{};
};

auto handler_of(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

TEST(Stall, TheProgramKeepsItsSignals) {
  const Handled urgent(SIGURG);
  {
    const Stalls stalls("task hog");
    hold_a_loop([] { spin_until_set(Stalls::any); });
    EXPECT_PRED2(has_frame, report_on("task hog")["backtrace"], "spin_until_set");
    EXPECT_EQ(handler_of(SIGWINCH), SIG_DFL);
  }
  const Handled resized(SIGWINCH);
  const Stalls stalls("task hog");
  hold_a_loop([] { spin_until_set(Stalls::any); });
  EXPECT_FALSE(report_on("task hog").contains("backtrace"));
  EXPECT_EQ(signals_handled, 0);
  EXPECT_EQ(handler_of(SIGURG), &count_signal);
}

#ifdef __x86_64__
/// Spins with an unwind table that leads to memory which is not there, as hand-written assembly can.
extern "C" void spin_with_a_wrong_table(const std::atomic<bool>* until);
asm(R"(
  .pushsection .text
spin_with_a_wrong_table:
  .cfi_startproc
  push %rbx
  mov $64, %ebx
  .cfi_def_cfa %rbx, 0
1:cmpb $0, (%rdi)
  je 1b
  pop %rbx
  ret
  .cfi_endproc
  .popsection
)");

TEST(Stall, AStackThatCannotBeUnwoundCrashesNothingAndAlarmsNoCrashReporter) {
  run([] {});
  for (const bool with_reporter : {false, true}) {
    const auto reporter = +[](int) { std::abort(); };
    std::optional<Handled> handled;
    if (with_reporter) handled.emplace(SIGSEGV, reporter);
    const Stalls stalls("task hog");
    hold_a_loop([] { spin_with_a_wrong_table(&Stalls::any); });
    EXPECT_EQ(report_on("task hog")["state"], "running");
    EXPECT_EQ(handler_of(SIGSEGV) == reporter, with_reporter);
  }
}
#endif

}  // namespace
}  // namespace weft::test
