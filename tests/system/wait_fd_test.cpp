#include <weft/io/wait_fd.hpp>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <weft/offload.hpp>
#include <weft/runtime.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

struct Pair {
  Pair() { open(); }
  Pair(const Pair&) = delete;
  ~Pair() { close(); }

  void open() {
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()), 0);
  }
  void close() const {
    for (const int end : ends) ::close(end);
  }
  int near() const { return ends[0]; }
  void poke() const { EXPECT_EQ(write(ends[1], "x", 1), 1); }

  std::array<int, 2> ends{};
};

TEST(WaitFd, ReportsTheLevelAndNotTheEdge) {
  run([] {
    const Pair pair;
    EXPECT_EQ(wait_fd(pair.near(), Ready::either), Ready::writable);
    pair.poke();
    for (int i = 0; i < 3; ++i) EXPECT_EQ(wait_fd(pair.near(), Ready::readable), Ready::readable);
    EXPECT_EQ(wait_fd(pair.near(), Ready::either), Ready::either);
  });
}

TEST(WaitFd, ServesAReaderAndAWriterAtOnce) {
  run([] {
    const Pair pair;
    std::array<char, 4096> block{};
    while (write(pair.near(), block.data(), block.size()) > 0) {
    }
    auto reader = spawn([&] { return wait_fd(pair.near(), Ready::readable); });
    auto quitter = spawn([&] { return wait_fd(pair.near(), Ready::readable); });
    auto writer = spawn([&] { return wait_fd(pair.near(), Ready::writable); });
    yield();
    quitter.cancel();
    pair.poke();
    EXPECT_EQ(reader.get(), Ready::readable);
    EXPECT_EQ(writer.state(), FutureState::pending);
    while (read(pair.ends[1], block.data(), block.size()) > 0) {
    }
    EXPECT_EQ(writer.get(), Ready::writable);
  });
}

TEST(WaitFd, FollowsANumberThatIsReusedWhileTheOldFileLivesOn) {
  run([] {
    Pair pair;
    const int number = pair.near();
    pair.poke();
    wait_fd(number, Ready::readable);
    const int old_file = dup(number);
    pair.close();
    pair.open();
    ASSERT_EQ(pair.near(), number);
    EXPECT_THROW(with_timeout(5ms, [&] { wait_fd(number, Ready::readable); }), TimedOut);
    pair.poke();
    EXPECT_EQ(wait_fd(number, Ready::readable), Ready::readable);
    dup2(old_file, number);
    close(old_file);
    EXPECT_EQ(wait_fd(number, Ready::readable), Ready::readable);
  });
}

TEST(WaitFd, WakesMoreWaitersThanOneBatchHolds) {
  run([] {
    const std::array<Pair, 150> pairs;
    std::vector<Task<Ready>> tasks;
    for (const Pair& pair : pairs)
      // NOLINTNEXTLINE(performance-inefficient-vector-operation)
      tasks.push_back(spawn([&] { return wait_fd(pair.near(), Ready::readable); }));
    sleep_for(1ms);
    for (const Pair& pair : pairs) pair.poke();
    for (auto& task : tasks) EXPECT_EQ(task.get(), Ready::readable);
  });
}

void expect_odd_descriptors_to_behave() {
  const int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  EXPECT_EQ(wait_fd(file, Ready::readable), Ready::readable);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  EXPECT_THROW(with_timeout(2ms, [&] { wait_fd(ends[0], Ready::readable); }), TimedOut);
  close(ends[1]);
  EXPECT_EQ(wait_fd(ends[0], Ready::readable), Ready::readable);
  close(ends[0]);
  close(file);
  for (const int closed : {-1, 9999}) {
    EXPECT_EQ(thrown_by([&] { wait_fd(closed, Ready::either); }),
              "wait for descriptor " + std::to_string(closed) + ": Bad file descriptor");
  }
}

TEST(WaitFd, TreatsFilesHangUpsAndBadNumbersAlikeOnAndOffALoop) {
  run(expect_odd_descriptors_to_behave);
  expect_odd_descriptors_to_behave();
}

TEST(WaitFd, IsCancelledInsideAJob) {
  run([] {
    const Pair pair;
    EXPECT_THROW(with_timeout(10ms, [&] { blocking([&] { wait_fd(pair.near(), Ready::readable); }); }),
                 TimedOut);
  });
}

}  // namespace
}  // namespace weft::test
