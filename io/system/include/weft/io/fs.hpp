// Files and directories by name.
//
// Any thread may call these, and each waits unless it returns a flow. A failure is a `std::system_error` that
// names the operation and the path. A call that is cancelled has had no effect, unless it says otherwise; one
// that has reached the disk is waited for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/byte_stream.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/file.hpp>
#include <weft/io/path.hpp>

namespace weft::fs {

/// The whole file. Throws `TooLong` if it has more than `limit` bytes.
Bytes read(const Path& path, std::size_t limit = std::size_t{1} << 30);

/// The file, or a range of it, as `File::chunks` gives it. Each run opens the file anew.
BytesFlow chunks(const Path& path, const ChunkOptions& options = {});

/// The lines of the file, as `split_lines` gives them. Each run opens the file anew.
BytesFlow lines(const Path& path, std::size_t limit = default_line_limit);

struct WriteOptions {
  /// For a file that has to be made. The umask applies.
  unsigned permissions = 0666;
  /// Fail if the file exists.
  bool exclusive = false;
  /// Wait until the data and the file's name are on the disk. A stream does so in each `flush`, and in
  /// `close`.
  bool sync = false;
};

/// Makes or empties the file, and writes `data`. A failure, or cancelling a large write, may leave a part of
/// it: `replace` does not.
void write(const Path& path, std::string_view data, const WriteOptions& options = {});

/// As `write`, at the end of the file. Up to 8 MiB are one system call, so appends do not mingle.
void append(const Path& path, std::string_view data, const WriteOptions& options = {});

/// Puts `data` in place of the file in one step, as `Replacement` does.
void replace(const Path& path, std::string_view data, const ReplaceOptions& options = {});

/// Streams on a file, a FIFO or a device. Call `close` on one that writes, to learn of a full disk. Loops
/// only.
ByteStream open_to_read(const Path& path);
ByteStream open_to_write(const Path& path, const WriteOptions& options = {});
ByteStream open_to_append(const Path& path, const WriteOptions& options = {});

namespace detail {

using Emit = ext::FunctionRef<void(std::string_view)>;

void write_items(const Path& path, const WriteOptions& options, bool append,
                 ext::FunctionRef<void(Emit)> run);

}  // namespace detail

/// `write`, `append` and `replace` for a flow of `Bytes` or strings, which a slow disk holds back. If the
/// flow fails, the first two keep what it had given.
template <class T, class Body>
void write(const Path& path, const Flow<T, Body>& items, const WriteOptions& options = {}) {
  detail::write_items(path, options, false, [&](detail::Emit emit) { items.for_each(emit); });
}
template <class T, class Body>
void append(const Path& path, const Flow<T, Body>& items, const WriteOptions& options = {}) {
  detail::write_items(path, options, true, [&](detail::Emit emit) { items.for_each(emit); });
}
template <class T, class Body>
void replace(const Path& path, const Flow<T, Body>& items, const ReplaceOptions& options = {}) {
  Replacement replacement(path, options);
  items.for_each([&](std::string_view item) { replacement.write(item); });
  replacement.commit();
}

/// Whether a path that ends in a symbolic link stands for the link's target or for the link.
enum class Links : std::uint8_t { follow, keep };

Status stat(const Path& path, Links links = Links::follow);

/// As `stat`, but gives nothing if there is no such file.
std::optional<Status> try_stat(const Path& path, Links links = Links::follow);

inline bool exists(const Path& path) { return try_stat(path).has_value(); }

struct Entry {
  std::string name;
  Kind kind = Kind::other;  ///< Links are not followed.

  bool operator==(const Entry&) const = default;
};

/// What the directory holds, sorted by name, without `.` and `..`.
std::vector<Entry> list(const Path& directory);

/// Fails if the name is taken. The umask applies.
void make_directory(const Path& path, unsigned permissions = 0777);

/// Makes the directory and those above it, as far as they are missing.
void make_directories(const Path& path, unsigned permissions = 0777);

/// Removes a file, a link or an empty directory. False if there was none.
bool remove(const Path& path);

/// As `remove`, with all that a directory holds. It follows no link. If it is cancelled, a part is gone.
bool remove_all(const Path& path);

/// Moves within one file system, in one step, and replaces what was at `to`.
void rename(const Path& from, const Path& to);

}  // namespace weft::fs
