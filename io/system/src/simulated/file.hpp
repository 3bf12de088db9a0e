#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/ext/simulation.hpp>
#include <weft/io/fs.hpp>

namespace weft::io::simulated {

class Disk;
struct Node;

/// An open file or directory on a simulated disk. Each function is the system call of its name: it blocks the
/// thread, and fails with -1 or null, and an `errno`. After a crash that is `EIO`.
class File {
 public:
  File(std::shared_ptr<Disk> disk, std::shared_ptr<Node> node, int flags) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// That of the caller's host. It is the root.
  static File working_directory(ext::Simulation& simulation);

  /// `resolve` may have `RESOLVE_BENEATH` and `RESOLVE_CACHED`.
  std::unique_ptr<File> open(std::string_view path, int flags, unsigned permissions,
                             std::uint64_t resolve = 0) const;

  fs::Status status() const noexcept;
  bool is_removed() const noexcept;

  /// An `offset` of -1 is the file's position. `flags` may have `RWF_NOWAIT`.
  ssize_t read(std::span<char> room, off_t offset, int flags);
  ssize_t write(std::string_view data);
  int sync() const;
  int chmod(unsigned permissions) const;
  /// Gives a name to a file that was opened with `O_TMPFILE`.
  int link(const File& directory, const std::string& name) const;

  // For a directory.
  int list(std::vector<fs::Entry>& entries) const;
  int make_directory(const std::string& name, unsigned permissions) const;
  int unlink(const std::string& name, int flags) const;
  int rename(const std::string& name, const File& directory, const std::string& new_name,
             unsigned flags) const;

 private:
  const std::shared_ptr<Disk> disk_;
  const std::shared_ptr<Node> node_;
  const std::uint64_t mount_;
  const int flags_;
  std::size_t position_ = 0;
};

}  // namespace weft::io::simulated
