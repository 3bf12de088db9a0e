// From a program's types to text.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/io/json/describe.hpp>
#include <weft/io/json/detail/writer.hpp>
#include <weft/io/json/value.hpp>

namespace weft::json::detail {

template <class T>
void put(Writer& out, const T& value);

template <class T, std::size_t index>
void put_field_key(Writer& out) {
  static constexpr std::string_view key = Fields<T>::keys[index];
  constexpr auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if constexpr (std::all_of(key.begin(), key.end(), is_plain)) {
    static constexpr auto quoted = [] {
      std::array<char, key.size() + 3> text{'"'};
      std::copy_n("\":", 2, std::copy(key.begin(), key.end(), text.begin() + 1));
      return text;
    }();
    out.raw({quoted.data(), quoted.size()});
  } else {
    out.string(key);
    out.end_key();
  }
}

template <class T>
void put_struct(Writer& out, const T& value) {
  if (out.due()) return out.on_pool([&] { put_struct(out, value); });
  out.open('{');
  Fields<T>::any(value, [&](auto index, const auto& member) {
    put_field_key<T, index>(out);
    put(out, member);
    return false;
  });
  out.close('}');
}

template <class Key>
void put_key(Writer& out, const Key& key) {
  if constexpr (Integer<Key>) {
    out.string(std::to_string(key));
  } else if constexpr (Converted<Key>) {
    return put_key(out, Convert<Key>::to(key));
  } else {
    static_assert(NamedEnum<Key> || std::is_convertible_v<const Key&, std::string_view>,
                  "weft: the keys of a JSON object are strings, integers or described enums");
    put(out, key);
  }
  out.end_key();
}

template <bool keyed, class Iterator, class End>
void put_items(Writer& out, Iterator item, End end) {
  for (; item != end; ++item) {
    if (out.due()) return out.on_pool([&out, item, end] { put_items<keyed>(out, item, end); });
    if constexpr (keyed) {
      put_key(out, item->first);
      put(out, item->second);
    } else {
      put(out, *item);
    }
  }
}

template <class T>
void put(Writer& out, const T& value) {
  if constexpr (Converted<T>) {
    put(out, Convert<T>::to(value));
  } else if constexpr (std::same_as<T, bool>) {
    value ? out.raw("true,") : out.raw("false,");
  } else if constexpr (std::same_as<T, std::nullptr_t> || std::same_as<T, std::nullopt_t>) {
    out.raw("null,");
  } else if constexpr (Integer<T>) {
    out.integer(value);
  } else if constexpr (std::same_as<T, double> || std::same_as<T, float>) {
    out.real(value);
  } else if constexpr (NamedEnum<T>) {
    constexpr auto& values = Enumerators<T>::values;
    const auto found = std::find(values.begin(), values.end(), value);
    if (found == values.end()) out.refuse("the enum's value has no name");
    out.string(Enumerators<T>::names[static_cast<std::size_t>(found - values.begin())]);
  } else if constexpr (std::same_as<T, Value>) {
    out.value(value);
  } else if constexpr (Struct<T>) {
    put_struct(out, value);
  } else if constexpr (std::is_array_v<T> && std::is_convertible_v<const T&, const char*>) {
    out.string({value, std::find(value, std::end(value), '\0')});
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return out.raw("null,");
    }
    out.string(value);
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    value ? put(out, *value) : out.raw("null,");
  } else if constexpr (Range<const T>) {
    out.open(Map<T> ? '{' : '[');
    put_items<Map<T>>(out, std::begin(value), std::end(value));
    out.close(Map<T> ? '}' : ']');
  } else if constexpr (Tuple<T>) {
    out.open('[');
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (put(out, get<index>(value)), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
    out.close(']');
  } else {
    static_assert(sizeof(T) == 0,
                  "weft: this type cannot be written as JSON. A struct needs BOOST_DESCRIBE_STRUCT, an enum "
                  "BOOST_DESCRIBE_ENUM, and any other type a json::Convert");
  }
}

}  // namespace weft::json::detail
