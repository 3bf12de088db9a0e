#include "socket_file.hpp"

#include <sys/stat.h>

#include <cstddef>
#include <cstdio>
#include <stdexcept>

#include <weft/ext/real_io.hpp>

namespace weft::io {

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
  return ::bind(fd.get(), reinterpret_cast<const sockaddr*>(&native_), size_) < 0 ? errno : 0;
}

int LocalAddress::connect(const Fd& fd) const noexcept {
  return ::connect(fd.get(), reinterpret_cast<const sockaddr*>(&native_), size_) < 0 ? errno : 0;
}

Fd open_local(int type) {
  ext::require_real_io("open a Unix socket");
  return Fd(checked(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a Unix socket"));
}

SocketFile::SocketFile(const Fd& fd, const LocalAddress& address) : path_(address.path()) {
  int error = address.bind(fd);
  if (error == EADDRINUSE && address.is_file()) {
    const std::optional<Identity> old = identify();
    // A live listener answers a datagram socket with `EPROTOTYPE`, and so sees no connection.
    if (old && address.connect(open_local(SOCK_DGRAM)) == ECONNREFUSED) {
      identity_ = old;
      remove();
      error = address.bind(fd);
    }
  }
  if (error != 0) throw os_error(error, "listen on " + path_);
  if (address.is_file()) identity_ = identify();
}

std::optional<SocketFile::Identity> SocketFile::identify() const noexcept {
  struct stat status{};
  if (lstat(path_.c_str(), &status) < 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
  return Identity(status.st_dev, status.st_ino);
}

void SocketFile::move_to(const std::string& path) {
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
  if (identity_ && std::exchange(identity_, {}) == identify()) unlink(path_.c_str());
}

SocketFile listen_at(const Fd& fd, const uds::ListenOptions& options, bool replace) {
  const LocalAddress address(options.path);
  if (options.mode && !address.is_file())
    throw std::invalid_argument("an abstract socket has no permissions: " + options.path);
  if (replace && !address.is_file())
    throw std::invalid_argument("an abstract socket cannot be replaced: " + options.path);
  SocketFile file(fd, replace ? LocalAddress(options.path + '~') : address);
  // Nobody can connect until it listens.
  if ((options.mode && chmod(file.path().c_str(), *options.mode) < 0) ||
      ::listen(fd.get(), options.backlog) < 0) {
    const int error = errno;
    throw os_error(error, "listen on " + options.path);
  }
  if (replace) file.move_to(options.path);
  return file;
}

}  // namespace weft::io
