#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include <weft/flow/sources.hpp>
#include <weft/runtime.hpp>

#include "scratch.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

std::mutex syncs_mutex;
std::string syncs;
std::atomic<int> error_of_next_sync{0};

/// What has been synced since the last call: "name:size " for a file, and "name/ " for a directory.
std::string take_syncs() {
  const std::lock_guard lock(syncs_mutex);
  return std::exchange(syncs, {});
}

}  // namespace
}  // namespace weft::test

// It stands in for the C library's throughout this program.
extern "C" int fsync(int fd) {
  using namespace weft::test;  // NOLINT(google-build-using-namespace)
  if (const int error = error_of_next_sync.exchange(0)) return errno = error, -1;
  struct stat status{};
  fstat(fd, &status);
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd));
  {
    const std::lock_guard lock(syncs_mutex);
    syncs += path.filename().string() +
             (S_ISDIR(status.st_mode) ? "/ " : ':' + std::to_string(status.st_size) + ' ');
  }
  return static_cast<int>(syscall(SYS_fsync, fd));
}

namespace weft::test {
namespace {

struct Durability : ::testing::Test {
  Durability() {
    fs::make_directory(dir / "logs");
    take_syncs();
  }
  const Scratch dir;
  const std::string path = dir / "logs/log";
};

TEST_F(Durability, AFlushSyncsWhatIsNew) {
  run([&] {
    const ByteStream log = fs::open_to_append(path, {.sync = true});
    EXPECT_EQ(take_syncs(), "logs/ ");
    log.write("ab");
    log.flush();
    EXPECT_EQ(take_syncs(), "log:2 ");
    log.flush();
    EXPECT_EQ(take_syncs(), "");
    log.write(std::string(100'000, 'x'));
    log.flush();
    EXPECT_EQ(take_syncs(), "log:100002 ");
    log.write("c");
    log.close();
    EXPECT_EQ(take_syncs(), "log:100003 ");
  });
}

TEST_F(Durability, ABusyWriterHoldsUpNeitherAFlushNorAClose) {
  run([&] {
    const ByteStream log = fs::open_to_append(path, {.sync = true});
    std::size_t accepted = 0;
    const Task<> writing = spawn([&] {
      const auto write_for_ever = [&] {
        for (;; yield(), ++accepted) log.write("x");
      };
      EXPECT_PRED2(contains, thrown_by(write_for_ever), "Bad file descriptor");
    });
    sleep_for(20ms);
    with_timeout(20s, [&] {
      log.flush();
      log.close();
      writing.get();
    });
    EXPECT_EQ(fs::stat(path).size, accepted);
  });
}

TEST_F(Durability, AWholeWriteSyncsTheFileAndItsName) {
  const auto expect_syncs = [&] {
    fs::append(path, "ab", {.sync = true});
    EXPECT_EQ(take_syncs(), "log:2 logs/ ");
    fs::write(path, flow::of<std::string>("a", "bc"), {.sync = true});
    EXPECT_EQ(take_syncs(), "logs/ log:3 ");
    fs::remove(path);
    fs::write(dir / "link", "a", {.sync = true});
    EXPECT_EQ(take_syncs(), "log:1 logs/ ");
    fs::remove(path);
  };
  ASSERT_EQ(symlink("logs/log", (dir / "link").c_str()), 0);
  expect_syncs();
  run(expect_syncs);
}

TEST_F(Durability, NothingIsSyncedUnaskedNorOnADevice) {
  run([&] {
    fs::append(path, "a");
    fs::write("/dev/null", "a", {.sync = true});
    for (const ByteStream& stream :
         {fs::open_to_append(path), fs::open_to_write("/dev/null", {.sync = true})}) {
      stream.write("b");
      stream.flush();
      stream.close();
    }
    EXPECT_EQ(take_syncs(), "");
  });
}

TEST_F(Durability, AnUnfinishedReplacementHasNoNameThatAKillCouldLeaveBehind) {
  const Scratch in_memory("/dev/shm/");
  fs::Replacement replacement(in_memory / "f");
  replacement.write(std::string(1'000'000, 'x'));
  EXPECT_EQ(in_memory.names(), "");
  replacement.commit();
  EXPECT_EQ(in_memory.names(), "f ");
  EXPECT_EQ(fs::stat(in_memory / "f").size, 1'000'000);
}

TEST_F(Durability, AFailedSyncFailsEveryLaterFlush) {
  run([&] {
    const ByteStream log = fs::open_to_append(path, {.sync = true});
    log.write("a");
    error_of_next_sync = EIO;
    const std::string failure = "sync " + path + ": Input/output error";
    EXPECT_EQ(thrown_by([&] { log.flush(); }), failure);
    EXPECT_EQ(thrown_by([&] { log.flush(); }), failure);
    EXPECT_EQ(thrown_by([&] { log.close(); }), failure);
  });
}

}  // namespace
}  // namespace weft::test
