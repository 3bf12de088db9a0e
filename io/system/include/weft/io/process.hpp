// Child processes. The arguments reach the program as they are: there is no shell. The first names the
// program, which is looked for in the child's `PATH` unless it has a slash.
//
// A child gets descriptors 0, 1 and 2 and no others, no blocked signal and no ignored one. No `SIGCHLD`
// handler is installed.
#pragma once

#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/io/byte_stream.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/path.hpp>
#include <weft/time.hpp>

namespace weft {

namespace io {
class ChildProcess;
}

struct ExitStatus {
  int code = 0;    ///< What it passed to `exit`, or 128 plus the signal, as a shell would say.
  int signal = 0;  ///< What ended it, or zero.

  bool ok() const noexcept { return code == 0; }

  /// "exited with status 3" or "was ended by SIGTERM".
  std::string text() const;
};

/// What one of a child's standard streams is connected to.
struct Redirect {
  enum class Kind : std::uint8_t { inherit, pipe, file, append, descriptor, output };

  /// The parent's own.
  static Redirect inherit() { return {}; }
  static Redirect null() { return file("/dev/null"); }
  /// To a stream of the `Process`.
  static Redirect pipe() { return {Kind::pipe}; }
  /// A file that is read, or made or emptied and then written.
  static Redirect file(fs::Path path) { return {Kind::file, std::move(path)}; }
  static Redirect append(fs::Path path) { return {Kind::append, std::move(path)}; }
  /// A copy of a descriptor, which stays the caller's.
  static Redirect descriptor(int fd) { return {Kind::descriptor, "", fd}; }
  /// For `error` only: wherever `output` goes.
  static Redirect output() { return {Kind::output}; }

  Kind kind = Kind::inherit;
  fs::Path path = "";
  int fd = -1;
};

/// Variables to set, or with no value to remove.
using Environment = std::vector<std::pair<std::string, std::optional<std::string>>>;

struct ProcessOptions {
  /// The child's working directory, from which a relative program name counts too.
  std::optional<fs::Path> directory{};
  Environment environment{};
  bool inherit_environment = true;
  Redirect input{};
  Redirect output{};
  Redirect error{};
  /// Gives the child a process group, so that signals reach its own children too. Ctrl-C in a terminal then
  /// does not, and it cannot read from the terminal.
  bool own_group = false;
  /// How long a child that is dropped has between `SIGTERM` and `SIGKILL`. With none it is killed at once.
  Delay grace = std::chrono::seconds(0);
};

/// A child, which does not outlive this object. Any thread may use it, and several at once. One that has been
/// moved from throws `std::logic_error`.
class Process {
 public:
  /// Waits until the program is running. If it is cancelled, no child is left. Throws `std::system_error` if
  /// it cannot be started, and `std::invalid_argument` for no arguments, a NUL byte or a bad variable name.
  /// With a pipe it is for loops only.
  explicit Process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});
  Process(Process&&) noexcept;
  Process& operator=(Process&&) noexcept;

  /// Kills the child if it is still running, and waits, shielded, until it has been reaped.
  ~Process();

  int pid() const;

  /// The ends of the pipes. Each throws `std::logic_error` if its stream is not `Redirect::pipe()`. A child
  /// stops when a pipe that nobody reads is full, and sees the end of its input only after `input().close()`.
  const ByteStream& input() const;
  const ByteStream& output() const;
  const ByteStream& error() const;

  /// Waits for the child to end. Cancelling this leaves it running until the `Process` is dropped. Throws
  /// `std::system_error` if the status has been lost, because other code has reaped the child or ignores
  /// `SIGCHLD`.
  ExitStatus wait() const;

  /// How it has ended, if it has. Never waits.
  std::optional<ExitStatus> try_wait() const;

  /// Sends a signal, unless the child has ended. It cannot hit another process with the same number. Never
  /// waits.
  void kill(int signal = SIGTERM) const;

 private:
  io::ChildProcess& child() const;

  std::unique_ptr<io::ChildProcess> child_;
};

/// `ProcessOptions` describes the fields that it shares with this.
struct RunOptions {
  std::optional<fs::Path> directory{};
  Environment environment{};
  bool inherit_environment = true;
  /// What the child reads. It need not take all of it.
  std::string_view input{};
  /// The most that it may write to either stream.
  std::size_t limit = std::size_t{256} << 20;
  /// Throw `ProcessFailed` unless it exits with status 0.
  bool check = true;
  bool own_group = false;
  Delay grace = std::chrono::seconds(0);
};

struct ProcessResult {
  ExitStatus status;
  Bytes output;
  Bytes error;
};

/// Its text names the program, and ends with the last line that it wrote to its standard error.
struct ProcessFailed : std::runtime_error {
  ProcessFailed(const std::string& program, ProcessResult its_result);

  ProcessResult result;
};

/// Runs a program, and waits until it has ended and closed both of its outputs. If the call is cancelled, or
/// throws `TooLong`, the child has been killed and reaped. Loops only.
ProcessResult run_process(const std::vector<std::string>& arguments, const RunOptions& options = {});

}  // namespace weft
