// Opening and closing. Either can block: on a network, on a FIFO's other end, or while a large file that has
// been removed gives back its space.
#include "open_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include <weft/cancel.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

#include "lookup.hpp"

namespace weft::io {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t large_file = std::uint64_t{1} << 20;

/// Whether an open failed only because it would have had to wait: for a lease to be given up, or for a
/// reader.
bool would_block(int error, const fs::PathLookup& lookup) {
  return error == EWOULDBLOCK || (error == ENXIO && lookup.open(O_PATH).status().kind == fs::Kind::fifo);
}

}  // namespace

void charge_for_call(std::size_t bytes) {
  for (std::size_t units = 32 + bytes / 1024; units > 0 && ext::spend_budget(); --units) {
  }
  checkpoint();
}

OpenFile OpenFile::to_read(const fs::Path& path) {
  charge_for_call();
  const fs::PathLookup lookup(path, "open");
  const std::optional<fs::Status> probed = lookup.cached_status();
  if (!probed && errno == ENOENT) lookup.fail(ENOENT);
  if (probed && probed->kind == fs::Kind::file) {
    if (FileHandle handle = lookup.open_cached(O_RDONLY | O_NONBLOCK)) {
      const fs::Status status = handle.status(AT_STATX_DONT_SYNC);
      if (status.kind == fs::Kind::file) return {std::move(handle), path.text(), status, IoMode::cached};
    }
  }
  return open(path, O_RDONLY, 0, [](OpenFile&) {});
}

OpenFile OpenFile::open(const fs::Path& path, int flags, unsigned permissions,
                        ext::FunctionRef<void(OpenFile&)> on_pool) {
  const fs::PathLookup lookup(path, "open");
  const auto attempt = [&]() -> std::optional<OpenFile> {
    FileHandle handle = lookup.try_open(flags | O_NONBLOCK, permissions);
    if (!handle) {
      if (const int error = errno; !would_block(error, lookup)) lookup.fail(error);
      return std::nullopt;
    }
    const fs::Status status = handle.status();
    if (status.kind == fs::Kind::directory) lookup.fail(EISDIR);
    const bool cached = status.kind == fs::Kind::file && flags == O_RDONLY && is_local(handle, status);
    const IoMode mode = status.kind == fs::Kind::fifo ? IoMode::pipe : cached ? IoMode::cached : IoMode::pool;
    OpenFile file(std::move(handle), path.text(), status, mode);
    file.opened_by_name_ = true;
    if (status.kind == fs::Kind::file) on_pool(file);
    return file;
  };
  // Nothing can be polled for a FIFO's reader, and a blocking open could not be cancelled.
  for (auto pause = 1ms;; pause = std::min(2 * pause, 50ms)) {
    if (std::optional<OpenFile> file = blocking(attempt)) return std::move(*file);
    sleep_for(pause);
  }
}

OpenFile::~OpenFile() {
  if (!handle_ || closes_at_once_ || mode_ == IoMode::pipe || ext::current_loop() == nullptr) return;
  if (mode_ == IoMode::cached && (status_.size < large_file || !handle_.is_removed())) return;
  spawn_on(this_loop::index(), {.await_stack = true}, [handle = std::move(handle_)]() mutable {
    blocking([&] { handle = {}; });
  }).detach();
}

void OpenFile::sync() {
  if (status_.kind != fs::Kind::file) return;
  blocking([&] {
    if (handle_.sync() != 0) fail(errno, "sync");
  });
}

void OpenFile::close(bool sync_first) {
  if (!handle_) return;
  blocking([&] {
    if (sync_first) shield([&] { sync(); });
    if (handle_.close() != 0 && errno != EINTR) fail(errno, "close");
  });
}

void OpenFile::fail(int error, const char* operation) const {
  throw os_error(error, operation + (' ' + name_));
}

}  // namespace weft::io
