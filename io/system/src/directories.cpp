#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include <weft/io/fs.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include "lookup.hpp"
#include "open_file.hpp"

namespace weft::fs {
namespace {

using io::FileHandle;

bool means_missing(int error) noexcept { return error == ENOENT || error == ENOTDIR; }

/// Gives nothing, and sets `error`, if the path cannot be opened.
std::optional<Status> find_status(const PathLookup& lookup, Links links, int& error) {
  const int flags = links == Links::keep ? O_NOFOLLOW : 0;
  io::charge_for_call();
  std::optional<Status> status = lookup.cached_status(flags);
  error = errno;
  if (status || error == ENOENT) return status;
  blocking([&] {
    const FileHandle file = lookup.try_open(O_PATH | flags);
    error = errno;
    if (file) io::is_local(file, status.emplace(file.status()));
  });
  return status;
}

Kind kind_in(const FileHandle& directory, const dirent64& entry) {
  if (entry.d_type != DT_UNKNOWN) return io::kind_of(DTTOIF(entry.d_type));
  struct stat found{};
  directory.stat(static_cast<const char*>(entry.d_name), found);
  return io::kind_of(found.st_mode);
}

std::vector<Entry> entries_of(const FileHandle& directory, const PathLookup& lookup) {
  std::vector<Entry> entries;
  if (directory.simulated() != nullptr) {
    lookup.checked(directory.simulated()->list(entries));
    return entries;
  }
  constexpr std::size_t batch = std::size_t{32} * 1024;
  const auto records = std::make_unique_for_overwrite<char[]>(batch);
  while (const int size =
             lookup.checked(static_cast<int>(getdents64(directory.fd().get(), records.get(), batch)))) {
    for (int at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(records.get() + at);
      const std::string_view name = static_cast<const char*>(entry.d_name);
      if (name != "." && name != "..") entries.push_back({std::string(name), kind_in(directory, entry)});
      at += entry.d_reclen;
    }
    checkpoint();
  }
  return entries;
}

/// Returns an `errno`, or zero.
int try_make(const PathLookup& lookup, unsigned permissions) {
  const PathLookup::DirectoryAndName place = lookup.try_place();
  if (!place.directory) return errno == EINVAL ? EEXIST : errno;
  return place.directory.make_directory(place.name, permissions) == 0 ? 0 : errno;
}

void make_missing(const Path& path, unsigned permissions) {
  const PathLookup lookup(path, "make directory");
  int error = try_make(lookup, permissions);
  if (const Path parent = path.parent(); error == ENOENT && parent.text().size() < path.text().size()) {
    make_missing(parent, permissions | S_IWUSR | S_IXUSR);
    error = try_make(lookup, permissions);
  }
  if (error != 0 && (error != EEXIST || !lookup.try_open(O_PATH | O_DIRECTORY))) lookup.fail(error);
}

/// `path` is only for errors: each step is taken from a descriptor, so a link that appears is not followed.
bool remove_from(const FileHandle& directory, const std::string& name, const Path& path, bool with_contents) {
  const PathLookup lookup(path, "remove");
  int result = directory.unlink(name);
  if (result != 0 && errno == EISDIR) result = directory.unlink(name, AT_REMOVEDIR);
  if (result != 0 && errno == ENOTEMPTY && with_contents) {
    const FileHandle inner = directory.open(name, O_DIRECTORY | O_NOFOLLOW);
    if (!inner) lookup.fail(errno);
    for (const Entry& entry : entries_of(inner, lookup)) {
      checkpoint();
      remove_from(inner, entry.name, path / entry.name, true);
    }
    result = directory.unlink(name, AT_REMOVEDIR);
  }
  if (result != 0 && errno != ENOENT) lookup.fail(errno);
  return result == 0;
}

bool remove_path(const Path& path, bool with_contents) {
  return blocking([&] {
    const PathLookup lookup(path, "remove");
    const PathLookup::DirectoryAndName place = lookup.try_place();
    if (!place.directory && !means_missing(errno)) lookup.fail(errno);
    return place.directory && remove_from(place.directory, place.name, path, with_contents);
  });
}

}  // namespace

Status stat(const Path& path, Links links) {
  const PathLookup lookup(path, "stat");
  int error = 0;
  const std::optional<Status> status = find_status(lookup, links, error);
  if (!status) lookup.fail(error);
  return *status;
}

std::optional<Status> try_stat(const Path& path, Links links) {
  const PathLookup lookup(path, "stat");
  int error = 0;
  const std::optional<Status> status = find_status(lookup, links, error);
  if (!status && !means_missing(error)) lookup.fail(error);
  return status;
}

std::vector<Entry> list(const Path& directory) {
  return blocking([&] {
    const PathLookup lookup(directory, "list");
    std::vector<Entry> entries = entries_of(lookup.open(O_DIRECTORY), lookup);
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  });
}

void make_directory(const Path& path, unsigned permissions) {
  const PathLookup lookup(path, "make directory");
  if (const int error = blocking([&] { return try_make(lookup, permissions); })) lookup.fail(error);
}

void make_directories(const Path& path, unsigned permissions) {
  blocking([&] { make_missing(path, permissions); });
}

bool remove(const Path& path) { return remove_path(path, false); }
bool remove_all(const Path& path) { return remove_path(path, true); }

void rename(const Path& from, const Path& to) {
  blocking([&] {
    const PathLookup::DirectoryAndName source = PathLookup(from, "rename").place();
    const PathLookup::DirectoryAndName target = PathLookup(to, "rename to").place();
    if (source.directory.rename(source.name, target.directory, target.name) == 0) return;
    const int error = errno;
    throw io::os_error(error, "rename " + from.text() + " to " + to.text());
  });
}

}  // namespace weft::fs
