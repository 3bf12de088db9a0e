#include "simulated/file.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <utility>

#include "simulated/disk.hpp"

namespace weft::io::simulated {
namespace {

int fail(int error) noexcept {
  errno = error;
  return -1;
}

fs::Kind kind_of(const Node& node) noexcept {
  return node.is_directory ? fs::Kind::directory : fs::Kind::file;
}

NodeRef entry_of(const Node& directory, std::string_view name) {
  const auto found = directory.entries.find(name);
  return found != directory.entries.end() ? found->second : nullptr;
}

/// The `errno` for making an entry of this name, or zero.
int check_new(const Node& directory, std::string_view name) noexcept {
  if (name.size() > NAME_MAX) return ENAMETOOLONG;
  if (directory.links == 0) return ENOENT;
  return directory.entries.contains(name) ? EEXIST : 0;
}

/// Where a path ends. If only its last name is missing, `node` is null and there is no error.
struct Place {
  int error = 0;
  NodeRef directory{};
  std::string_view name{};
  NodeRef node{};
};

Place walk(const NodeRef& root, const NodeRef& start, std::string_view path, bool beneath) {
  if (path.empty()) return {ENOENT};
  if (path.size() >= PATH_MAX) return {ENAMETOOLONG};
  if (path.starts_with('/') && beneath) return {EXDEV};
  Place place{.node = path.starts_with('/') ? root : start};
  for (std::size_t at = 0; (at = path.find_first_not_of('/', at)) != std::string_view::npos;) {
    if (!place.node) return {ENOENT};
    if (!place.node->is_directory) return {ENOTDIR};
    place.directory = place.node;
    place.name = path.substr(at, path.find('/', at) - at);
    at += place.name.size();
    if (place.name.size() > NAME_MAX) return {ENAMETOOLONG};
    if (place.name == "..") {
      if (beneath && place.node == start) return {EXDEV};
      if (place.node != root) place.node = place.node->parent.lock();
      if (!place.node) return {ENOENT};
    } else if (place.name != ".") {
      place.node = entry_of(*place.directory, place.name);
    }
  }
  return place;
}

/// The `errno` for opening what the place has, or for making it, or zero.
int check_open(const Place& place, int flags, bool ends_in_slash) noexcept {
  const bool creates = (flags & O_CREAT) != 0;
  if (place.error != 0) return place.error;
  if (creates && ends_in_slash) return EISDIR;
  if (!place.node) return creates ? check_new(*place.directory, place.name) : ENOENT;
  if (creates && (flags & O_EXCL) != 0) return EEXIST;
  if (!place.node->is_directory) return ends_in_slash || (flags & O_DIRECTORY) != 0 ? ENOTDIR : 0;
  return (flags & O_ACCMODE) != O_RDONLY && (flags & O_TMPFILE) != O_TMPFILE ? EISDIR : 0;
}

}  // namespace

File::File(std::shared_ptr<Disk> disk, std::shared_ptr<Node> node, int flags) noexcept
    : disk_(std::move(disk)), node_(std::move(node)), mount_(disk_->mount()), flags_(flags) {
  ++node_->opens;
}

File::~File() {
  if (mount_ == disk_->mount()) --node_->opens;
}

File File::working_directory(ext::Simulation& simulation) {
  const std::shared_ptr<Disk> disk = Disk::of(simulation, simulation.host());
  return {disk, disk->root(), O_PATH};
}

std::unique_ptr<File> File::open(std::string_view path, int flags, unsigned permissions,
                                 std::uint64_t resolve) const {
  const auto refuse = [](int error) {
    errno = error;
    return nullptr;
  };
  const bool cached = (resolve & RESOLVE_CACHED) != 0;
  if (const int error = cached ? disk_->begin_cached(mount_) : disk_->begin(mount_, "open", *node_, path))
    return refuse(error);
  Place place = walk(disk_->root(), node_, path, (resolve & RESOLVE_BENEATH) != 0);
  if (const int error = check_open(place, flags, path.ends_with('/'))) return refuse(error);
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    if (!disk_->has_unnamed_files()) return refuse(EOPNOTSUPP);
    place.node = disk_->make_node(false, permissions);
  } else if (!place.node) {
    place.node = disk_->make_node(false, permissions);
    disk_->change("making " + place.directory->path_of(place.name),
                  {{place.directory, std::string(place.name), place.node}});
  } else if ((flags & O_TRUNC) != 0) {
    place.node->contents.truncate();
    place.node->modified = ext::wall_clock();
  }
  return std::make_unique<File>(disk_, place.node, flags);
}

fs::Status File::status() const noexcept {
  return {.kind = kind_of(*node_),
          .size = node_->contents.bytes().size(),
          .modified = node_->modified,
          .permissions = node_->permissions,
          .device = disk_->device(),
          .inode = node_->inode};
}

bool File::is_removed() const noexcept { return node_->links == 0; }

ssize_t File::read(std::span<char> room, off_t offset, int flags) {
  if ((flags_ & O_ACCMODE) == O_WRONLY) return fail(EBADF);
  if (const int error =
          (flags & RWF_NOWAIT) != 0 ? disk_->begin_cached(mount_) : disk_->begin(mount_, "read", *node_))
    return fail(error);
  const std::string& bytes = node_->contents.bytes();
  const std::size_t from = std::min(offset < 0 ? position_ : static_cast<std::size_t>(offset), bytes.size());
  const std::size_t count =
      bytes.copy(room.data(), disk_->shorten(std::min(room.size(), bytes.size() - from)), from);
  if (offset < 0) position_ += count;
  return static_cast<ssize_t>(count);
}

ssize_t File::write(std::string_view data) {
  if ((flags_ & O_ACCMODE) == O_RDONLY) return fail(EBADF);
  if (const int error = disk_->begin(mount_, "write", *node_)) return fail(error);
  const std::size_t size = node_->contents.bytes().size();
  // Programs may count on an append being whole, while there is room.
  if ((flags_ & O_APPEND) != 0) {
    position_ = size;
  } else {
    data = data.substr(0, disk_->shorten(data.size()));
  }
  const std::size_t growth = std::max(position_ + data.size(), size) - size;
  if (const std::uint64_t free = disk_->free_bytes(); growth > free) {
    if (growth - free >= data.size()) {
      disk_->record("no room to write " + node_->path());
      return fail(ENOSPC);
    }
    data.remove_suffix(growth - free);
  }
  node_->contents.write(position_, data);
  node_->modified = ext::wall_clock();
  position_ += data.size();
  return static_cast<ssize_t>(data.size());
}

int File::sync() const {
  if (const int error = disk_->begin(mount_, "sync", *node_)) {
    if (mount_ == disk_->mount() && !node_->is_directory) node_->contents.fail_sync();
    return fail(error);
  }
  node_->is_directory ? disk_->sync_directory(*node_) : node_->contents.sync();
  return 0;
}

int File::chmod(unsigned permissions) const {
  if (const int error = disk_->begin(mount_, "set the permissions of", *node_)) return fail(error);
  node_->permissions = permissions & 07777;
  return 0;
}

int File::link(const File& directory, const std::string& name) const {
  if (const int error = disk_->begin(mount_, "make", *directory.node_, name)) return fail(error);
  if (const int error = check_new(*directory.node_, name)) return fail(error);
  disk_->change("making " + directory.node_->path_of(name), {{directory.node_, name, node_}});
  return 0;
}

int File::list(std::vector<fs::Entry>& entries) const {
  if (const int error = disk_->begin(mount_, "list", *node_)) return fail(error);
  for (const auto& [name, node] : node_->entries) entries.push_back({name, kind_of(*node)});
  return 0;
}

int File::make_directory(const std::string& name, unsigned permissions) const {
  if (const int error = disk_->begin(mount_, "make", *node_, name)) return fail(error);
  if (const int error = check_new(*node_, name)) return fail(error);
  disk_->change("making " + node_->path_of(name), {{node_, name, disk_->make_node(true, permissions)}});
  return 0;
}

int File::unlink(const std::string& name, int flags) const {
  if (const int error = disk_->begin(mount_, "remove", *node_, name)) return fail(error);
  const NodeRef node = entry_of(*node_, name);
  if (!node) return fail(name.size() > NAME_MAX ? ENAMETOOLONG : ENOENT);
  if (node->is_directory != ((flags & AT_REMOVEDIR) != 0)) return fail(node->is_directory ? EISDIR : ENOTDIR);
  if (!node->entries.empty()) return fail(ENOTEMPTY);
  disk_->change("removing " + node_->path_of(name), {{node_, name, nullptr}});
  return 0;
}

int File::rename(const std::string& name, const File& directory, const std::string& new_name,
                 unsigned flags) const {
  if (const int error = disk_->begin(mount_, "rename", *node_, name)) return fail(error);
  if (directory.disk_ != disk_) return fail(EXDEV);
  const NodeRef node = entry_of(*node_, name);
  if (!node) return fail(name.size() > NAME_MAX ? ENAMETOOLONG : ENOENT);
  if (const int error = check_new(*directory.node_, new_name);
      error != 0 && (error != EEXIST || (flags & RENAME_NOREPLACE) != 0))
    return fail(error);
  for (NodeRef above = directory.node_; above; above = above->parent.lock()) {
    if (above == node) return fail(EINVAL);
  }
  if (const NodeRef old = entry_of(*directory.node_, new_name)) {
    if (old == node) return 0;
    if (old->is_directory != node->is_directory) return fail(old->is_directory ? EISDIR : ENOTDIR);
    if (!old->entries.empty()) return fail(ENOTEMPTY);
  }
  disk_->change("renaming " + node_->path_of(name) + " to " + directory.node_->path_of(new_name),
                {{node_, name, nullptr}, {directory.node_, new_name, node}});
  return 0;
}

}  // namespace weft::io::simulated
