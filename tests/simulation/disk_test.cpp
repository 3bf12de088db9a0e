#include <unistd.h>

#include <filesystem>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <weft/io/fs.hpp>
#include <weft/runtime.hpp>
#include <weft/testing/disk.hpp>

#include "explore.hpp"
#include "support/tasks.hpp"

namespace weft::test {
namespace {

using testing::Host;

std::string text_of(const fs::Path& path) { return std::string(fs::read(path).view()); }

std::string text_on(Host& host, const std::string& path) {
  return host.run([&] { return fs::exists(path) ? text_of(path) : "missing"; });
}

std::error_code code_of(ext::FunctionRef<void()> call) {
  try {
    call();
  } catch (const std::system_error& error) {
    return error.code();
  }
  return {};
}

/// Makes random calls beneath `folder`, and returns what each gave.
std::vector<std::string> wander(const std::string& folder, unsigned seed) {
  fs::make_directories(folder);
  const fs::Root root(folder);
  std::mt19937 random(seed);
  const std::vector<std::string> names{"a",    "b",     "c",    "a/a",    "a/b",
                                       "b/a",  "a/b/c", "a/",   ".",      "a/..",
                                       "../x", "/a",    "a//b", "a/../b", std::string(300, 'n')};
  std::vector<std::string> results;
  for (int step = 0; step < 150; ++step) {
    const std::string& name = names[random() % names.size()];
    const std::string& other = names[random() % names.size()];
    const fs::Path path = root / name;
    const std::string data(random() % 2'000, static_cast<char>('a' + step % 26));
    const auto call = random() % 14;
    std::string result = std::to_string(call).append(" ").append(name).append(" ").append(other).append(": ");
    const std::error_code code = code_of([&] {
      switch (call) {
        case 0: return fs::write(path, data);
        case 1: return fs::write(path, data, {.exclusive = true, .sync = true});
        case 2: return fs::append(path, data);
        case 3: return fs::replace(path, data);
        case 4: return fs::replace(path, data, {.exclusive = true});
        case 5: return fs::make_directory(path);
        case 6: return fs::make_directories(path);
        case 7: return fs::rename(path, root / other);
        case 8: result += std::to_string(fs::remove(path)); return;
        case 9: result += std::to_string(fs::remove_all(path)); return;
        case 10: result += std::to_string(std::hash<std::string>()(text_of(path))); return;
        case 11: result += fs::File(path).read_at(7, 5).view(); return;
        case 12: result += std::to_string(static_cast<int>(fs::stat(path).kind)); return;
        default:
          for (const fs::Entry& entry : fs::list(path)) result += entry.name;
      }
    });
    results.push_back(result + code.message());
  }
  return results;
}

TEST(Disk, AnswersAsTheKernelDoes) {
  const std::string folder =
      std::filesystem::temp_directory_path() / ("weft-disk-" + std::to_string(getpid()));
  for (unsigned seed = 0; seed < 6; ++seed) {
    const auto real = run({.loops = 1}, [&] { return wander(folder, seed); });
    std::filesystem::remove_all(folder);
    const auto simulated = testing::simulate({.seed = seed}, [&] { return wander(folder, seed); });
    EXPECT_FALSE(std::filesystem::exists(folder));
    for (std::size_t step = 0; step < real.size(); ++step) ASSERT_EQ(simulated[step], real[step]) << seed;
  }
}

TEST(Disk, EachHostHasItsOwnAndKeepsItUnderItsName) {
  explore(10, [] {
    fs::write("file", "main's");
    {
      Host host("server");
      EXPECT_EQ(text_on(host, "/file"), "missing");
      host.run([] {
        const ByteStream stream = fs::open_to_write("file", {.sync = true});
        stream.write("the ");
        stream.write("server's");
        stream.close();
      });
    }
    Host host("server");
    EXPECT_EQ(text_on(host, "/file"), "the server's");
    EXPECT_EQ(text_of("/file"), "main's");
  });
}

TEST(Disk, ACrashKeepsWhatWasSyncedAndLosesOrTearsTheRest) {
  const std::string synced(700, 's');
  const std::string rest(3'000, 'r');
  std::set<std::string> fates;
  testing::explore({.seeds = 40}, [&] {
    Host host("server");
    host.run([&] {
      fs::make_directories("var/log");
      fs::write("var/log/a", synced, {.sync = true});
      fs::append("var/log/a", rest);
      fs::write("var/log/b", "");
      fs::rename("var/log/b", "var/c");
    });
    host.restart();
    const std::string found = text_on(host, "var/log/a");
    ASSERT_TRUE(found.starts_with(synced));
    if (found.find('\0') != std::string::npos) {
      fates.insert("torn");
    } else {
      fates.insert(found == synced ? "lost" : found == synced + rest ? "kept" : "cut");
    }
    const bool has_b = text_on(host, "var/log/b").empty();
    const bool has_c = text_on(host, "var/c").empty();
    fates.insert(has_b ? (has_c ? "both" : "made") : has_c ? "renamed" : "not made");
    host.restart();
    EXPECT_EQ(text_on(host, "var/log/a"), found);
  });
  EXPECT_EQ(fates, (std::set<std::string>{"cut", "kept", "lost", "made", "not made", "renamed", "torn"}));
}

TEST(Disk, ACrashedHostWritesNoMore) {
  explore(10, [] {
    std::optional<fs::File> opened;
    Host host("server");
    host.run([&] {
      fs::replace("file", "before");
      opened.emplace("file");
      spawn([] {
        const auto cleanup = defer([] {
          sleep_for(1s);
          fs::replace("file", "after");
        });
        wait_for_ever();
      }).detach();
      sleep_for(1ms);
    });
    host.restart();
    sleep_for(1min);
    EXPECT_EQ(text_on(host, "file"), "before");
    EXPECT_EQ(code_of([&] { opened->read_at(0, 1); }), std::errc::io_error);
  });
}

TEST(Disk, AFileThatOutlivesItsSimulationFails) {
  const fs::File file = testing::simulate({}, [] {
    fs::write("file", "x");
    return fs::File("file");
  });
  EXPECT_EQ(code_of([&] { file.read_at(0, 1); }), std::errc::io_error);
}

TEST(Disk, CanBeSlowFullOrFailing) {
  explore(10, [] {
    testing::set_disk({.capacity = 100});
    fs::write("a", std::string(60, 'a'));
    EXPECT_EQ(code_of([] { fs::replace("a", std::string(41, 'b')); }), std::errc::no_space_on_device);
    EXPECT_EQ(text_of("a"), std::string(60, 'a'));
    EXPECT_EQ(code_of([] { fs::append("b", std::string(50, 'b')); }), std::errc::no_space_on_device);
    EXPECT_EQ(fs::stat("b").size, 40U);
    fs::remove("a");
    fs::append("b", std::string(60, 'b'));
    EXPECT_PRED2(contains, testing::event_log(), "main  disk: no room to write /b");

    testing::set_disk({.failure_rate = 1});
    EXPECT_EQ(thrown_by([] { fs::read("b"); }), "open b: Input/output error");

    testing::set_disk({.latency = 1s});
    const Stopwatch watch;
    const Task reader = spawn([] { return fs::read("b").size(); });
    sleep_for(1ms);
    EXPECT_EQ(watch.ms(), 1);
    EXPECT_EQ(reader.get(), 100U);
    EXPECT_GT(watch.ms(), 1);
    EXPECT_THROW(testing::set_disk({.failure_rate = 2}), std::invalid_argument);
  });
  EXPECT_THROW(testing::set_disk({}), std::logic_error);
}

TEST(Disk, ExploreThatASmallWriteIsWholeOrAbsentWhenCancelled) {
  explore(100, [] {
    const std::string data(1'000, 'n');
    fs::write("file", "old");
    testing::set_disk({.latency = 1ms});
    {
      const Task writer = spawn([&] { fs::write("file", data); });
      dawdle();
    }
    const std::string found = text_of("file");
    require(found == "old" || found == data, "a part was written");
  });
}

std::string version(std::uint64_t number) {
  return std::to_string(number) + std::string(1'500, static_cast<char>('a' + number % 26));
}

/// Saves one version after another on a bad disk, while the host crashes. Each restart must find a
/// whole version that is no older than the last one that was saved.
void save_through_crashes(void (*save)(const std::string& path, const std::string& data)) {
  std::uint64_t tried = 0;
  std::uint64_t saved = 0;
  const auto check = [&](Host& host) {
    const std::uint64_t least = saved;
    const std::string found = text_on(host, "state");
    for (std::uint64_t number = least; number <= tried; ++number) {
      if (found == version(number)) return;
    }
    fail_with("a saved version was lost");
  };
  Host host("server");
  host.run([] { fs::replace("state", version(0)); });
  for (int crashes = 0; crashes < 3; ++crashes) {
    testing::DiskOptions disk{.latency = 1ms, .failure_rate = testing::random(2) == 0 ? 0.1 : 0};
    if (testing::random(4) == 0) disk.capacity = 2'500 + testing::random(3'000);
    testing::set_disk(host, disk);
    host.run([&] {
      spawn([&] {
        for (;;) {
          const std::uint64_t number = ++tried;
          try {
            with_timeout(1ms * (1 + testing::random(30)), [&] { save("state", version(number)); });
            saved = number;
          } catch (const std::runtime_error&) {
            sleep_for(1ms);
          }
        }
      }).detach();
    });
    sleep_for(1ms * testing::random(25));
    host.restart();
    testing::set_disk(host, {});
    check(host);
  }
}

void replace_file(const std::string& path, const std::string& data) { fs::replace(path, data); }

TEST(Disk, ExploreReplaceThroughCrashesAndFaults) {
  explore(300, [] { save_through_crashes(replace_file); });
}

TEST(Disk, ASeedReplaysItsFaults) {
  const auto log_of = [](std::uint64_t seed) {
    return testing::simulate({.seed = seed}, [] {
      save_through_crashes(replace_file);
      return testing::event_log() + std::to_string(testing::random(1'000'000));
    });
  };
  for (std::uint64_t seed = 0; seed < 10; ++seed) EXPECT_EQ(log_of(seed), log_of(seed));
}

// The two classic mistakes, planted.
TEST(Disk, FindsARenameBeforeTheSyncAndARenameThatIsNotSynced) {
  const auto report_on = [](auto save) {
    return thrown_by([&] { testing::explore({.seeds = 300}, [&] { save_through_crashes(save); }); });
  };
  const std::string contents = report_on([](const std::string& path, const std::string& data) {
    fs::replace(path, data, {.sync = false});
    fs::write("marker", "", {.sync = true});
  });
  EXPECT_PRED2(contains, contents, "a saved version was lost");
  EXPECT_PRED2(contains, contents, "disk: /state is ");
  const std::string name = report_on([](const std::string& path, const std::string& data) {
    fs::write("new", data, {.sync = true});
    fs::rename("new", path);
  });
  EXPECT_TRUE(name.ends_with("server  restarts")) << name;
  EXPECT_PRED2(contains, name, "a saved version was lost");
  EXPECT_PRED2(contains, name, "disk: the crash undoes renaming /new to /state");
}

}  // namespace
}  // namespace weft::test
