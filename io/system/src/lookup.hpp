#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/file.hpp>
#include <weft/io/path.hpp>

#include "file_handle.hpp"

namespace weft::io {

struct RootDirectory {
  FileHandle handle;
  std::string name;
};

/// Whether the file is on a file system that answers from memory whatever it has cached, as one on a network
/// does not. It may block, and remembers the answer for `PathLookup::cached_status`.
bool is_local(const FileHandle& file, const fs::Status& status) noexcept;

}  // namespace weft::io

namespace weft::fs {

/// Turns a path into a descriptor. All that confines a path to its root is here. Unless they say otherwise,
/// the functions block the thread.
class PathLookup {
 public:
  /// `operation` is for errors. Both must outlive this.
  PathLookup(const Path& path, const char* operation) noexcept : path_(path), operation_(operation) {}

  /// An empty result comes with an `errno`.
  io::FileHandle try_open(int flags, unsigned permissions = 0) const {
    return resolve(path_, flags, permissions, 0);
  }
  io::FileHandle open(int flags, unsigned permissions = 0) const;

  /// Never blocks. Gives nothing if the kernel's caches cannot tell, or with an `errno` of `ENOENT` if they
  /// know that there is no such file.
  std::optional<Status> cached_status(int flags = 0) const;

  /// Never blocks, if `cached_status` has just found a regular file. The result may be empty.
  io::FileHandle open_cached(int flags) const;

  /// A name with no slash in its directory, for the calls that do not follow a last link.
  struct DirectoryAndName {
    io::FileHandle directory;  ///< If it is empty, there is an `errno`.
    std::string name;
  };
  DirectoryAndName try_place() const { return place_of(path_); }
  DirectoryAndName place() const;

  /// The place at the end of the path's links, where there need be nothing yet.
  DirectoryAndName final_place() const;

  /// Waits until the name is on the disk, which syncing its file does not promise.
  void sync_name(const DirectoryAndName& place) const;

  [[noreturn]] void fail(int error) const;

  /// Passes on the result of a system call, or fails with `errno` if it is negative.
  int checked(int result) const;

 private:
  io::FileHandle resolve(const Path& path, int flags, unsigned permissions, unsigned how) const;
  DirectoryAndName place_of(const Path& path) const;

  const Path& path_;
  const char* operation_;
};

}  // namespace weft::fs
