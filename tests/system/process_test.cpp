#include <weft/io/process.hpp>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/io/signals.hpp>
#include <weft/runtime.hpp>

#include "scratch.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

std::vector<std::string> sh(const std::string& script) { return {"sh", "-c", script}; }

bool childless() { return waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD; }

TEST(Process, GetsItsArgumentsEnvironmentAndDirectoryAsTheyAre) {
  const Scratch dir;
  run([&] {
    EXPECT_EQ(run_process({"printf", "%s|", "a b", "", "$HOME;*", "é\n"}).output, "a b||$HOME;*|é\n|");
    const Environment changes{{"A", "1"}, {"B", "x=y"}, {"A", "2"}, {"C", "3"}, {"C", std::nullopt}};
    EXPECT_EQ(run_process({"env"}, {.environment = changes, .inherit_environment = false}).output,
              "B=x=y\nA=2\n");
    EXPECT_EQ(run_process({"printenv", "PATH"}, {.environment = changes}).status.code, 0);
    fs::write(dir / "tool", "#!/bin/sh\necho *", {.permissions = 0700});
    EXPECT_EQ(run_process({"./tool"}, {.directory = dir.path()}).output, "tool\n");
    EXPECT_EQ(
        run_process({"tool"}, {.directory = dir.path(), .environment = {{"PATH", "/none:" + dir.path()}}})
            .output,
        "tool\n");
  });
}

TEST(Process, SaysWhyItCannotStart) {
  const Scratch dir;
  fs::write(dir / "plain", "text");
  const auto before = open_descriptors();
  run([&] {
    const RunOptions here{.environment = {{"PATH", dir.path()}}};
    EXPECT_EQ(thrown_by([&] { run_process({"absent"}, here); }),
              "start absent, looking in " + dir.path() + ": No such file or directory");
    EXPECT_TRUE(contains(thrown_by([&] { run_process({"plain"}, here); }), "Permission denied"));
    EXPECT_EQ(thrown_by([&] { run_process({dir / "plain"}); }),
              "start " + dir / "plain" + ": Permission denied");
    EXPECT_EQ(thrown_by([&] { run_process({"true"}, {.directory = dir / "no"}); }),
              "enter " + dir / "no" + ": No such file or directory");
    EXPECT_THROW(run_process({}), std::invalid_argument);
    EXPECT_THROW(run_process({"echo", std::string("a\0b", 3)}), std::invalid_argument);
    EXPECT_THROW(run_process({"true"}, {.environment = {{"A=B", ""}}}), std::invalid_argument);
  });
  EXPECT_TRUE(childless());
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Process, TellsHowItEnded) {
  run([] {
    EXPECT_EQ(thrown_by([] { run_process(sh("echo first >&2; echo last >&2; exit 3")); }),
              "sh exited with status 3: last");
    const ExitStatus status = run_process(sh("kill -TERM $$"), {.check = false}).status;
    EXPECT_EQ(status.signal, SIGTERM);
    EXPECT_EQ(status.code, 143);
    EXPECT_EQ(status.text(), "was ended by SIGTERM");
  });
  EXPECT_EQ(Process(sh("exit 7")).wait().code, 7);
}

TEST(Process, MovesMoreThanThePipesHoldInEveryDirection) {
  run([] {
    const std::string text = numbered(2'000'000);
    const ProcessResult result = run_process({"tee", "/dev/stderr"}, {.input = text});
    EXPECT_TRUE(result.output == text);
    EXPECT_TRUE(result.error == text);
    EXPECT_EQ(run_process({"head", "-c", "1"}, {.input = text}).output, "0");
    EXPECT_THROW(run_process({"yes"}, {.limit = 100'000}), TooLong);
    EXPECT_THROW(run_process(sh("exec yes >&2"), {.limit = 100'000}), TooLong);
  });
  EXPECT_TRUE(childless());
}

TEST(Process, ConversesThroughPipesAndIsAwaitedByMany) {
  run(Options{.loops = 2}, [] {
    const Process cat({"cat"}, {.input = Redirect::pipe(), .output = Redirect::pipe()});
    auto elsewhere = spawn_on(1, [&] { return cat.wait().ok(); });
    cat.input().write("ping\n");
    EXPECT_EQ(cat.output().read_line(), "ping");
    EXPECT_THROW(with_timeout(1ms, [&] { cat.wait(); }), TimedOut);
    EXPECT_FALSE(cat.try_wait());
    EXPECT_THROW(cat.error(), std::logic_error);
    cat.input().close();
    EXPECT_TRUE(cat.wait().ok());
    EXPECT_TRUE(elsewhere.get());
    EXPECT_TRUE(childless());
    cat.kill();
  });
}

TEST(Process, RedirectsToFiles) {
  const Scratch dir;
  run([&] {
    fs::write(dir / "in", "out\n");
    for (const Redirect& output : {Redirect::file(dir / "log"), Redirect::append(dir / "log")}) {
      Process(sh("cat; echo err >&2"),
              {.input = Redirect::file(dir / "in"), .output = output, .error = Redirect::output()})
          .wait();
    }
    EXPECT_EQ(fs::read(dir / "log"), "out\nerr\nout\nerr\n");
  });
}

TEST(Process, InheritsNoDescriptorMaskOrDisposition) {
  const int inheritable = open("/dev/null", O_RDONLY);
  const auto former = signal(SIGPIPE, SIG_IGN);
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  run([] {
    const Signals caught{SIGUSR1};
    EXPECT_EQ(run_process({"ls", "/proc/self/fd"}).output, "0\n1\n2\n3\n");  // The last is the listing's own.
    EXPECT_EQ(run_process({"grep", "-cE", "^Sig(Blk|Ign):.0+$", "/proc/self/status"}).output, "2\n");
    EXPECT_EQ(signal(SIGCHLD, SIG_DFL), SIG_DFL);
  });
  pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
  signal(SIGPIPE, former);
  close(inheritable);
}

TEST(Process, IsKilledAndReapedWhenCancelledOrDropped) {
  const auto before = open_descriptors();
  run([] {
    const std::string input = numbered(300'000);
    for (const Delay limit : {0ms, 1ms, 20ms}) {
      EXPECT_THROW(with_timeout(limit, [&] { run_process({"sleep", "600"}, {.input = input}); }), TimedOut);
      EXPECT_TRUE(childless());
    }
    Process({"sleep", "600"}, {.input = Redirect::pipe()}).input().write("never read");
    EXPECT_TRUE(childless());
    std::optional<Process> child(std::in_place, std::vector<std::string>{"sleep", "600"});
    const NoWait no_wait;
    child.reset();
  });
  EXPECT_TRUE(childless());
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Process, HasItsGraceAndTakesItsGroupWithIt) {
  const Scratch dir;
  run([&] {
    const auto start_and_drop = [&](const std::string& script, Delay grace) {
      const Process child(
          sh(script),
          {.directory = dir.path(), .output = Redirect::pipe(), .own_group = true, .grace = grace});
      std::string line(*child.output().read_line());
      if (!script.ends_with("wait")) child.wait();
      return line;
    };
    start_and_drop("trap ': > tidied; exit' TERM; sleep 600 & echo; wait", 10min);
    EXPECT_EQ(dir.names(), "tidied ");
    for (const char* script : {"trap '' TERM; sleep 600 & echo $!; wait", "sleep 600 & echo $!"}) {
      const std::string grandchild = start_and_drop(script, 5ms);
      // It has no program left once it has died, whether or not anyone reaps it.
      while (fs::exists("/proc/" + grandchild + "/exe")) sleep_for(1ms);
    }
  });
  EXPECT_TRUE(childless());
}

TEST(Process, SaysSoIfItsStatusIsLost) {
  const auto former = signal(SIGCHLD, SIG_IGN);
  run([] { EXPECT_TRUE(contains(thrown_by([] { run_process({"true"}); }), "wait for true, whose status")); });
  signal(SIGCHLD, former);
}

TEST(Process, WritesToADescriptorThatStaysTheCallers) {
  const Scratch dir;
  run([&] {
    const int fd = open((dir / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const ProcessOptions options{.input = Redirect::inherit(), .output = Redirect::descriptor(fd)};
    EXPECT_TRUE(Process(sh("echo child"), options).wait().ok());
    EXPECT_EQ(close(fd), 0);
    const ByteStream more = fs::open_to_append(dir / "log");
    more.write("parent");
    more.close();
    EXPECT_EQ(fs::read(dir / "log"), "child\nparent");
  });
}

}  // namespace
}  // namespace weft::test
