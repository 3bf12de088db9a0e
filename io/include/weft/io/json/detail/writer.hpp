#pragma once

#include <charconv>
#include <cstddef>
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
};

namespace detail {

/// The text being written. Every value is followed by a comma, which a closing bracket replaces.
///
/// The length is not known beforehand, so writing starts in place. Once it is `due`, the container under way
/// hands the rest of its items to `on_pool`, and nothing is written twice.
class Writer {
 public:
  using Body = ext::FunctionRef<void(Writer&)>;

  /// What `body` writes, with a line feed after it if `as_line`.
  static Bytes run(Body body, const WriteOptions& options, bool as_line = false);

  /// Whether enough has been done on the loop, or on its stack.
  bool due() const noexcept { return size() > due_at_; }
  void on_pool(ext::FunctionRef<void()> rest);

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
  void value(const Value& value);

  /// Makes a key of what was just written, which must be a string.
  void end_key() noexcept { at_[-1] = ':'; }

  [[noreturn]] void refuse(std::string_view reason);

 private:
  struct Output;
  friend struct TapeWriter;

  static constexpr std::size_t longest_number = 32;
  static constexpr std::size_t shallow = 32;

  explicit Writer(Output& output) noexcept;

  std::size_t size() const noexcept { return static_cast<std::size_t>(at_ - start_); }

  char* room(std::size_t count) {
    if (static_cast<std::size_t>(end_ - at_) < count) [[unlikely]]
      grow(count);
    return at_;
  }

  void grow(std::size_t count);
  void descend();
  template <class T>
  void floating(T number);

  Output& output_;
  char* start_;
  char* at_;
  char* end_;
  std::size_t due_at_;
  std::size_t depth_ = 0;
};

}  // namespace detail
}  // namespace weft::json
