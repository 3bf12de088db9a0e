#include <weft/io/process.hpp>

#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstring>
#include <mutex>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/io/ext/byte_stream_impl.hpp>
#include <weft/io/wait_fd.hpp>

#include "launch.hpp"

namespace weft::io {

/// Any thread.
class ChildProcess {
 public:
  ChildProcess(const std::vector<std::string>& arguments, const ProcessOptions& options)
      : launched_(launch(arguments, options)),
        name_(arguments.front()),
        own_group_(options.own_group),
        grace_(options.grace) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  ~ChildProcess() {
    try {
      shield([this] { end(); });
    } catch (...) {
      report_error("process " + name_, std::current_exception());
    }
  }

  void adopt_pipes() {
    for (std::size_t number = 0; number < streams_.size(); ++number) {
      Fd& pipe = launched_.pipes[number];
      if (pipe) streams_[number] = adopt_stream(std::move(pipe), name_of_stream(number));
    }
  }

  pid_t pid() const noexcept { return launched_.pid; }

  const ByteStream& stream(std::size_t number) const {
    if (!streams_[number].valid()) throw std::logic_error(name_of_stream(number) + " is no Redirect::pipe()");
    return streams_[number];
  }

  ExitStatus wait() {
    for (checkpoint();; wait_fd(pidfd(), Ready::readable)) {
      if (const std::optional<ExitStatus> status = try_wait()) return *status;
    }
  }

  std::optional<ExitStatus> try_wait() {
    const std::lock_guard lock(mutex_);
    // The leader of a group stays a zombie until the end, so that the group's number cannot be reused.
    if (!status_ && !collect(WNOHANG | (own_group_ ? WNOWAIT : 0))) {
      throw os_error(ECHILD, "wait for " + name_ + ", whose status other code has taken or ignored");
    }
    return status_;
  }

  void kill(int signal) const {
    const auto to_child = [this](int number) {
      return syscall(SYS_pidfd_send_signal, pidfd(), number, nullptr, 0) == 0;
    };
    if (!launched_.pidfd) return;
    if (own_group_ && to_child(0) && getpgid(pid()) == pid() ? ::kill(-pid(), signal) == 0 : to_child(signal))
      return;
    if (const int error = errno; error != ESRCH) throw os_error(error, "send a signal to " + name_);
  }

 private:
  int pidfd() const noexcept { return launched_.pidfd.get(); }

  std::string name_of_stream(std::size_t number) const {
    return std::array{"the input of ", "the output of ", "the error output of "}[number] + name_;
  }

  /// Calls `waitid`. False if other code has reaped the child.
  bool collect(int flags) noexcept {
    siginfo_t info{};
    while (waitid(P_PIDFD, pidfd(), &info, WEXITED | flags) != 0) {
      if (errno != EINTR) return false;
    }
    if (info.si_pid == 0) return true;
    constexpr int signalled = 128;
    status_ = info.si_code == CLD_EXITED ? ExitStatus{info.si_status, 0}
                                         : ExitStatus{signalled + info.si_status, info.si_status};
    return true;
  }

  /// Runs `wait` for at most `limit`. Where waiting is forbidden, this returns at once.
  static void at_most(Delay limit, ext::FunctionRef<void()> wait) {
    try {
      with_timeout(limit, wait);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next step does not depend on it
    }
  }

  void end() {
    const auto await_exit = [this] { wait_fd(pidfd(), Ready::readable); };
    if (launched_.pidfd && (!status_ || own_group_)) {
      if (!status_ && grace_.length().count() > 0) {
        kill(SIGTERM);
        at_most(grace_, await_exit);
      }
      kill(SIGKILL);
      if (!status_) at_most(std::chrono::seconds::max(), await_exit);
      collect(0);
    }
    // Input that the child will never read is no failure to report.
    if (streams_[0].valid()) at_most(std::chrono::milliseconds(100), [this] { streams_[0].close(); });
  }

  Launched launched_;
  const std::string name_;
  const bool own_group_;
  const Delay grace_;
  std::array<ByteStream, 3> streams_;  ///< Set before the child is shared.
  std::mutex mutex_;
  std::optional<ExitStatus> status_;  ///< Under `mutex_`, except in the destructor.
};

}  // namespace weft::io

namespace weft {

std::string ExitStatus::text() const {
  if (signal == 0) return "exited with status " + std::to_string(code);
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("was ended by SIG") + name
                         : "was ended by signal " + std::to_string(signal);
}

Process::Process(const std::vector<std::string>& arguments, const ProcessOptions& options) {
  for (const Redirect* redirect : {&options.input, &options.output, &options.error}) {
    if (redirect->kind == Redirect::Kind::pipe) ext::require_loop("starting a process with a pipe");
  }
  child_ = std::make_unique<io::ChildProcess>(arguments, options);
  child_->adopt_pipes();
}

Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

io::ChildProcess& Process::child() const {
  if (!child_) throw std::logic_error("use of a Process that has been moved from");
  ext::require_real_io("use a child process");
  return *child_;
}

int Process::pid() const { return child().pid(); }
const ByteStream& Process::input() const { return child().stream(STDIN_FILENO); }
const ByteStream& Process::output() const { return child().stream(STDOUT_FILENO); }
const ByteStream& Process::error() const { return child().stream(STDERR_FILENO); }
ExitStatus Process::wait() const { return child().wait(); }
std::optional<ExitStatus> Process::try_wait() const { return child().try_wait(); }
void Process::kill(int signal) const { child().kill(signal); }

}  // namespace weft
