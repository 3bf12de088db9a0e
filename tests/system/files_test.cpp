#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include <weft/flow/sources.hpp>
#include <weft/runtime.hpp>

#include "scratch.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

std::string joined(const Flow<Bytes>& items, std::string_view after = "") {
  std::string all;
  items.for_each([&](const Bytes& item) { all.append(item.view()).append(after); });
  return all;
}

void drop_from_cache(const std::string& path, off_t offset) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  fdatasync(fd);
  posix_fadvise(fd, offset, 0, POSIX_FADV_DONTNEED);
  close(fd);
}

void link(const std::string& target, const std::string& path) {
  ASSERT_EQ(symlink(target.c_str(), path.c_str()), 0);
}

/// Makes writes past `size` fail, as a full disk does.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t size) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{size, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  SizeLimit(const SizeLimit&) = delete;
  ~SizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  sighandler_t handler_ = signal(SIGXFSZ, SIG_IGN);
};

void expect_round_trips(const Scratch& dir) {
  const std::string path = dir / "f";
  for (const std::size_t size : {0UL, 1UL, 4096UL, 65536UL, 200'001UL, 9 * mib}) {
    const std::string text = numbered(size);
    fs::write(path, text);
    EXPECT_TRUE(fs::read(path) == text) << size;
    EXPECT_TRUE(joined(fs::chunks(path)) == text) << size;
    fs::append(path, flow::of<std::string>("a", "b"));
    fs::append(path, "c");
    EXPECT_EQ(fs::File(path).read_at(size, 100), "abc");
    EXPECT_EQ(fs::stat(path).size, size + 3);
  }
}

TEST(Files, RoundTripOnAndOffALoopAndInMemory) {
  const auto before = open_descriptors();
  run([] {
    expect_round_trips(Scratch());
    expect_round_trips(Scratch("/dev/shm/"));
  });
  expect_round_trips(Scratch());
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Files, AreReadWhenLittleOrNothingIsCached) {
  const Scratch dir;
  const std::string text = numbered(200'000);
  fs::write(dir / "f", text);
  run([&] {
    for (const off_t kept : {0, 65536}) {
      drop_from_cache(dir / "f", kept);
      EXPECT_TRUE(fs::read(dir / "f") == text);
      drop_from_cache(dir / "f", kept);
      EXPECT_TRUE(fs::open_to_read(dir / "f").read_all() == text);
    }
  });
}

TEST(Files, GiveRangesChunksAndLines) {
  const Scratch dir;
  run([&] {
    fs::write(dir / "f", "0123456789");
    const fs::File file(dir / "f");
    EXPECT_EQ(joined(file.chunks({.chunk_size = 4}), " "), "0123 4567 89 ");
    EXPECT_EQ(joined(file.chunks({.offset = 2, .length = 5, .chunk_size = 3}), " "), "234 56 ");
    EXPECT_EQ(joined(fs::chunks(dir / "f", {.offset = 11})), "");
    EXPECT_EQ(file.read_at(UINT64_MAX, SIZE_MAX), "");
    EXPECT_TRUE(contains(thrown_by([&] { joined(file.chunks({.offset = 8, .length = 5})); }),
                         "f, which ends 3 bytes before"));
    EXPECT_THROW(joined(file.chunks({.chunk_size = 0})), std::invalid_argument);
    fs::append(dir / "f", numbered(mib));
    EXPECT_EQ(file.read_at(0, SIZE_MAX).size(), mib + 10);

    fs::write(dir / "g", "\xEF\xBB\xBFone\r\n\r\ntwo");
    EXPECT_EQ(joined(fs::lines(dir / "g"), "|"), "one||two|");
    EXPECT_EQ(fs::open_to_read(dir / "g").read_line(), "one");
  });
}

TEST(Files, NameTheOperationAndThePathInErrors) {
  const Scratch dir;
  run([&] {
    const std::string missing = dir / "no/f";
    const std::string reason = ' ' + missing + ": No such file or directory";
    EXPECT_EQ(thrown_by([&] { fs::read(missing); }), "open" + reason);
    EXPECT_EQ(thrown_by([&] { fs::write(missing, ""); }), "open" + reason);
    EXPECT_EQ(thrown_by([&] { fs::replace(missing, ""); }), "replace" + reason);
    EXPECT_EQ(thrown_by([&] { fs::stat(missing); }), "stat" + reason);
    EXPECT_EQ(thrown_by([&] { fs::list(missing); }), "list" + reason);
    EXPECT_EQ(thrown_by([&] { fs::make_directory(missing); }), "make directory" + reason);
    EXPECT_EQ(thrown_by([&] { fs::read(dir.path()); }), "open " + dir.path() + ": Is a directory");
    EXPECT_THROW(fs::read(std::string("a\0b", 3)), std::invalid_argument);
    fs::write(dir / "f", "12345", {.permissions = 0600, .exclusive = true, .sync = true});
    EXPECT_EQ(fs::stat(dir / "f").permissions, 0600);
    EXPECT_TRUE(contains(thrown_by([&] { fs::write(dir / "f", "", {.exclusive = true}); }), "File exists"));
    EXPECT_EQ(fs::read(dir / "f", 5), "12345");
    EXPECT_THROW(fs::read(dir / "f", 4), TooLong);
    EXPECT_THROW(fs::read("/dev/zero", mib), TooLong);
  });
}

TEST(Files, ReportAFullDisk) {
  const std::string full = "write /dev/full: No space left on device";
  const Reports reports;
  run([&] {
    EXPECT_EQ(thrown_by([] { fs::write("/dev/full", "x"); }), full);
    EXPECT_EQ(thrown_by([] { fs::write("/dev/full", flow::of<std::string>("x")); }), full);
    const ByteStream stream = fs::open_to_write("/dev/full");
    stream.write("x");
    EXPECT_EQ(thrown_by([&] { stream.close(); }), full);
    fs::open_to_write("/dev/full").write("dropped");
  });
  EXPECT_EQ(reports.lines(), std::vector{"file: " + full});
}

TEST(Files, StreamsWriteBehindInOrderEvenIfTheProgramFails) {
  const Scratch dir;
  std::string expected;
  const auto program = [&] {
    const ByteStream stream = fs::open_to_write(dir / "f");
    stream.write(expected = "unasked\n");
    while (fs::read(dir / "f") != expected) sleep_for(1ms);
    for (std::size_t i = 0; i < 3000; ++i) {
      const std::string piece = numbered(i % 700 == 0 ? 100'000 : i % 200);
      stream.write(piece);
      expected += piece;
    }
    fail_with("gone");
  };
  EXPECT_EQ(thrown_by([&] { run(program); }), "gone");
  EXPECT_TRUE(fs::read(dir / "f") == expected);
}

TEST(Files, InProcAndSysAreReadToTheirEnd) {
  run([] {
    EXPECT_TRUE(fs::read("/proc/self/smaps").view().ends_with("\n"));
    EXPECT_GT(fs::read("/proc/self/smaps").size(), 8192);
    EXPECT_TRUE(fs::lines("/proc/self/status").first()->view().starts_with("Name:"));
    EXPECT_TRUE(fs::File("/proc/self/status").read_at(0, 5) == "Name:");
    EXPECT_TRUE(fs::read("/sys/devices/system/cpu/online", 100).view().ends_with("\n"));
  });
}

TEST(Files, FifosWaitForTheOtherEndAndCanBeCancelled) {
  const Scratch dir;
  const std::string fifo = dir / "fifo";
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  run([&] {
    EXPECT_THROW(with_timeout(5ms, [&] { fs::read(fifo); }), TimedOut);
    EXPECT_THROW(with_timeout(5ms, [&] { fs::write(fifo, "x"); }), TimedOut);
    const std::string text = numbered(mib);
    auto writer = spawn([&] { fs::write(fifo, text); });
    sleep_for(2ms);
    EXPECT_TRUE(fs::read(fifo) == text);
    writer.get();

    const ByteStream stream = fs::open_to_read(fifo);
    auto reader = spawn([&] { return thrown_by([&] { stream.read(); }); });
    const ByteStream abandoned = fs::open_to_write(fifo);
    stream.close();
    EXPECT_EQ(reader.get(), "read " + fifo + ": Bad file descriptor");
    EXPECT_EQ(thrown_by([&] { abandoned.write(text); }), "write " + fifo + ": Broken pipe");
  });
}

TEST(Replace, KeepsPermissionsAndLinksAndShowsNothingBeforeTheCommit) {
  const Scratch dir;
  run([&] {
    fs::replace(dir / "f", "old", {.permissions = 0751});
    link("f", dir / "link");
    const std::string text = numbered(mib);
    fs::Replacement replacement(dir / "link");
    replacement.write("new");
    replacement.write(text);
    EXPECT_EQ(fs::read(dir / "f"), "old");
    replacement.commit();
    EXPECT_TRUE(fs::read(dir / "f") == "new" + text);
    EXPECT_EQ(fs::stat(dir / "f").permissions, 0751);
    EXPECT_EQ(fs::stat(dir / "link", fs::Links::keep).kind, fs::Kind::link);
    EXPECT_THROW(replacement.commit(), std::logic_error);
    fs::replace(dir / "f", fs::chunks(dir / "f", {.length = 2}), {.sync = false});
    EXPECT_EQ(fs::read(dir / "f"), "ne");
    EXPECT_EQ(dir.names(), "f link ");
  });
}

TEST(Replace, LeavesTheOldFileAndNoOtherWhenItFailsOrIsCancelled) {
  const Scratch dir;
  run([&] {
    const std::string path = dir / "f";
    fs::write(path, "old");
    const auto stalled = flow::create<std::string>([](flow::Emitter<std::string>& emit) {
      emit(numbered(mib));
      wait_for_ever();
    });
    EXPECT_THROW(with_timeout(10ms, [&] { fs::replace(path, stalled); }), TimedOut);
    fs::Replacement(path).write("dropped");
    {
      const SizeLimit limit(1000);
      EXPECT_EQ(thrown_by([&] { fs::replace(path, numbered(2000)); }), "write " + path + ": File too large");
      fs::Replacement broken(path);
      EXPECT_THROW(broken.write(numbered(mib)), std::system_error);
      EXPECT_THROW(broken.commit(), std::logic_error);
    }
    ASSERT_EQ(mkfifo((dir / "fifo").c_str(), 0600), 0);
    EXPECT_TRUE(contains(thrown_by([&] { fs::replace(dir / "fifo", ""); }), "no regular file"));
    EXPECT_EQ(fs::read(path), "old");
    EXPECT_EQ(dir.names(), "f fifo ");
  });
}

TEST(Replace, IfExclusiveYieldsToWhoeverCameFirst) {
  const Scratch dir;
  fs::Replacement late(dir / "f", {.exclusive = true});
  fs::replace(dir / "f", "first", {.exclusive = true});
  const std::string taken = "replace " + dir / "f" + ": File exists";
  EXPECT_EQ(thrown_by([&] { late.commit(); }), taken);
  EXPECT_EQ(thrown_by([&] { fs::Replacement(dir / "f", {.exclusive = true}).write(""); }), taken);
  EXPECT_EQ(fs::read(dir / "f"), "first");
  EXPECT_EQ(dir.names(), "f ");
}

TEST(Files, ASmallWriteThatRacesCancellationHappensOrDoesNot) {
  const Scratch dir;
  run([&] {
    std::string held = "first";
    fs::write(dir / "f", held);
    for (int i = 0; i < 40; ++i) {
      const std::string next = std::to_string(i);
      auto task = spawn([&] {
        i % 2 == 0 ? fs::write(dir / "f", next) : fs::replace(dir / "f", next, {.sync = false});
        held = next;
      });
      for (int turns = i * i / 8; turns >= 0; --turns) yield();
      task.cancel();
      task.wait();
      EXPECT_EQ(fs::read(dir / "f"), held);
      EXPECT_EQ(dir.names(), "f ");
    }
  });
}

TEST(Directories, AreMadeListedRenamedAndRemoved) {
  const Scratch dir;
  run([&] {
    for (int i = 0; i < 2; ++i) fs::make_directories(dir / "a//b/./c/");
    fs::make_directory(dir / "kept");
    fs::write(dir / "kept/f", "");
    fs::write(dir / "a/zoë", "");
    link("../kept", dir / "a/link");
    const std::vector<fs::Entry> expected{
        {"b", fs::Kind::directory}, {"link", fs::Kind::link}, {"zoë", fs::Kind::file}};
    EXPECT_EQ(fs::list(dir / "a"), expected);
    EXPECT_LT(std::chrono::abs(std::chrono::system_clock::now() - fs::stat(dir / "a").modified), 10min);
    EXPECT_TRUE(contains(thrown_by([&] { fs::make_directories(dir / "a/zoë"); }), "File exists"));
    EXPECT_TRUE(contains(thrown_by([&] { fs::remove(dir / "a"); }), "Directory not empty"));
    EXPECT_TRUE(contains(thrown_by([&] { fs::remove_all(dir / "a/b/.."); }), "Invalid argument"));
    fs::rename(dir / "a", dir / "z");
    EXPECT_FALSE(fs::exists(dir / "a"));
    EXPECT_FALSE(fs::exists(dir / "z/zoë/below"));
    EXPECT_TRUE(fs::remove(dir / "z/b/c"));
    EXPECT_FALSE(fs::remove(dir / "z/b/c"));
    EXPECT_TRUE(fs::remove_all(dir / "z/"));
    EXPECT_FALSE(fs::remove_all(dir / "z/b"));
    EXPECT_EQ(dir.names(), "kept ");
    EXPECT_TRUE(fs::exists(dir / "kept/f"));
  });
}

TEST(Root, ConfinesEveryOperation) {
  const Scratch dir;
  run([&] {
    fs::make_directories(dir / "root/sub");
    fs::write(dir / "outside", "mine");
    link("..", dir / "root/up");
    link(dir.path(), dir / "root/absolute");
    link("../outside", dir / "root/leak");
    link("sub", dir / "root/inner");
    const fs::Root root(dir / "root");

    fs::make_directories(root / "inner/x/y");
    fs::replace(root / "inner" / "x/../f", "inside");
    EXPECT_EQ(fs::read(root / "sub/f"), "inside");
    EXPECT_EQ(fs::list(root).size(), 5);

    const std::vector<std::function<void(const fs::Path&)>> following{
        [](auto& path) { fs::read(path); },         [](auto& path) { fs::write(path, "x"); },
        [](auto& path) { fs::replace(path, "x"); }, [](auto& path) { fs::try_stat(path); },
        [](auto& path) { fs::list(path); },         [](auto& path) { fs::make_directories(path / "a/b"); }};
    const std::vector<std::function<void(const fs::Path&)>> naming{
        [](auto& path) { fs::remove_all(path); }, [&](auto& path) { fs::rename(path, root / "got"); },
        [&](auto& path) { fs::rename(root / "sub/f", path); }};
    for (const std::string& name : std::vector<std::string>{"../outside", "sub/../../outside", "up/outside",
                                                            "absolute/outside", dir / "outside", ".."}) {
      for (const auto& operation : following) EXPECT_THROW(operation(root / name), fs::OutsideRoot) << name;
      for (const auto& operation : naming) EXPECT_THROW(operation(root / name), fs::OutsideRoot) << name;
    }
    for (const auto& operation : following) EXPECT_THROW(operation(root / "leak"), fs::OutsideRoot);
    EXPECT_EQ(thrown_by([&] { fs::read(root / "leak"); }),
              "open leak, which leads outside " + dir / "root" + ": Permission denied");
    EXPECT_TRUE(fs::remove(root / "leak"));
    EXPECT_EQ(fs::read(dir / "outside"), "mine");
    EXPECT_EQ(dir.names(), "outside root ");
  });
}

}  // namespace
}  // namespace weft::test
