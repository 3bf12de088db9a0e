// `posix_spawn` copies no page tables, but it stops its thread until the program has been loaded. So it runs
// on the blocking pool.
#include "launch.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <stdexcept>

#include <weft/ext/real_io.hpp>
#include <weft/io/wait_fd.hpp>
#include <weft/offload.hpp>

#include "lookup.hpp"
#include "open_file.hpp"

namespace weft::io {
namespace {

using Strings = std::vector<std::string>;
using Pointers = std::vector<const char*>;

const char* c_string(const std::string& text, const char* what) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw std::invalid_argument(what + std::string(" has a NUL byte after \"") + text.c_str() + '"');
}

/// The result points into `storage` and into the process's own environment.
Pointers environment_for(const ProcessOptions& options, Strings& storage) {
  Pointers entries;
  for (char** entry = environ; options.inherit_environment && entry != nullptr && *entry != nullptr;
       ++entry) {
    entries.push_back(*entry);
  }
  storage.reserve(options.environment.size());
  for (const auto& [name, value] : options.environment) {
    if (name.empty() || name.find('=') != std::string::npos) {
      throw std::invalid_argument('"' + name + "\" cannot be the name of an environment variable");
    }
    const std::string prefix = name + '=';
    std::erase_if(entries, [&](std::string_view entry) { return entry.starts_with(prefix); });
    if (value) entries.push_back(c_string(storage.emplace_back(prefix + *value), "an environment variable"));
  }
  return entries;
}

/// Not `posix_spawnp`, which looks in the parent's `PATH`.
std::string find_program(const std::string& name, const Pointers& environment, int directory) {
  if (name.find('/') != std::string::npos) return name;
  std::string_view folders = "/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view entry : environment) {
    if (entry.starts_with("PATH=")) folders = entry.substr(entry.find('=') + 1);
  }
  int error = ENOENT;
  for (std::size_t start = 0, end = 0; start <= folders.size(); start = end + 1) {
    end = std::min(folders.find(':', start), folders.size());
    std::string path = std::string(end == start ? "." : folders.substr(start, end - start)) + '/' + name;
    struct stat found{};
    if (fstatat(directory, path.c_str(), &found, 0) != 0 || !S_ISREG(found.st_mode)) continue;
    if (faccessat(directory, path.c_str(), X_OK, AT_EACCESS) == 0) return path;
    error = EACCES;
  }
  throw os_error(error, "start " + name + ", looking in " + std::string(folders));
}

void check(int error, const std::string& operation) {
  if (error != 0) throw os_error(error, operation);
}

/// A copy that setting up the child's 0, 1 and 2 cannot overwrite.
Fd copy_above_standard(int fd) {
  return Fd(checked(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "copy a descriptor for a child"));
}

Fd open_for_child(const Redirect& redirect, int number) {
  const int writing = O_WRONLY | O_CREAT | (redirect.kind == Redirect::Kind::append ? O_APPEND : O_TRUNC);
  const int flags = number == STDIN_FILENO ? O_RDONLY : writing;
  const OpenFile file = OpenFile::open(redirect.path, flags, 0666, [](OpenFile&) {});
  // Until a writer has come, the child would find a FIFO ended.
  if (flags == O_RDONLY && file.status().kind == fs::Kind::fifo) wait_fd(file.fd(), Ready::readable);
  checked(fcntl(file.fd(), F_SETFL, flags & O_APPEND), "fcntl");
  return copy_above_standard(file.fd());
}

/// What is to be done between the fork and the exec.
class SpawnSetup {
 public:
  explicit SpawnSetup(bool own_group) noexcept {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    // Not `sigfillset`: glibc leaves two signals of its own out of that, and has the child ignore them.
    std::ranges::fill(signals.__val, ~0UL);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
    const int flags =
        POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (own_group ? POSIX_SPAWN_SETPGROUP : 0);
    posix_spawnattr_setflags(&attributes_, static_cast<short>(flags));
  }
  SpawnSetup(const SpawnSetup&) = delete;
  SpawnSetup& operator=(const SpawnSetup&) = delete;
  ~SpawnSetup() {
    posix_spawn_file_actions_destroy(&actions_);
    posix_spawnattr_destroy(&attributes_);
  }

  void enter(const Fd& directory) {
    check(posix_spawn_file_actions_addfchdir_np(&actions_, directory.get()), "posix_spawn");
  }

  /// Returns the parent's end, if it is a pipe.
  Fd connect(int number, const Redirect& redirect) {
    switch (redirect.kind) {
      case Redirect::Kind::inherit: break;
      case Redirect::Kind::pipe: return connect_pipe(number);
      case Redirect::Kind::file:
      case Redirect::Kind::append: give(number, open_for_child(redirect, number)); break;
      case Redirect::Kind::descriptor: give(number, copy_above_standard(redirect.fd)); break;
      case Redirect::Kind::output:
        if (number != STDERR_FILENO)
          throw std::invalid_argument("only a child's error can follow its output");
        duplicate(STDOUT_FILENO, number);
    }
    return {};
  }

  pid_t start(const std::string& path, Pointers arguments, Pointers environment) {
    check(posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1), "posix_spawn");
    arguments.push_back(nullptr);
    environment.push_back(nullptr);
    pid_t pid = 0;
    check(posix_spawn(&pid, path.c_str(), &actions_, &attributes_, const_cast<char* const*>(arguments.data()),
                      const_cast<char* const*>(environment.data())),
          "start " + path);
    return pid;
  }

 private:
  void duplicate(int fd, int number) {
    check(posix_spawn_file_actions_adddup2(&actions_, fd, number), "posix_spawn");
  }

  void give(int number, Fd fd) {
    given_[number] = fd.get() > STDERR_FILENO ? std::move(fd) : copy_above_standard(fd.get());
    duplicate(given_[number].get(), number);
  }

  Fd connect_pipe(int number) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe for a child");
    if (number == STDIN_FILENO) std::swap(ends[0], ends[1]);
    Fd parents(ends[0]);
    give(number, Fd(ends[1]));
    checked(fcntl(parents.get(), F_SETFL, O_NONBLOCK), "fcntl");
    // With room for only one read, the two processes take turns in place of running side by side. A user who
    // has too many pipes is refused, and loses only that.
    if (number == STDOUT_FILENO) fcntl(parents.get(), F_SETPIPE_SZ, 256 * 1024);
    return parents;
  }

  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::array<Fd, 3> given_;
};

Fd open_pidfd(pid_t pid) {
  Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd || errno == ESRCH) return pidfd;
  const int error = errno;
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  throw os_error(error, "pidfd_open");
}

}  // namespace

Launched launch(const Strings& arguments, const ProcessOptions& options) {
  if (arguments.empty() || arguments.front().empty()) throw std::invalid_argument("no program was named");
  ext::require_real_io("start", arguments.front());
  Pointers pointers;
  for (const std::string& argument : arguments) pointers.push_back(c_string(argument, "an argument"));
  return blocking([&] {
    SpawnSetup setup(options.own_group);
    FileHandle directory;
    if (options.directory) {
      directory = fs::PathLookup(*options.directory, "enter").open(O_PATH | O_DIRECTORY);
      setup.enter(directory.fd());
    }
    Strings storage;
    Pointers environment = environment_for(options, storage);
    const std::string path =
        find_program(arguments.front(), environment, directory ? directory.fd().get() : AT_FDCWD);
    Launched launched;
    launched.pipes = {setup.connect(STDIN_FILENO, options.input),
                      setup.connect(STDOUT_FILENO, options.output),
                      setup.connect(STDERR_FILENO, options.error)};
    launched.pid = setup.start(path, std::move(pointers), std::move(environment));
    launched.pidfd = open_pidfd(launched.pid);
    return launched;
  });
}

}  // namespace weft::io
