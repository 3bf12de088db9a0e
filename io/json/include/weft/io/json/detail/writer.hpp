#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json/errors.hpp>

namespace weft::json {

class Value;

struct WriteOptions {
  /// If not zero, each item has a line of its own, indented by this many spaces for each level.
  unsigned indent = 0;

  /// Also throws `WriteError` for the values of which JSON drops a part: a pointer to an object of a derived
  /// class, and an empty optional inside a full one. `Bytes` that hold a zero byte are written in base64.
  bool lossless = false;

  /// For logs and error pages, which quote whatever a peer has sent: each byte that is not UTF-8 becomes
  /// U+FFFD. Otherwise such a string throws `WriteError`, and such `Bytes` are written in base64.
  bool replace_invalid_utf8 = false;
};

namespace detail {

/// Up to this depth, reading and writing may recurse on a fiber's stack.
inline constexpr std::size_t shallow = 32;

/// The text being written. Every value is followed by a comma, which a closing bracket replaces.
///
/// Neither the length nor the depth of the text is known beforehand, so writing starts in place. Once a move
/// is `due`, the current container writes the rest of its items elsewhere: on the pool, or on a larger stack.
/// Nothing is written twice.
class TextWriter {
 public:
  using Body = ext::FunctionRef<void(TextWriter&)>;

  struct Mode {
    bool offloads = false;  ///< It is a wait, and may use the pool.
    bool as_line = false;   ///< A line feed follows the value.
  };

  /// What `body` writes.
  static Bytes run(Body body, const WriteOptions& options, Mode mode);

  /// Whether the text is too long for the loop, or too deep for its stack.
  bool due() const noexcept { return size() > due_at_; }
  /// Calls `rest` on the pool if it may, and else on a larger stack.
  void continue_elsewhere(ext::FunctionRef<void()> rest);

  /// Text that needs no escaping, with its comma.
  void raw(std::string_view text) {
    std::memcpy(room(text.size()), text.data(), text.size());
    at_ += text.size();
  }

  void open(char bracket) {
    *room(1) = bracket;
    ++at_;
    if (++depth_ > shallow) descend();
  }

  void close(char bracket) {
    room(2);
    if (at_[-1] == ',') --at_;
    *at_++ = bracket;
    *at_++ = ',';
    --depth_;
  }

  template <class T>
  void integer(T number) {
    char* start = room(longest_number);
    at_ = std::to_chars(start, start + longest_number - 1, number).ptr;
    *at_++ = ',';
  }

  void real(double number);
  void real(float number);
  void string(std::string_view text);
  void bytes(std::string_view data);
  void value(const Value& value);
  /// So many steps of `tick` nanoseconds from 1970. Steps of a day give a date.
  void time(std::int64_t count, std::int64_t tick);

  /// Call it after writing the value in a full optional or pointer: `null` would be read back as an empty
  /// one.
  void check_not_null();
  /// Call it before writing an object of which only a base class will be written.
  void check_slicing();

  /// Makes a key of what was just written, which must be a string.
  void end_key() noexcept { at_[-1] = ':'; }

  [[noreturn]] void refuse(std::string_view reason);

 private:
  struct Output;
  friend struct TapeWriter;

  static constexpr std::size_t longest_number = 32;

  TextWriter(Output& output, const WriteOptions& options, bool offloads) noexcept;

  std::size_t size() const noexcept { return static_cast<std::size_t>(at_ - start_); }

  char* room(std::size_t count) {
    if (static_cast<std::size_t>(end_ - at_) < count) [[unlikely]]
      grow(count);
    return at_;
  }

  void grow(std::size_t count);
  void descend();
  /// Whether work on so many bytes belongs on the pool, and is not there yet.
  bool is_heavy(std::size_t count) const noexcept;
  template <class T>
  void floating(T number);

  Output& output_;
  char* start_;
  char* at_;
  char* end_;
  std::size_t due_at_;
  std::size_t depth_ = 0;
  const WriteOptions options_;
  const bool offloads_;
  bool moved_ = false;
};

}  // namespace detail
}  // namespace weft::json
