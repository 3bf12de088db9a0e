#include "lookup.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>

#include <weft/ext/simulation.hpp>

#include "beneath.hpp"

namespace weft::io {
namespace {

/// Devices that are known to be local, by a hash. Any thread; a slot publishes nothing, so it is relaxed.
std::atomic<std::uint64_t>& slot_of(std::uint64_t device) noexcept {
  static std::array<std::atomic<std::uint64_t>, 251> local_devices{};
  return local_devices[device % local_devices.size()];
}

bool known_as_local(const FileHandle& file, const fs::Status& status) noexcept {
  return file.simulated() != nullptr ||
         slot_of(status.device).load(std::memory_order_relaxed) == status.device;
}

}  // namespace

bool is_local(const FileHandle& file, const fs::Status& status) noexcept {
  if (known_as_local(file, status)) return true;
  constexpr std::array<std::uint32_t, 6> local_types{EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
                                                     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                                     TMPFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
  struct statfs system{};
  if (fstatfs(file.fd().get(), &system) != 0) return false;
  if (std::ranges::count(local_types, static_cast<std::uint32_t>(system.f_type)) == 0) return false;
  slot_of(status.device).store(status.device, std::memory_order_relaxed);
  return true;
}

}  // namespace weft::io

namespace weft::fs {

using io::Fd;
using io::FileHandle;

FileHandle PathLookup::resolve(const Path& path, int flags, unsigned permissions, unsigned how) const {
  const FileHandle* const root = path.root_ ? &path.root_->handle : nullptr;
  if (root != nullptr) root->require_reachable(operation_, path_.text_);
  flags |= O_CLOEXEC | ((flags & O_PATH) != 0 ? 0 : O_NOCTTY);
  open_how request{};
  request.flags = flags;
  request.mode = (flags & O_CREAT) != 0 ? permissions : 0;
  request.resolve = how | (path.root_ ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0);
  const int start = root != nullptr ? root->fd().get() : AT_FDCWD;
  const char* text = path.root_ && path.text_.empty() ? "." : path.text_.c_str();
  const auto ask_kernel = [&] {
    if (request.resolve == 0) return Fd(openat(start, text, flags, permissions));
    Fd fd(static_cast<int>(syscall(SYS_openat2, start, text, &request, sizeof request)));
    // Sandboxes refuse the call with one of these. Only the kernel can keep to its caches.
    if (fd || how != 0 || (errno != ENOSYS && errno != EPERM)) return fd;
    return io::open_beneath(start, text, flags, permissions);
  };
  const auto attempt = [&] {
    if (root != nullptr && root->simulated() != nullptr)
      return FileHandle(root->simulated()->open(text, flags, permissions, request.resolve));
    if (ext::Simulation* const simulation = ext::simulation()) [[unlikely]]
      return FileHandle(
          io::simulated::File::working_directory(*simulation).open(text, flags, permissions, how));
    return FileHandle(ask_kernel());
  };
  // The kernel gives up on a ".." beneath a root if anything at all was renamed meanwhile.
  for (int attempts = path.root_ && how == 0 ? 64 : 1;;) {
    if (FileHandle file = attempt()) return file;
    if (errno == EXDEV && path.root_) {
      throw OutsideRoot(EACCES, std::system_category(),
                        operation_ + (' ' + path_.text_) + ", which leads outside " + path.root_->name);
    }
    if (errno != EINTR && (errno != EAGAIN || --attempts == 0)) return {};
  }
}

FileHandle PathLookup::open(int flags, unsigned permissions) const {
  FileHandle file = try_open(flags, permissions);
  if (!file) fail(errno);
  return file;
}

// `O_PATH` does not call on the file system or a device, as a real open would.
std::optional<Status> PathLookup::cached_status(int flags) const {
  if (const FileHandle file = open_cached(O_PATH | flags)) {
    const Status status = file.status(AT_STATX_DONT_SYNC);
    if (io::known_as_local(file, status)) return status;
    errno = EAGAIN;
  }
  return std::nullopt;
}

FileHandle PathLookup::open_cached(int flags) const { return resolve(path_, flags, 0, RESOLVE_CACHED); }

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
    if (found.directory.simulated() != nullptr) return found;
    const std::string target = io::link_target(found.directory.fd().get(), found.name);
    if (target.empty()) return found;
    path = target.starts_with('/') ? Path(path.root_, target) : path.parent() / target;
  }
  fail(ELOOP);
}

void PathLookup::sync_name(const DirectoryAndName& place) const {
  // A directory that may not be read cannot be synced, and some file systems sync none.
  const FileHandle readable = place.directory.open(".", O_DIRECTORY);
  if ((!readable || readable.sync() != 0) && errno != EACCES && errno != EINVAL) fail(errno);
}

void PathLookup::fail(int error) const { throw io::os_error(error, operation_ + (' ' + path_.text())); }

int PathLookup::checked(int result) const {
  if (result < 0) fail(errno);
  return result;
}

}  // namespace weft::fs
