#include "file_handle.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstdio>

#include <weft/ext/real_io.hpp>

namespace weft::io {

fs::Kind kind_of(unsigned mode) noexcept {
  switch (mode & S_IFMT) {
    case S_IFREG: return fs::Kind::file;
    case S_IFDIR: return fs::Kind::directory;
    case S_IFLNK: return fs::Kind::link;
    case S_IFIFO: return fs::Kind::fifo;
    case S_IFSOCK: return fs::Kind::socket;
    case S_IFCHR:
    case S_IFBLK: return fs::Kind::device;
    default: return fs::Kind::other;
  }
}

fs::Status status_of(const Fd& fd, int flags) {
  constexpr unsigned wanted = STATX_TYPE | STATX_MODE | STATX_SIZE | STATX_MTIME | STATX_INO;
  struct statx found;
  checked(statx(fd.get(), "", AT_EMPTY_PATH | flags, wanted, &found), "statx");
  // The clock has room for 292 years either way, and a file's date is whatever somebody has set.
  constexpr std::int64_t furthest = 9'000'000'000;
  const std::chrono::seconds seconds(std::clamp<std::int64_t>(found.stx_mtime.tv_sec, -furthest, furthest));
  return {.kind = kind_of(found.stx_mode),
          .size = found.stx_size,
          .modified = std::chrono::system_clock::time_point(
              seconds + std::chrono::nanoseconds(found.stx_mtime.tv_nsec)),
          .permissions = found.stx_mode & 07777U,
          .device = makedev(found.stx_dev_major, found.stx_dev_minor),
          .inode = found.stx_ino};
}

void FileHandle::require_reachable(std::string_view operation, std::string_view name) const {
  if (fd_) ext::require_real_io(operation, name);
}

bool FileHandle::is_removed() const noexcept {
  if (simulated_) return simulated_->is_removed();
  struct stat status{};
  return fstat(fd_.get(), &status) == 0 && status.st_nlink == 0;
}

ssize_t FileHandle::read(std::span<char> room, off_t offset, int flags) const {
  if (simulated_) return simulated_->read(room, offset, flags);
  const iovec piece{room.data(), room.size()};
  return preadv2(fd_.get(), &piece, 1, offset, flags);
}

ssize_t FileHandle::write(std::string_view data) const {
  return simulated_ ? simulated_->write(data) : ::write(fd_.get(), data.data(), data.size());
}

int FileHandle::sync() const { return simulated_ ? simulated_->sync() : fsync(fd_.get()); }

int FileHandle::chmod(unsigned permissions) const {
  return simulated_ ? simulated_->chmod(permissions) : fchmod(fd_.get(), permissions);
}

int FileHandle::chown(uid_t user, gid_t group) const noexcept {
  return simulated_ ? 0 : fchown(fd_.get(), user, group);
}

int FileHandle::close() noexcept {
  simulated_.reset();
  return fd_ ? ::close(fd_.release()) : 0;
}

bool FileHandle::can_be_linked() const { return simulated_ || access(own_path().c_str(), F_OK) == 0; }

int FileHandle::link(const FileHandle& directory, const std::string& name) const {
  if (simulated_) return simulated_->link(*directory.simulated_, name);
  return linkat(AT_FDCWD, own_path().c_str(), directory.fd_.get(), name.c_str(), AT_SYMLINK_FOLLOW);
}

FileHandle FileHandle::open(const std::string& name, int flags, unsigned permissions) const {
  if (simulated_) return FileHandle(simulated_->open(name, flags, permissions));
  return FileHandle(Fd(openat(fd_.get(), name.c_str(), flags | O_CLOEXEC, permissions)));
}

int FileHandle::stat(const std::string& name, struct stat& status) const {
  if (!simulated_) return fstatat(fd_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  const FileHandle file = open(name, O_PATH);
  if (!file) return -1;
  status.st_mode = file.status().permissions | (file.status().kind == fs::Kind::file ? S_IFREG : S_IFDIR);
  return 0;
}

int FileHandle::make_directory(const std::string& name, unsigned permissions) const {
  return simulated_ ? simulated_->make_directory(name, permissions)
                    : mkdirat(fd_.get(), name.c_str(), permissions);
}

int FileHandle::unlink(const std::string& name, int flags) const {
  return simulated_ ? simulated_->unlink(name, flags) : unlinkat(fd_.get(), name.c_str(), flags);
}

int FileHandle::rename(const std::string& name, const FileHandle& directory, const std::string& new_name,
                       unsigned flags) const {
  if (simulated_ && directory.simulated_)
    return simulated_->rename(name, *directory.simulated_, new_name, flags);
  return renameat2(fd_.get(), name.c_str(), directory.fd_.get(), new_name.c_str(), flags);
}

}  // namespace weft::io
