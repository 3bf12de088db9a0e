// Open files. A failure is a `std::system_error` that names the operation and the path.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <weft/io/byte_stream.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/path.hpp>

namespace weft::io {
class OpenFile;
}

namespace weft::fs {

/// `Flow<Bytes>`, for which `<weft/flow.hpp>` must be included.
using BytesFlow = Flow<Bytes, flow::detail::AnyBody<Bytes>>;

enum class Kind : std::uint8_t { file, directory, link, fifo, socket, device, other };

struct Status {
  Kind kind = Kind::other;
  std::uint64_t size = 0;
  std::chrono::system_clock::time_point modified{};
  unsigned permissions = 0;  ///< Such as 0644.
  /// Together they identify the file.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
};

struct ChunkOptions {
  std::uint64_t offset = 0;
  /// If it is given, a run fails when the file ends sooner.
  std::optional<std::uint64_t> length{};
  std::size_t chunk_size = std::size_t{64} * 1024;
};

/// A file that is open for reading. It has no position, so any threads may use it at once, and cancelling a
/// read changes nothing. Copies and flows share it, and the last to go closes it without waiting.
class File {
 public:
  /// Waits; if it is cancelled, nothing stays open. A directory fails with `std::errc::is_a_directory`.
  explicit File(const Path& path);
  File(const File&) = default;
  File& operator=(const File&) = default;

  /// As it was when it was opened. Never waits.
  const Status& status() const noexcept;

  /// Waits for `count` bytes from `offset`. Returns fewer only if the file ends first.
  Bytes read_at(std::uint64_t offset, std::size_t count) const;

  /// Has the kernel send up to `count` bytes from `offset` to a non-blocking socket, with no copy. Waits for
  /// the blocking pool and the disk, and not for the peer. Returns how many the socket has taken, or nothing
  /// if the rest cannot be sent this way: reading and writing it then works, or tells why not.
  std::optional<std::size_t> send_to(int socket, std::uint64_t offset, std::size_t count) const;

  /// The bytes from `offset` on, `chunk_size` at a time. From a FIFO or a device they come as they arrive,
  /// and only once. Never waits. Throws `std::invalid_argument` if `chunk_size` is zero.
  BytesFlow chunks(const ChunkOptions& options = {}) const;

  /// The lines, as `split_lines` gives them. Never waits.
  BytesFlow lines(std::size_t limit = default_line_limit) const;

 private:
  std::shared_ptr<io::OpenFile> file_;
};

struct ReplaceOptions {
  /// If none are given, those of the old file are kept, and a new one gets 0666 less the umask.
  std::optional<unsigned> permissions{};
  /// Fail with `std::errc::file_exists` if the name is taken, at the start or at the commit.
  bool exclusive = false;
  /// Without it the step is still atomic to other programs, but a power cut may lose the contents.
  bool sync = true;
};

/// New contents for a file, which nobody sees until `commit`. They go to a temporary file beside it. The old
/// file's permissions are kept, and its owner where that is allowed. If the path is a symbolic link, its
/// target is replaced. Any thread, one call at a time.
class Replacement {
 public:
  /// Waits; if it is cancelled, the target is untouched. Fails if the path names something other than a
  /// regular file.
  explicit Replacement(const Path& path, const ReplaceOptions& options = {});
  Replacement(Replacement&&) noexcept;
  Replacement& operator=(Replacement&&) noexcept;

  /// Unless it has been committed, waits, shielded, until the temporary file is gone.
  ~Replacement();

  /// Adds to the contents, and waits when there is enough to write. If it fails or is cancelled, nothing can
  /// be committed any more, and the other calls throw `std::logic_error`, as they do after `commit`.
  void write(std::string_view data);

  /// Waits until the contents are on the disk and in place. If it is cancelled, the old file is still there.
  void commit();

 private:
  class TemporaryFile;
  std::unique_ptr<TemporaryFile> take_temporary();

  std::unique_ptr<TemporaryFile> temporary_;
};

}  // namespace weft::fs
