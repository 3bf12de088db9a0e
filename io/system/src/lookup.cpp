#include "lookup.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <atomic>

#include <weft/ext/real_io.hpp>

#include "beneath.hpp"

namespace weft::io {
namespace {

/// Devices that are known to be local, by a hash. Any thread; a slot publishes nothing, so it is relaxed.
std::atomic<std::uint64_t>& slot_of(std::uint64_t device) noexcept {
  static std::array<std::atomic<std::uint64_t>, 251> local_devices{};
  return local_devices[device % local_devices.size()];
}

bool known_as_local(const fs::Status& status) noexcept {
  return slot_of(status.device).load(std::memory_order_relaxed) == status.device;
}

}  // namespace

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

bool is_local(const Fd& fd, const fs::Status& status) noexcept {
  if (known_as_local(status)) return true;
  constexpr std::array<std::uint32_t, 6> local_types{EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
                                                     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                                     TMPFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
  struct statfs system{};
  if (fstatfs(fd.get(), &system) != 0) return false;
  if (std::ranges::count(local_types, static_cast<std::uint32_t>(system.f_type)) == 0) return false;
  slot_of(status.device).store(status.device, std::memory_order_relaxed);
  return true;
}

}  // namespace weft::io

namespace weft::fs {

using io::Fd;

Fd PathLookup::resolve(const Path& path, int flags, unsigned permissions, unsigned how) const {
  ext::require_real_io(operation_, path_.text_);
  flags |= O_CLOEXEC | ((flags & O_PATH) != 0 ? 0 : O_NOCTTY);
  open_how request{};
  request.flags = flags;
  request.mode = (flags & O_CREAT) != 0 ? permissions : 0;
  request.resolve = how | (path.root_ ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0);
  const int start = path.root_ ? path.root_->fd.get() : AT_FDCWD;
  const char* text = path.root_ && path.text_.empty() ? "." : path.text_.c_str();
  const auto attempt = [&] {
    if (request.resolve == 0) return Fd(openat(start, text, flags, permissions));
    Fd fd(static_cast<int>(syscall(SYS_openat2, start, text, &request, sizeof request)));
    // Sandboxes refuse the call with one of these. Only the kernel can keep to its caches.
    if (fd || how != 0 || (errno != ENOSYS && errno != EPERM)) return fd;
    return io::open_beneath(start, text, flags, permissions);
  };
  // The kernel gives up on a ".." beneath a root if anything at all was renamed meanwhile.
  for (int attempts = path.root_ && how == 0 ? 64 : 1;;) {
    if (Fd fd = attempt()) return fd;
    if (errno == EXDEV && path.root_) {
      throw OutsideRoot(EACCES, std::system_category(),
                        operation_ + (' ' + path_.text_) + ", which leads outside " + path.root_->name);
    }
    if (errno != EINTR && (errno != EAGAIN || --attempts == 0)) return {};
  }
}

Fd PathLookup::open(int flags, unsigned permissions) const {
  Fd fd = try_open(flags, permissions);
  if (!fd) fail(errno);
  return fd;
}

// `O_PATH` does not call on the file system or a device, as a real open would.
std::optional<Status> PathLookup::cached_status(int flags) const {
  if (const Fd fd = open_cached(O_PATH | flags)) {
    const Status status = io::status_of(fd, AT_STATX_DONT_SYNC);
    if (io::known_as_local(status)) return status;
    errno = EAGAIN;
  }
  return std::nullopt;
}

Fd PathLookup::open_cached(int flags) const { return resolve(path_, flags, 0, RESOLVE_CACHED); }

PathLookup::DirectoryAndName PathLookup::place_of(const Path& path) const {
  std::string name = path.text_.substr(0, path.text_.find_last_not_of('/') + 1);
  name.erase(0, name.rfind('/') + 1);
  if (name.empty() || name == "." || name == "..") {
    if (resolve(path, O_PATH, 0, 0)) errno = EINVAL;
    return {};
  }
  return {resolve(path.parent(), O_PATH | O_DIRECTORY, 0, 0), std::move(name)};
}

PathLookup::DirectoryAndName PathLookup::place() const {
  DirectoryAndName found = try_place();
  if (!found.directory) fail(errno);
  return found;
}

PathLookup::DirectoryAndName PathLookup::final_place() const {
  Path path = path_;
  for (int links = 0; links <= io::most_links; ++links) {
    if (path.text_.ends_with('/')) fail(EISDIR);
    DirectoryAndName found = place_of(path);
    if (!found.directory) fail(errno);
    const std::string target = io::link_target(found.directory.get(), found.name);
    if (target.empty()) return found;
    path = target.starts_with('/') ? Path(path.root_, target) : path.parent() / target;
  }
  fail(ELOOP);
}

void PathLookup::sync_name(const DirectoryAndName& place) const {
  // A directory that may not be read cannot be synced, and some file systems sync none.
  const Fd readable(openat(place.directory.get(), ".", O_DIRECTORY | O_CLOEXEC));
  if ((!readable || fsync(readable.get()) != 0) && errno != EACCES && errno != EINVAL) fail(errno);
}

void PathLookup::fail(int error) const { throw io::os_error(error, operation_ + (' ' + path_.text())); }

int PathLookup::checked(int result) const {
  if (result < 0) fail(errno);
  return result;
}

}  // namespace weft::fs
