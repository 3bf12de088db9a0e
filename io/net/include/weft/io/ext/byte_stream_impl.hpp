#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/byte_stream.hpp>
#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/loop_bound.hpp>

namespace weft::io {

/// The implementation behind a `ByteStream`. A subclass fills a buffer and writes, and this class builds
/// every kind of read on the buffer. All functions run on the home loop, and several tasks may be inside them
/// at once.
class ByteStreamImpl : public LoopBound {
 public:
  /// Waits until `least` bytes have arrived or the stream has ended, and takes up to `most`.
  Bytes read(std::size_t least, std::size_t most);
  Bytes read_all(std::size_t limit);
  std::optional<Bytes> read_line(std::size_t limit);
  Bytes read_until(std::string_view delimiter, std::size_t limit);

  virtual void write(std::string_view data) = 0;
  /// As `write`, but it may keep `data` in place of a copy.
  virtual void write_shared(const Bytes& data) { write(data); }
  virtual void flush() = 0;
  virtual void shutdown() = 0;
  virtual void close() = 0;

  /// The address or the path, for errors.
  virtual std::string name() const = 0;

 protected:
  /// What has arrived and has not been taken.
  virtual Buffer& unread() noexcept = 0;

  /// Waits until `unread` holds `count` bytes, which may be far more than will ever come. Returns false if
  /// the stream ends first, and throws if it fails first or is closed.
  virtual bool fill(std::size_t count) = 0;

  /// Some of `unread` has been taken.
  virtual void on_taken() noexcept {}

 private:
  /// As `fill`, but when a large buffer has to grow, the blocking pool copies it.
  bool fill_large(std::size_t count);
  void enlarge(std::size_t capacity);

  /// How many bytes there are up to and with `delimiter`, or up to the end of the stream. It stops early once
  /// `too_long` holds for what it has seen.
  template <class TooLong>
  std::size_t scan(std::string_view delimiter, TooLong too_long);
  Bytes take(std::size_t count);
  [[noreturn]] void throw_too_long(const char* what, std::size_t limit) const;

  std::uint64_t taken_ = 0;  ///< How many bytes have ever been read.
};

/// Makes a stream of a non-blocking socket, pipe or terminal. `name` is for errors. Throws
/// `std::system_error`.
ByteStream adopt_stream(Fd fd, std::string name);

}  // namespace weft::io
