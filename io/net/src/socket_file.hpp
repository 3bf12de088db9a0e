#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/ext/fd.hpp>
#include <weft/io/uds.hpp>

namespace weft::io {

/// The address of a Unix socket.
class LocalAddress {
 public:
  /// Throws `std::invalid_argument` for a path that the kernel would cut short.
  explicit LocalAddress(std::string_view path);

  const std::string& path() const noexcept { return path_; }
  bool is_file() const noexcept { return native_.sun_path[0] != '\0'; }

  /// Each returns an `errno`, or zero.
  int bind(const Fd& fd) const noexcept;
  int connect(const Fd& fd) const noexcept;

 private:
  std::string path_;
  sockaddr_un native_{};
  socklen_t size_ = 0;
};

/// A non-blocking Unix socket. Throws `std::system_error`.
Fd open_local(int type = SOCK_STREAM);

/// Owns the file that binding a Unix socket makes, if it makes one.
class SocketFile {
 public:
  /// Binds `fd`, and replaces the file of a socket that no process holds any more. Throws
  /// `std::system_error`.
  SocketFile(const Fd& fd, const LocalAddress& address);
  SocketFile(SocketFile&& other) noexcept
      : path_(std::move(other.path_)), identity_(std::exchange(other.identity_, {})) {}
  ~SocketFile() { remove(); }

  const std::string& path() const noexcept { return path_; }

  /// Moves the file to `path`, in place of any socket there. Throws `std::system_error`.
  void move_to(const std::string& path);

  /// Removes the file, unless another file has replaced it or may be about to.
  void remove() noexcept;

 private:
  using Identity = std::pair<dev_t, ino_t>;

  /// The identity of the file at the path, if that file is a socket.
  std::optional<Identity> identify() const noexcept;

  std::string path_;
  std::optional<Identity> identity_;
};

/// Binds `fd` and makes it listen. With `replace`, it takes the path even from a socket that still listens,
/// and clients find one socket or the other there at all times.
SocketFile listen_at(const Fd& fd, const uds::ListenOptions& options, bool replace = false);

}  // namespace weft::io
