// Files, a child process, a signal and standard output, in a temporary directory.
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <weft/cancel.hpp>
#include <weft/flow/flow.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/process.hpp>
#include <weft/io/signals.hpp>
#include <weft/io/stdio.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

using namespace std::chrono_literals;
namespace fs = weft::fs;

namespace {

void expect(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

void use_files(const fs::Path& folder) {
  fs::write(folder / "log", "error: disk\nfine\n");
  fs::append(folder / "log", "error: network\n");
  const auto errors = fs::lines(folder / "log")
                          .filter([](std::string_view line) { return line.starts_with("error"); })
                          .map([](std::string_view line) { return std::string(line) + '\n'; });
  fs::replace(folder / "errors", errors);
  const weft::Bytes text = fs::read(folder / "errors");
  expect(text == "error: disk\nerror: network\n", "the errors are picked out");
}

bool save_upload(const fs::Root& uploads, std::string_view name, std::string_view body) {
  try {
    const fs::Path path = uploads / name;
    fs::make_directories(path.parent());
    fs::replace(path, body);
    return true;
  } catch (const fs::OutsideRoot&) {
    return false;
  }
}

void use_processes() {
  const weft::ProcessResult sorted = weft::run_process({"sort", "-u"}, {.input = "b\na\nb\n"});

  const weft::Process child({"cat"}, {.input = weft::Redirect::pipe(), .output = weft::Redirect::pipe()});
  child.input().write(sorted.output);
  child.input().close();
  child.output().lines().for_each(
      [](std::string_view line) { weft::standard_output().write(std::string(line) + '\n'); });
  const weft::ExitStatus status = weft::with_timeout(1min, [&] { return child.wait(); });
  expect(sorted.output == "a\nb\n" && status.ok(), "the children did their work");
}

void use_signals() {
  int reloads = 0;
  const auto reload = [&] { std::raise(++reloads < 3 ? SIGHUP : SIGTERM); };

  const weft::Signals signals{SIGHUP, SIGTERM};
  std::raise(SIGHUP);
  while (signals.wait() == SIGHUP) reload();
  expect(reloads == 3, "each signal is seen");
}

}  // namespace

int main() {
  std::string folder = "/tmp/weft-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  weft::run([&] {
    const auto cleanup = weft::defer([&] { fs::remove_all(folder); });
    use_files(folder);
    const fs::Root uploads(folder);
    expect(save_upload(uploads, "a/b.txt", "hello"), "an upload is saved");
    expect(!save_upload(uploads, "../b.txt", "hello"), "one that leads outside is refused");
    use_processes();
    use_signals();
  });
}
