#include <csignal>
#include <functional>
#include <vector>

#include <weft/flow/sources.hpp>
#include <weft/io/process.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/io/uds.hpp>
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
      [&] { fs::read(path); },
      [&] { fs::lines(path).count(); },
      [&] { file.read_at(0, 1); },
      [&] { fs::exists(path); },
      [&] { fs::list(root); },
      [&] { fs::write(path, "x"); },
      [&] { fs::append(root / "file", flow::of<std::string>("x")); },
      [&] { fs::open_to_write(path); },
      [&] { fs::replace(path, "x"); },
      [&] { replacement.commit(); },
      [&] { fs::rename(path, other); },
      [&] { fs::make_directories(other); },
      [&] { fs::remove_all(path); },
      [&] { blocking([&] { fs::remove(path); }); },
      [&] { run_process({"touch", other}); },
      [&] { Process({"touch", other}).wait(); },
      [&] { child.kill(SIGKILL); },
      [] { standard_output(); },
      [&] { uds::connect(other); },
      [] { Signals({SIGUSR1}).try_wait(); },
      [] { blocking([] { wait_fd(STDOUT_FILENO, Ready::writable); }); }};
  in_order([&] {
    for (const auto& call : calls)
      EXPECT_PRED2(contains, thrown_by(call), "a simulation cannot do real I/O: ") << &call - calls.data();
    EXPECT_EQ(thrown_by([&] { fs::replace(path, "x"); }), "a simulation cannot do real I/O: replace " + path);
  });
  EXPECT_EQ(fs::read(path), "precious");
  EXPECT_EQ(dir.names(), "file ");
  EXPECT_FALSE(child.try_wait());
}

}  // namespace
}  // namespace weft::test
