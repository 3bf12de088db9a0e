#include <sys/sendfile.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include <weft/io/ext/sigpipe.hpp>
#include <weft/io/fs.hpp>
#include <weft/io/lines.hpp>
#include <weft/offload.hpp>

#include "gather.hpp"
#include "open_file.hpp"

namespace weft::fs {
namespace {

using flow::detail::Sink;
using io::OpenFile;

void check(const ChunkOptions& options) { flow::detail::checked_count(options.chunk_size, "chunk_size"); }

/// `fresh` says that nobody else reads the file, so that its position is at the start.
bool pass_chunks(OpenFile& file, const ChunkOptions& options, bool fresh, Sink<Bytes> sink) {
  const bool by_position =
      options.offset > 0 || (fresh ? file.has_extent() : file.status().kind == Kind::file);
  const std::uint64_t length = options.length.value_or(std::numeric_limits<std::uint64_t>::max());
  std::uint64_t passed = 0;
  for (bool ended = false; !ended && passed < length;) {
    const std::size_t count = std::min(options.chunk_size, length - passed);
    Bytes chunk = by_position ? file.read_at(options.offset + passed, count) : file.read_some(count);
    ended = by_position ? chunk.size() < count : chunk.empty();
    passed += chunk.size();
    if (!chunk.empty() && !sink(std::move(chunk))) return false;
  }
  if (options.length && passed < length) {
    throw io::os_error(ENODATA, "read " + file.name() + ", which ends " + std::to_string(length - passed) +
                                    " bytes before the range does");
  }
  return true;
}

}  // namespace

Bytes read(const Path& path, std::size_t limit) {
  // A file in /sys claims the size of a page, whatever it holds. No page is larger than this.
  constexpr std::size_t small = std::size_t{64} * 1024;
  OpenFile file = OpenFile::to_read(path);
  std::optional<Bytes> all;
  if (!file.has_extent()) {
    all = io::gather([&] { return file.read_some(small); }, limit);
  } else if (file.status().size <= std::max(limit, small)) {
    all = file.read_at(0, std::max(limit, limit + 1));
  }
  if (all && all->size() <= limit) return std::move(*all);
  throw TooLong("read " + file.name() + ": the file is longer than " + std::to_string(limit) + " bytes");
}

Flow<Bytes> chunks(const Path& path, const ChunkOptions& options) {
  check(options);
  return flow::detail::erased<Bytes>([path, options](Sink<Bytes> sink) {
    OpenFile file = OpenFile::to_read(path);
    return pass_chunks(file, options, true, sink);
  });
}

Flow<Bytes> lines(const Path& path, std::size_t limit) { return split_lines(chunks(path), limit); }

File::File(const Path& path) : file_(std::make_shared<OpenFile>(OpenFile::to_read(path))) {}

const Status& File::status() const noexcept { return file_->status(); }

Bytes File::read_at(std::uint64_t offset, std::size_t count) const { return file_->read_at(offset, count); }

// No flag keeps `sendfile` from waiting for the disk, so it is never called on a loop.
std::optional<std::size_t> File::send_to(int socket, std::uint64_t offset, std::size_t count) const {
  if (file_->handle().simulated() != nullptr) return std::nullopt;
  const ssize_t sent = blocking([&] {
    auto position = static_cast<off_t>(offset);
    return io::without_sigpipe(count, [&] { return sendfile(socket, file_->fd(), &position, count); });
  });
  if (sent == -EAGAIN) return 0;
  return sent > 0 ? std::optional<std::size_t>(sent) : std::nullopt;
}

Flow<Bytes> File::chunks(const ChunkOptions& options) const {
  check(options);
  return flow::detail::erased<Bytes>(
      [file = file_, options](Sink<Bytes> sink) { return pass_chunks(*file, options, false, sink); });
}

Flow<Bytes> File::lines(std::size_t limit) const { return split_lines(chunks(), limit); }

}  // namespace weft::fs
