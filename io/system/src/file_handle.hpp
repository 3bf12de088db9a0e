#pragma once

#include <sys/stat.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/io/ext/fd.hpp>
#include <weft/io/file.hpp>

#include "simulated/file.hpp"

namespace weft::io {

fs::Kind kind_of(unsigned mode) noexcept;

/// `flags` are those of `statx`. Throws `std::system_error`.
fs::Status status_of(const Fd& fd, int flags = 0);

/// An open file or directory, of the kernel or of a simulated disk: the layer under all of `fs`. Its
/// functions are system calls. They block the thread, and fail with -1 or an empty handle, and an `errno`.
class FileHandle {
 public:
  FileHandle() = default;
  explicit FileHandle(Fd fd) noexcept : fd_(std::move(fd)) {}
  explicit FileHandle(std::unique_ptr<simulated::File> file) noexcept : simulated_(std::move(file)) {}

  explicit operator bool() const noexcept { return fd_ || simulated_; }

  /// Of these two, one is empty.
  const Fd& fd() const noexcept { return fd_; }
  simulated::File* simulated() const noexcept { return simulated_.get(); }

  /// Throws `std::logic_error` if the file is real and the caller is simulated.
  void require_reachable(std::string_view operation, std::string_view name) const;

  /// As `status_of`.
  fs::Status status(int flags = 0) const { return simulated_ ? simulated_->status() : status_of(fd_, flags); }
  bool is_removed() const noexcept;

  /// `offset` and `flags` are those of `preadv2`.
  ssize_t read(std::span<char> room, off_t offset, int flags) const;
  ssize_t write(std::string_view data) const;
  int sync() const;
  int chmod(unsigned permissions) const;
  int chown(uid_t user, gid_t group) const noexcept;
  int close() noexcept;

  // For a file that was opened with `O_TMPFILE`.
  bool can_be_linked() const;
  int link(const FileHandle& directory, const std::string& name) const;

  // For a directory. None follows a link at `name`, except as the flags of `open` say.
  FileHandle open(const std::string& name, int flags, unsigned permissions = 0) const;
  /// A simulation fills in only `st_mode`.
  int stat(const std::string& name, struct stat& status) const;
  int make_directory(const std::string& name, unsigned permissions) const;
  int unlink(const std::string& name, int flags = 0) const;
  int rename(const std::string& name, const FileHandle& directory, const std::string& new_name,
             unsigned flags = 0) const;

 private:
  std::string own_path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

  Fd fd_;
  std::unique_ptr<simulated::File> simulated_;
};

}  // namespace weft::io
