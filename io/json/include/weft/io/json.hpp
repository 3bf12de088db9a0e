// JSON, as `Value`s and as a program's own types. Any thread. Only the functions whose names end in
// `_offloaded` wait.
#pragma once

#include <string_view>

#include <weft/io/bytes.hpp>
#include <weft/io/json/describe.hpp>
#include <weft/io/json/detail/read.hpp>
#include <weft/io/json/detail/write.hpp>
#include <weft/io/json/errors.hpp>
#include <weft/io/json/value.hpp>

namespace weft::json {

namespace detail {

template <class T>
constexpr bool is_document() {
  if constexpr (Struct<T> || std::same_as<T, Value> || Map<T>) {
    return true;
  } else if constexpr (Range<T> && requires { typename T::value_type; }) {
    return sizeof(typename T::value_type) > 1 || is_document<typename T::value_type>();
  } else {
    return false;
  }
}

}  // namespace detail

/// A type that stands for JSON wherever it is used as a body: a described struct, a `Value`, an `Object`, a
/// map, or a sequence of anything but bytes.
template <class T>
concept Document = detail::is_document<std::remove_cvref_t<T>>();

/// The one value in `text`, which is UTF-8 and may start with a byte order mark. Throws `Error`, and never
/// returns a part.
template <class T = Value>
T parse(std::string_view text, const ParseOptions& options = {}) {
  T result{};
  detail::read_text(text, [&](detail::TapeNode root) { detail::read(root, result, options); });
  return result;
}

/// `parse`, on the pool if the text is large. It counts as a wait at every size, and is cancelled as
/// `offload` is. The text must not change meanwhile.
template <class T = Value>
T parse_offloaded(std::string_view text, const ParseOptions& options = {}) {
  T result{};
  detail::read_text_offloaded(text, [&](detail::TapeNode root) { detail::read(root, result, options); });
  return result;
}

/// Always valid JSON. Throws `WriteError` for a string that is not UTF-8, NaN, an infinity, an enum's value
/// without a name, a year past 9999, or nesting past `max_depth`.
template <class T>
Bytes write(const T& value, const WriteOptions& options = {}) {
  return detail::TextWriter::run([&](detail::TextWriter& out) { detail::put(out, value); }, options, {});
}

/// `write`, which moves to the pool once the text is large. It counts as a wait at every size, and is
/// cancelled as `offload` is. The value must not change meanwhile.
template <class T>
Bytes write_offloaded(const T& value, const WriteOptions& options = {}) {
  return detail::TextWriter::run([&](detail::TextWriter& out) { detail::put(out, value); }, options,
                                 {.offloads = true});
}

/// Whatever `write` takes, as a `Value`.
template <class T>
Value to_value(const T& value) {
  return parse(json::write(value));
}

template <class T>
T Value::as(const ParseOptions& options) const {
  T result{};
  detail::read_value(*this, [&](detail::TapeNode node) {
    if constexpr (std::same_as<T, std::string_view>) {
      result = detail::read_string(node);
    } else {
      detail::read(node, result, options);
    }
  });
  return result;
}

}  // namespace weft::json
