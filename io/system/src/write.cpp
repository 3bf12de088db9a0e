#include <fcntl.h>

#include <weft/cancel.hpp>
#include <weft/io/fs.hpp>

#include "file_stream.hpp"
#include "lookup.hpp"

namespace weft::fs {
namespace {

using io::FileStream;
using io::OpenFile;

int flags_for(const WriteOptions& options, bool append) noexcept {
  return O_WRONLY | O_CREAT | (append ? O_APPEND : O_TRUNC) | (options.exclusive ? O_EXCL : 0);
}

/// This is needed even for a file that existed: whoever made it may not have synced its name yet.
void sync_name(const Path& path) {
  const PathLookup lookup(path, "sync the directory of");
  lookup.sync_name(lookup.final_place());
}

void write_whole(const Path& path, std::string_view data, const WriteOptions& options, bool append) {
  const auto write_and_close = [&](OpenFile& file) {
    // Cancelling must not come between emptying a file and a write that is soon over.
    const std::string_view first = data.substr(0, file.status().kind == Kind::file ? OpenFile::slice : 0);
    shield([&] { file.write(first); });
    file.write(data.substr(first.size()));
    shield([&] { file.close(options.sync); });
    if (options.sync && file.status().kind == Kind::file) sync_name(path);
  };
  OpenFile file = OpenFile::open(path, flags_for(options, append), options.permissions, write_and_close);
  if (file.status().kind != Kind::file) write_and_close(file);
}

OpenFile open_file(const Path& path, const WriteOptions& options, bool append) {
  return OpenFile::open(path, flags_for(options, append), options.permissions, [&](OpenFile&) {
    if (options.sync) sync_name(path);
  });
}

ByteStream stream_on(OpenFile file, const WriteOptions& options) {
  const auto writing = options.sync ? FileStream::WriteMode::synced_at_flush : FileStream::WriteMode::behind;
  return ByteStream(new FileStream(std::move(file), writing));
}

ByteStream open_stream(const Path& path, const WriteOptions& options, bool append) {
  ext::require_loop("opening a file as a stream");
  return stream_on(open_file(path, options, append), options);
}

/// Closes the stream, so that nothing reaches the file after the call has failed. The call's first failure is
/// the one to throw.
void close_quietly(const ByteStream& stream) {
  try {
    stream.close();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

void write(const Path& path, std::string_view data, const WriteOptions& options) {
  write_whole(path, data, options, false);
}

void append(const Path& path, std::string_view data, const WriteOptions& options) {
  write_whole(path, data, options, true);
}

ByteStream open_to_read(const Path& path) { return ByteStream(new FileStream(OpenFile::to_read(path))); }
ByteStream open_to_write(const Path& path, const WriteOptions& options) {
  return open_stream(path, options, false);
}
ByteStream open_to_append(const Path& path, const WriteOptions& options) {
  return open_stream(path, options, true);
}

void detail::write_items(const Path& path, const WriteOptions& options, bool append,
                         ext::FunctionRef<void(Emit)> run) {
  OpenFile file = open_file(path, options, append);
  if (ext::current_loop() == nullptr) {
    run([&](std::string_view item) { file.write(item); });
    return file.close(options.sync);
  }
  const bool regular = file.status().kind == Kind::file;
  const ByteStream stream = stream_on(std::move(file), options);
  auto close_on_failure = defer([&] { close_quietly(stream); });
  if (!regular) close_on_failure.dismiss();  // A FIFO's reader may never come back.
  run([&](std::string_view item) { stream.write(item); });
  stream.close();
}

}  // namespace weft::fs
