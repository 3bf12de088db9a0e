#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weft/io/ext/buffer.hpp>
#include "net/resident.hpp"

namespace weft::io {

/// What a `ByteStream` does, at home. A subclass fills a buffer and writes; the kinds of read are all here.
/// Several tasks may be inside any function at once.
class Conduit : public Resident {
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
  /// As `fill`, but a large buffer that has to grow is moved on the pool.
  bool collect(std::size_t count);
  void enlarge(std::size_t capacity);

  /// How many bytes there are up to and with `delimiter`, or up to the end of the stream. It stops early once
  /// `too_long` holds for what it has seen.
  template <class TooLong>
  std::size_t scan(std::string_view delimiter, TooLong too_long);
  Bytes take(std::size_t count);
  [[noreturn]] void refuse(const char* what, std::size_t limit) const;

  std::uint64_t taken_ = 0;
};

}  // namespace weft::io
