#include <weft/io/stdio.hpp>

#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <thread>

#include <weft/runtime.hpp>

#include "scratch.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

/// Puts a descriptor in place of a standard one for a block, and takes it over.
class Standing {
 public:
  Standing(int number, int fd) : number_(number), saved_(fcntl(number, F_DUPFD_CLOEXEC, 3)) {
    std::fflush(nullptr);
    dup2(fd, number);
    close(fd);
  }
  Standing(const Standing&) = delete;
  ~Standing() {
    dup2(saved_, number_);
    close(saved_);
  }

 private:
  int number_;
  int saved_;
};

/// A terminal's master side cannot be opened again, like a pipe that is another user's.
enum class Medium : std::uint8_t { pipe, socket, terminal, master };

struct Ends {
  int near = -1;
  int far = -1;
};

Ends connect(Medium medium, bool near_reads) {
  std::array<int, 2> ends{};
  if (medium == Medium::pipe) {
    EXPECT_EQ(pipe(ends.data()), 0);
    return near_reads ? Ends{ends[0], ends[1]} : Ends{ends[1], ends[0]};
  }
  if (medium == Medium::socket) {
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  } else {
    termios raw{};
    cfmakeraw(&raw);
    EXPECT_EQ(openpty(ends.data(), &ends[1], nullptr, &raw, nullptr), 0);
  }
  return medium == Medium::master ? Ends{ends[0], ends[1]} : Ends{ends[1], ends[0]};
}

bool blocks(int fd) { return (fcntl(fd, F_GETFL) & O_NONBLOCK) == 0; }

class Stdio : public ::testing::TestWithParam<Medium> {};
INSTANTIATE_TEST_SUITE_P(, Stdio,
                         ::testing::Values(Medium::pipe, Medium::socket, Medium::terminal, Medium::master));

TEST_P(Stdio, ReadsCanBeCancelledAndHoldNothingUp) {
  const Ends ends = connect(GetParam(), true);
  const Standing standing(STDIN_FILENO, ends.near);
  run(Options{.loops = 2}, [&] {
    EXPECT_EQ(write(ends.far, "half", 4), 4);
    EXPECT_THROW(with_timeout(10ms, [] { standard_input().read_line(); }), TimedOut);
    EXPECT_EQ(write(ends.far, " a line\r\nmore\n", 14), 14);
    EXPECT_EQ(standard_input().read_line(), "half a line");
    EXPECT_EQ(spawn_on(1, [] { return standard_input().read_line(); }).get(), "more");
    EXPECT_TRUE(blocks(STDIN_FILENO));
    standard_input().unref();
    spawn([] { standard_input().read(); }).detach();
  });
  close(ends.far);
}

TEST_P(Stdio, ASlowReaderStopsTheWriterAndNotTheLoop) {
  const Ends ends = connect(GetParam(), false);
  const std::string text = numbered(600'000);
  std::string got(text.size(), '\0');
  std::thread reader;
  bool held_back = false;
  bool kept_flags = false;
  {
    const Standing standing(STDOUT_FILENO, ends.near);
    run([&] {
      auto writer = spawn([&] {
        for (std::size_t at = 0; at < text.size(); at += 1000) standard_output().write(text.substr(at, 1000));
      });
      sleep_for(10ms);
      held_back = writer.state() == FutureState::pending;
      kept_flags = blocks(STDOUT_FILENO);
      reader = std::thread([&] {
        for (ssize_t at = 0, size = 1; size > 0 && at < std::ssize(got); at += size)
          size = read(ends.far, &got[at], got.size() - at);
      });
      writer.get();
    });
    reader.join();
  }
  close(ends.far);
  EXPECT_TRUE(held_back);
  EXPECT_TRUE(kept_flags);
  EXPECT_TRUE(got == text);
}

TEST(StdioOnAPipe, SaysThatTheReaderHasGone) {
  const Ends ends = connect(Medium::pipe, false);
  close(ends.far);
  const Standing standing(STDERR_FILENO, ends.near);
  EXPECT_EQ(thrown_by([] { run([] { standard_error().write("x"); }); }), "write standard error: Broken pipe");
}

TEST(StdioOnFiles, SharesThePositionWithOtherUsers) {
  const Scratch dir;
  fs::write(dir / "in", "skipped\nrest");
  {
    const Standing in(STDIN_FILENO, open((dir / "in").c_str(), O_RDONLY));
    const Standing out(STDOUT_FILENO, open((dir / "out").c_str(), O_WRONLY | O_CREAT, 0600));
    lseek(STDIN_FILENO, 8, SEEK_SET);
    dprintf(STDOUT_FILENO, "before ");
    run([] { standard_output().write(standard_input().read_all()); });
    dprintf(STDOUT_FILENO, " after");
  }
  EXPECT_EQ(fs::read(dir / "out"), "before rest after");
}

TEST(StdioThatIsClosed, IsNotMistakenForWhatGotItsNumber) {
  const Standing standing(STDIN_FILENO, open("/dev/null", O_RDONLY));
  close(STDIN_FILENO);
  const auto program = [] {
    const fs::File squatter("/proc/self/exe");
    standard_input().read();
  };
  EXPECT_EQ(thrown_by([&] { run(program); }), "open standard input: Bad file descriptor");
}

}  // namespace
}  // namespace weft::test
