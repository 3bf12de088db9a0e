// Reading and writing an `OpenFile`.
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <limits>

#include <weft/io/detail/output.hpp>
#include <weft/io/detail/work.hpp>
#include <weft/io/ext/descriptor.hpp>
#include <weft/io/wait_fd.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include "open_file.hpp"

namespace weft::io {
namespace {

constexpr std::size_t most_on_loop = in_place_limit(Cost::read_cached_file);

template <class Call>
ssize_t result_of(Call call) {
  for (;;) {
    if (const ssize_t size = call(); size >= 0) return size;
    if (errno != EINTR) return -errno;
  }
}

}  // namespace

Bytes OpenFile::read_at(std::uint64_t offset, std::size_t count) {
  handle_.require_reachable("read", name_);
  constexpr std::uint64_t last_offset = std::numeric_limits<off_t>::max();
  offset = std::min(offset, last_offset);
  count = std::min(count, last_offset - offset);
  // The byte to spare is for the read that finds the end.
  const std::size_t expected = std::min(count, status_.size - std::min(offset, status_.size) + 1);
  const bool try_here = mode_ == IoMode::cached && expected <= most_on_loop;
  charge_for_call(try_here ? expected : 0);
  Buffer buffer;
  buffer.reserve(expected);
  if (!try_here || !read_into(buffer, offset, count, RWF_NOWAIT)) {
    blocking([&] {
      prefer_huge_pages(buffer.end(), buffer.room());
      read_into(buffer, offset, count, 0);
    });
  }
  return buffer.take_compact();
}

/// With `RWF_NOWAIT`, false if the rest is for the pool.
bool OpenFile::read_into(Buffer& buffer, std::uint64_t offset, std::size_t count, int flags) const {
  while (buffer.size() < count) {
    if (flags != 0 && buffer.room() == 0) return false;
    if (flags == 0) checkpoint();
    buffer.reserve(1);
    const std::span<char> room{buffer.end(), std::min({buffer.room(), count - buffer.size(), slice})};
    const ssize_t size =
        result_of([&] { return handle_.read(room, static_cast<off_t>(offset + buffer.size()), flags); });
    if (size == 0) break;
    if (size < 0 && flags != 0) return false;
    if (size < 0) fail(static_cast<int>(-size), "read");
    buffer.commit(size);
  }
  return true;
}

bool OpenFile::polls_as(short event) const noexcept {
  pollfd polled{fd(), event, 0};
  return poll(&polled, 1, 0) > 0;
}

ssize_t OpenFile::read_once(char* room, std::size_t count) const {
  const auto read = [&](int flags) {
    return result_of([&] { return handle_.read({room, count}, -1, flags); });
  };
  switch (mode_) {
    case IoMode::socket: return result_of([&] { return recv(fd(), room, count, MSG_DONTWAIT); });
    case IoMode::pipe: {
      // A FIFO reads as ended before its first writer comes too, but polls as ended only after.
      const ssize_t size = read(0);
      if (size != 0 || !opened_by_name_) return size;
      return polls_as(POLLIN) ? read(0) : -EAGAIN;
    }
    case IoMode::cached:
      if (const ssize_t size = count <= most_on_loop ? read(RWF_NOWAIT) : -EAGAIN; size >= 0) return size;
      break;
    default: break;
  }
  return blocking([&] { return mode_ != IoMode::shared || polls_as(POLLIN) ? read(0) : -EAGAIN; });
}

std::optional<Bytes> OpenFile::try_read(std::size_t count) {
  handle_.require_reachable("read", name_);
  charge_for_call(count);
  Buffer buffer;
  buffer.reserve(count);
  const ssize_t size = read_once(buffer.end(), count);
  if (size == -EAGAIN) return std::nullopt;
  if (size < 0) fail(static_cast<int>(-size), "read");
  buffer.commit(size);
  return buffer.take_compact();
}

Bytes OpenFile::read_some(std::size_t count) {
  for (;; wait_fd(fd(), Ready::readable)) {
    if (std::optional<Bytes> bytes = try_read(count)) return std::move(*bytes);
  }
}

ssize_t OpenFile::write_once(std::string_view data) const {
  iovec piece{const_cast<char*>(data.data()), std::min(data.size(), slice)};
  if (mode_ == IoMode::pipe) return write_without_signal(fd(), {&piece, 1});
  if (mode_ == IoMode::socket) {
    return result_of([&] { return send(fd(), data.data(), piece.iov_len, MSG_DONTWAIT | MSG_NOSIGNAL); });
  }
  return blocking([&]() -> ssize_t {
    if (mode_ == IoMode::pool) return result_of([&] { return handle_.write(data.substr(0, slice)); });
    piece.iov_len = std::min<std::size_t>(piece.iov_len, PIPE_BUF);  // All that `poll` promises room for.
    return polls_as(POLLOUT) ? write_without_signal(fd(), {&piece, 1}) : -EAGAIN;
  });
}

std::size_t OpenFile::write_some(std::string_view data) {
  handle_.require_reachable("write", name_);
  for (;; wait_fd(fd(), Ready::writable)) {
    const ssize_t size = write_once(data);
    if (size > 0) return size;
    if (size != -EAGAIN && size != -EINTR) fail(size == 0 ? ENOSPC : static_cast<int>(-size), "write");
  }
}

void OpenFile::write(std::string_view data) {
  while (!data.empty()) {
    const std::size_t size = write_some(data);
    data.remove_prefix(size);
    if (!data.empty()) charge_for_call(size);
  }
}

}  // namespace weft::io
