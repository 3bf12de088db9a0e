#include "socket_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include <weft/ext/simulation.hpp>

#include "socket_calls.hpp"

namespace weft::io {
namespace {

/// No system call removes a path only if it is still a certain file. So servers look at a socket's file and
/// change it under a lock on its directory, if they may read that. They hold the lock for microseconds, but
/// any other program can take it too, so the wait is bounded.
class DirectoryLock {
 public:
  explicit DirectoryLock(const std::string& path) noexcept {
    using namespace std::chrono_literals;
    const std::string directory = path.substr(0, path.rfind('/') + 1) + '.';
    directory_ = Fd(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    const auto limit = std::chrono::steady_clock::now() + 500ms;
    while (flock(directory_.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
      timed_out_ = std::chrono::steady_clock::now() >= limit;
      if (timed_out_) return;
      std::this_thread::sleep_for(50us);
    }
  }
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;

  /// Closing is not enough while a forked child has a copy.
  ~DirectoryLock() { flock(directory_.get(), LOCK_UN); }

  bool timed_out() const noexcept { return timed_out_; }

 private:
  Fd directory_;
  bool timed_out_ = false;
};

/// A simulated host keeps the paths of its sockets apart from its files, and a path goes with its socket.
bool is_on_disk(const LocalAddress& address) noexcept {
  return address.is_file() && ext::simulation() == nullptr;
}

}  // namespace

LocalAddress::LocalAddress(std::string_view path) : path_(path) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    throw std::invalid_argument("the path of a Unix socket must not be empty or hold a null byte");
  }
  if (path.size() >= sizeof native_.sun_path) {
    throw std::invalid_argument("the path of a Unix socket has at most " +
                                std::to_string(sizeof native_.sun_path - 1) + " bytes: " + path_);
  }
  native_.sun_family = AF_UNIX;
  path.copy(native_.sun_path, path.size());
  if (path.starts_with('@')) native_.sun_path[0] = '\0';
  size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
}

int LocalAddress::bind(const Fd& fd) const noexcept {
  return network_stack().bind(fd.get(), reinterpret_cast<const sockaddr*>(&native_), size_) < 0 ? errno : 0;
}

int LocalAddress::connect(const Fd& fd) const noexcept {
  return network_stack().connect(fd.get(), reinterpret_cast<const sockaddr*>(&native_), size_) < 0 ? errno
                                                                                                   : 0;
}

Fd open_local(int type) { return Fd(checked(network_stack().socket(AF_UNIX, type), "open a Unix socket")); }

SocketFile::SocketFile(const Fd& fd, const LocalAddress& address) : path_(address.path()) {
  int error = address.bind(fd);
  if (error == EADDRINUSE && is_on_disk(address)) {
    const DirectoryLock lock(path_);
    // A live listener answers a datagram socket with `EPROTOTYPE`, and so sees no connection.
    if (identify() && address.connect(open_local(SOCK_DGRAM)) == ECONNREFUSED) unlink(path_.c_str());
    error = address.bind(fd);
  }
  if (error != 0) throw os_error(error, "listen on " + path_);
  if (is_on_disk(address)) identity_ = identify();
}

std::optional<SocketFile::Identity> SocketFile::identify() const noexcept {
  struct stat status{};
  if (lstat(path_.c_str(), &status) < 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
  return Identity(status.st_dev, status.st_ino);
}

void SocketFile::move_to(const std::string& path) {
  const DirectoryLock lock(path);
  struct stat status{};
  if (lstat(path.c_str(), &status) == 0 && !S_ISSOCK(status.st_mode))
    throw os_error(EADDRINUSE, "listen on " + path);
  if (std::rename(path_.c_str(), path.c_str()) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + path);
  }
  path_ = path;
}

void SocketFile::remove() noexcept {
  const std::optional<Identity> own = std::exchange(identity_, {});
  if (!own) return;
  // A file that is left does no harm: the next server replaces it.
  if (const DirectoryLock lock(path_); !lock.timed_out() && own == identify()) unlink(path_.c_str());
}

SocketFile listen_at(const Fd& fd, const uds::ListenOptions& options, bool replace) {
  const LocalAddress address(options.path);
  if (options.mode && !address.is_file())
    throw std::invalid_argument("an abstract socket has no permissions: " + options.path);
  if (replace && !address.is_file())
    throw std::invalid_argument("an abstract socket cannot be replaced: " + options.path);
  const bool renames = replace && is_on_disk(address);
  if (replace && !renames) set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
  SocketFile file(fd, renames ? LocalAddress(options.path + '~') : address);
  // Nobody can connect until it listens.
  if ((options.mode && is_on_disk(address) && chmod(file.path().c_str(), *options.mode) < 0) ||
      network_stack().listen(fd.get(), options.backlog) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + options.path);
  }
  if (renames) file.move_to(options.path);
  return file;
}

}  // namespace weft::io
