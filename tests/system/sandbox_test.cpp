// Files under a sandbox that refuses `openat2`, as systemd's DynamicUser=yes does.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include <weft/runtime.hpp>

#include "scratch.hpp"
#include "support/seccomp.hpp"

namespace weft::test {
namespace {

/// Runs `body` on a thread for which, as for those that it starts, `openat2` fails with `error`.
void without_openat2(int error, const std::function<void()>& body) {
  std::jthread([&] {
    ASSERT_TRUE(forbid_syscall(SYS_openat2, error));
    body();
  }).join();
}

/// Makes random calls on a tree that is full of links, and says how each has ended.
std::vector<std::string> outcomes_of_random_calls(const Scratch& dir, unsigned seed) {
  fs::remove_all(dir / "root");
  fs::make_directories(dir / "root/a/b");
  fs::write(dir / "outside", "mine");
  fs::write(dir / "root/f", "f");
  const std::vector<std::pair<std::string, std::string>> links{
      {"up", ".."},     {"a/up", ".."},   {"absolute", dir.path()}, {"leak", "../outside"},
      {"loop", "loop"}, {"deep", "a/b/"}, {"dangling", "a/new"},    {"a/f", "../f"}};
  for (const auto& [name, target] : links)
    EXPECT_EQ(symlink(target.c_str(), (dir / "root/" + name).c_str()), 0);
  const std::vector<std::string> names{"a",   "a",    "b",    "f",    "..",       ".",       "",        "up",
                                       "new", "deep", "loop", "leak", "dangling", "outside", "absolute"};
  const auto describe_kind = [](const fs::Status& status) {
    return std::to_string(static_cast<int>(status.kind));
  };
  const std::vector<std::function<std::string(const fs::Path&)>> calls{
      [](auto& path) { return std::string(fs::read(path)); },
      [](auto& path) { return std::to_string(fs::list(path).size()); },
      [&](auto& path) { return describe_kind(fs::stat(path)); },
      [&](auto& path) { return describe_kind(fs::stat(path, fs::Links::keep)); },
      [](auto& path) { return fs::append(path, "x"), ""; },
      [](auto& path) { return fs::write(path, "y", {.exclusive = true}), ""; },
      [](auto& path) { return fs::replace(path, "z", {.sync = false}), ""; },
      [](auto& path) { return fs::make_directory(path), ""; }};

  const fs::Root root(dir / "root");
  std::mt19937 random(seed);
  std::vector<std::string> outcomes;
  for (int count = 0; count < 300; ++count) {
    std::string name = names[random() % names.size()];
    for (auto more = random() % 4; more > 0; --more) name += '/' + names[random() % names.size()];
    const std::size_t call = random() % calls.size();
    std::string result;
    const std::string error = thrown_by([&] { result = calls[call](root / name); });
    outcomes.push_back(
        std::to_string(call).append(" ").append(name).append(": ").append(result).append(error));
  }
  return outcomes;
}

TEST(WithoutOpenat2, FilesWork) {
  const Scratch dir;
  for (const int error : {ENOSYS, EPERM}) {
    without_openat2(error, [&] {
      run([&] {
        fs::replace(dir / "f", "a");
        fs::append(dir / "f", "b");
        EXPECT_EQ(fs::read(dir / "f"), "ab");
        EXPECT_EQ(fs::read(fs::Root(dir.path()) / "f"), "ab");
        EXPECT_THROW(fs::read(fs::Root(dir.path()) / "../f"), fs::OutsideRoot);
        EXPECT_FALSE(fs::exists(dir / "g"));
      });
    });
  }
}

TEST(WithoutOpenat2, ARootDoesAsTheKernelWould) {
  const Scratch dir;
  for (unsigned seed = 0; seed < 10; ++seed) {
    const std::vector<std::string> kernels = outcomes_of_random_calls(dir, seed);
    std::vector<std::string> own;
    without_openat2(ENOSYS, [&] { own = outcomes_of_random_calls(dir, seed); });
    ASSERT_EQ(own.size(), kernels.size());
    for (std::size_t i = 0; i < own.size(); ++i) ASSERT_EQ(own[i], kernels[i]) << "seed " << seed;
    EXPECT_EQ(fs::read(dir / "outside"), "mine");
    EXPECT_EQ(dir.names(), "outside root ");
  }
}

TEST(WithoutOpenat2, ALinkThatComesAndGoesNeverLeadsOutside) {
  const Scratch dir;
  fs::make_directories(dir / "root/a");
  fs::write(dir / "root/a/f", "inside");
  fs::write(dir / "f", "outside");
  ASSERT_EQ(symlink("..", (dir / "root/b").c_str()), 0);
  const std::jthread swapper([a = dir / "root/a", b = dir / "root/b"](const std::stop_token& stop) {
    while (!stop.stop_requested()) renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE);
  });
  without_openat2(ENOSYS, [&] {
    const fs::Root root(dir / "root");
    for (int attempt = 0; attempt < 2'000; ++attempt)
      thrown_by([&] { EXPECT_EQ(fs::read(root / "a/f"), "inside"); });
  });
}

}  // namespace
}  // namespace weft::test
