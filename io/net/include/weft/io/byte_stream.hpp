// Bytes in blocking style. `io::Handle` says which threads may call what. A failure is a `std::system_error`
// that names the operation and the address or path.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include <weft/flow/detail/body.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/codec_errors.hpp>
#include <weft/io/handle.hpp>

namespace weft {

template <class T, class Body>
class Flow;

namespace io {
class ByteStreamImpl;
}

/// A connection of any kind, a pipe or a file. Subclasses add no state, so each may be moved into one of
/// these. Reads are buffered, and may be mixed freely. A read that is cancelled, or throws `TooLong`, has
/// taken nothing: what has arrived is kept for the next.
///
/// Dropping it sends what has been written and then closes it, in the background; if that fails, or makes no
/// progress for 30 s, the error goes to the error handler.
class ByteStream : public io::Handle {
  /// `Flow<Bytes>`, for which `<weft/flow.hpp>` must be included.
  using BytesFlow = Flow<Bytes, flow::detail::AnyBody<Bytes>>;

 public:
  ByteStream() = default;
  explicit ByteStream(io::ByteStreamImpl* impl) noexcept;

  /// Waits for some bytes and returns all that have arrived, or none at the end of the stream.
  Bytes read() const;

  /// The same, into `buffer`, which must not be empty. Returns how many bytes it took.
  std::size_t read(std::span<char> buffer) const;

  /// Waits for `count` bytes. Returns fewer only if the stream ends first.
  Bytes read_exactly(std::size_t count) const;

  /// Waits for the end of the stream. Throws `TooLong` as soon as there are more than `limit` bytes.
  Bytes read_all(std::size_t limit = std::size_t{256} << 20) const;

  /// Waits for a line and returns it without its LF or CRLF, or nothing at the end of the stream. The last
  /// line needs no newline, and a byte order mark at the start of the stream is dropped. Throws `TooLong`.
  std::optional<Bytes> read_line(std::size_t limit = default_line_limit) const;

  /// Waits for `delimiter`, which must not be empty, and returns the bytes up to and with it. If the stream
  /// ends first it returns the rest, which may be none. Throws `TooLong`.
  Bytes read_until(std::string_view delimiter, std::size_t limit = default_line_limit) const;

  /// What `read` or `read_line` returns, until the end of the stream. A run goes on from where the last read
  /// stopped, and takes only what it passes on. The stream is not dropped until the flow is. Never waits.
  BytesFlow chunks() const;
  BytesFlow lines(std::size_t limit = default_line_limit) const;

  /// Queues `data` to leave at the end of the loop's turn, never interleaved with another write. It waits
  /// while 64 KiB are queued; if it is cancelled there, it has written nothing. More than 64 KiB are not
  /// copied, so the call also waits until they are sent; if it is cancelled there, the connection is reset.
  ///
  /// A failure to send is thrown by the next `write`, `flush`, `shutdown` or `close`.
  void write(std::string_view data) const;
  void write(const std::same_as<Bytes> auto& data) const { write_shared(data); }

  /// Runs a flow of `Bytes` or strings, writes each item, and flushes. A slow peer holds the flow back.
  template <class T, class Body>
  void write(const Flow<T, Body>& items) const {
    items.for_each([this](const T& item) { write(item); });
    flush();
  }

  /// Waits until the kernel has all that was written. Cancelling it changes nothing.
  void flush() const;

  /// Flushes, and then tells the peer that no more will come. Reading goes on, but a file or a pipe is
  /// closed. If it is cancelled, the stream is open.
  void shutdown() const;

  /// Flushes and closes, and throws if any of what was written could not be sent. Other calls that are
  /// waiting throw. If it is cancelled, the stream is open. A second call does nothing.
  void close() const;

 protected:
  io::ByteStreamImpl& impl() const;

 private:
  void write_shared(const Bytes& data) const;
};

}  // namespace weft
