#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/file.hpp>

#include "file_handle.hpp"

namespace weft::io {

class Buffer;

/// A checkpoint for system calls that are made on the loop. It spends the caller's budget in proportion to
/// the time that a call on so many bytes takes.
void charge_for_call(std::size_t bytes = 0);

/// A descriptor of any kind, and the way to use it without blocking a loop. Any thread. Its functions wait,
/// and throw `std::system_error`.
class OpenFile {
 public:
  enum class IoMode : std::uint8_t {
    cached,  ///< Reads are tried on the loop, where the kernel refuses what it has not cached.
    pool,    ///< All calls are made on the blocking pool.
    pipe,    ///< It is non-blocking, and calls are made on the loop.
    socket,  ///< As `pipe`, but a flag in each call keeps it from blocking.
    shared,  ///< Other processes share it, so it stays blocking. Calls are on the pool, after `poll`.
  };

  /// The most that a job transfers before it looks for cancellation.
  static constexpr std::size_t slice = std::size_t{8} << 20;

  OpenFile(FileHandle handle, std::string name, const fs::Status& status, IoMode mode) noexcept
      : handle_(std::move(handle)), name_(std::move(name)), status_(status), mode_(mode) {}
  OpenFile(OpenFile&&) = default;
  /// Never waits: a close that may block is left to a task.
  ~OpenFile();

  static OpenFile to_read(const fs::Path& path);

  /// Waits for a reader if it is a FIFO. A regular file is given to `on_pool`, in the job that opened it.
  static OpenFile open(const fs::Path& path, int flags, unsigned permissions,
                       ext::FunctionRef<void(OpenFile&)> on_pool);

  int fd() const noexcept { return handle_.fd().get(); }
  const FileHandle& handle() const noexcept { return handle_; }
  const std::string& name() const noexcept { return name_; }
  const fs::Status& status() const noexcept { return status_; }

  /// False for FIFOs and devices, and for files such as those in /proc that are made as they are read.
  bool has_extent() const noexcept { return status_.kind == fs::Kind::file && status_.size > 0; }

  /// `count` bytes, or all up to the end.
  Bytes read_at(std::uint64_t offset, std::size_t count);

  /// Up to `count` bytes from the descriptor's position, and none at the end. Cancelling loses nothing.
  Bytes read_some(std::size_t count);

  /// The same, but gives nothing in place of waiting for the descriptor to be readable.
  std::optional<Bytes> try_read(std::size_t count);

  /// Returns how many bytes it wrote. If it is cancelled, that was none.
  std::size_t write_some(std::string_view data);
  void write(std::string_view data);

  /// Waits until a regular file's contents are on the disk.
  void sync();

  /// Reports what the file system has put off until now, such as a full disk.
  void close(bool sync_first);

  /// Says that another copy of the descriptor outlives this one, so closing this one cannot block.
  void mark_as_copy() noexcept { closes_at_once_ = true; }

  [[noreturn]] void fail(int error, const char* operation) const;

 private:
  bool read_into(Buffer& buffer, std::uint64_t offset, std::size_t count, int flags) const;
  bool polls_as(short event) const noexcept;
  /// Each returns a count or a negative `errno`.
  ssize_t read_once(char* room, std::size_t count) const;
  ssize_t write_once(std::string_view data) const;

  FileHandle handle_;
  std::string name_;
  fs::Status status_;
  IoMode mode_;
  bool closes_at_once_ = false;
  bool opened_by_name_ = false;
};

}  // namespace weft::io
