// Between a program's types and what is stored or sent.
#pragma once

#include <string_view>
#include <type_traits>
#include <variant>

#include <weft/io/json.hpp>
#include <weft/io/json/detail/complete.hpp>
#include <weft/io/json/detail/wire_name.hpp>

namespace weft::entities::detail {

using json::detail::wire_name;

/// A message, an event or a state, in text that lies elsewhere.
struct Payload {
  std::string_view type;
  int version = 1;  ///< Zero for a handler's result, which is not upgraded.
  std::string_view text;
};

template <class T>
constexpr int version_of() noexcept {
  if constexpr (requires { T::wire_version; }) return T::wire_version;
  return 1;
}

/// Throws `json::WriteError` for a value that would not be read back equal. Never waits.
template <class T>
Bytes encode(const T& value) {
  if constexpr (json::detail::Blank<T>) {
    return Bytes("{}");
  } else {
    static_assert(json::detail::is_complete<true, T>());
    return json::write(value, {.lossless = true});
  }
}

[[noreturn]] void throw_unknown_version(const Payload& payload, int known);
[[noreturn]] void throw_unknown_type(const Payload& payload);

/// A field that the text lacks keeps its default value.
template <class T>
T decode(const Payload& payload) {
  constexpr json::ParseOptions options{.allow_missing = true};
  if constexpr (requires { T::upgrade(json::Value(), 1); }) {
    if (payload.version != 0 && payload.version < version_of<T>()) {
      json::Value value = json::parse(payload.text);
      for (int from = payload.version; from < version_of<T>(); ++from) value = T::upgrade(value, from);
      return value.template as<T>(options);
    }
  }
  if (payload.version > version_of<T>()) throw_unknown_version(payload, version_of<T>());
  if constexpr (json::detail::Blank<T>) {
    return T{};
  } else if constexpr (!std::is_void_v<T>) {
    return json::parse<T>(payload.text, options);
  }
}

/// The alternative that has the payload's type.
template <class Variant, std::size_t index = 0>
Variant decode_one_of(const Payload& payload) {
  if constexpr (index == std::variant_size_v<Variant>) {
    throw_unknown_type(payload);
  } else {
    using T = std::variant_alternative_t<index, Variant>;
    if (payload.type == wire_name<T>()) return decode<T>(payload);
    return decode_one_of<Variant, index + 1>(payload);
  }
}

/// A message or an event with its text.
template <class T>
struct Encoded {
  explicit Encoded(const T& value) : text(encode(value)) {}
  Payload payload() const noexcept { return {wire_name<T>(), version_of<T>(), text}; }
  Bytes text;
};

}  // namespace weft::entities::detail
