#include <csignal>
#include <functional>
#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/process.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/io/wait_fd.hpp>
#include <weft/offload.hpp>

#include "scratch.hpp"

namespace weft::test {
namespace {

TEST(Simulation, RefusesRealIoAndLeavesTheOutsideAlone) {
  const Scratch dir;
  const std::string path = dir / "file";
  const std::string other = dir / "other";
  fs::write(path, "precious");
  const fs::File file(path);
  const fs::Root root(dir.path());
  const Process child({"sleep", "60"});
  fs::Replacement replacement(path);
  const std::vector<std::function<void()>> calls{
      [&] { file.read_at(0, 1); },
      [&] { fs::list(root); },
      [&] { fs::append(root / "file", flow::of<std::string>("x")); },
      [&] { blocking([&] { fs::remove(root / "file"); }); },
      [&] { replacement.commit(); },
      [&] { run_process({"touch", other}); },
      [&] { Process({"touch", other}).wait(); },
      [&] { child.kill(SIGKILL); },
      [] { standard_output(); },
      [] { Signals({SIGUSR1}).try_wait(); },
      [] { blocking([] { wait_fd(STDOUT_FILENO, Ready::writable); }); }};
  in_order([&] {
    for (const auto& call : calls)
      EXPECT_PRED2(contains, thrown_by(call), "a simulation cannot do real I/O: ") << &call - calls.data();
    EXPECT_EQ(thrown_by([&] { fs::replace(root / "file", "x"); }),
              "a simulation cannot do real I/O: replace file");
    EXPECT_FALSE(fs::exists(path));
    fs::make_directories(dir.path());
    fs::write(path, "x");
    fs::replace(path, "y");
    fs::rename(path, other);
    EXPECT_TRUE(fs::remove_all(dir.path()));
  });
  EXPECT_EQ(fs::read(path), "precious");
  EXPECT_EQ(dir.names(), "file ");
  EXPECT_FALSE(child.try_wait());
}

}  // namespace
}  // namespace weft::test
