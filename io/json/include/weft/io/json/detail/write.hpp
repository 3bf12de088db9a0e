// From a program's types to text.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <weft/io/json/describe.hpp>
#include <weft/io/json/detail/shape.hpp>
#include <weft/io/json/detail/writer.hpp>
#include <weft/io/json/value.hpp>

namespace weft::json::detail {

template <class T>
void put(TextWriter& out, const T& value);

template <class T, std::size_t index>
void put_field_key(TextWriter& out) {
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

/// `tag` names it among a variant's alternatives.
template <class T, class... Name>
void put_struct(TextWriter& out, const T& value, Name... tag) {
  if (out.due()) return out.continue_elsewhere([&] { put_struct(out, value, tag...); });
  out.open('{');
  ((out.string(tag_key), out.end_key(), out.string(tag)), ...);
  Fields<T>::any(value, [&]<class Member>(auto index, const Member& member) {
    if constexpr (Omissible<Member>) {
      if (!member) return false;
      put_field_key<T, index>(out);
      put(out, *member);
    } else {
      put_field_key<T, index>(out);
      put(out, member);
    }
    return false;
  });
  out.close('}');
}

template <class T>
void put_variant(TextWriter& out, const T& value) {
  if (value.valueless_by_exception()) out.refuse("the variant has no value");
  with_alternative<T>(value.index(), [&](auto index, [[maybe_unused]] std::string_view tag) {
    if constexpr (Alternatives<T>::tags[index].empty()) {
      put(out, std::get<index>(value));
    } else {
      put_struct(out, std::get<index>(value), tag);
    }
  });
}

/// What an optional or a pointer holds.
template <class T>
void put_held(TextWriter& out, const T& value) {
  if constexpr (std::is_polymorphic_v<T> && !Converted<T>) {
    if (typeid(value) != typeid(T)) out.check_slicing();
  }
  put(out, value);
  if constexpr (Nullable<T>) out.check_not_null();
}

template <class Key>
void put_key(TextWriter& out, const Key& key) {
  if constexpr (Integer<Key>) {
    out.string(std::to_string(key));
  } else if constexpr (Converted<Key>) {
    return put_key(out, Convert<Key>::to(key));
  } else if constexpr (std::same_as<Key, Bytes>) {
    out.string(key);
  } else {
    static_assert(shapes_of<Key>() == Shape::string,
                  "weft: the keys of a JSON object are strings, integers, described enums or times");
    put(out, key);
  }
  out.end_key();
}

template <bool keyed, class Iterator, class End>
void put_items(TextWriter& out, Iterator item, End end) {
  for (; item != end; ++item) {
    if (out.due()) return out.continue_elsewhere([&out, item, end] { put_items<keyed>(out, item, end); });
    if constexpr (keyed) {
      put_key(out, item->first);
      put(out, item->second);
    } else {
      put(out, *item);
    }
  }
}

template <class T>
void put(TextWriter& out, const T& value) {
  if constexpr (Converted<T>) {
    put(out, Convert<T>::to(value));
  } else if constexpr (std::same_as<T, bool>) {
    value ? out.raw("true,") : out.raw("false,");
  } else if constexpr (std::same_as<T, std::nullptr_t> || std::same_as<T, std::nullopt_t> ||
                       std::same_as<T, std::monostate>) {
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
  } else if constexpr (is_variant<T>) {
    put_variant(out, value);
  } else if constexpr (Duration<T>) {
    put(out, value.count());
  } else if constexpr (SystemTime<T>) {
    out.time(value.time_since_epoch().count(), tick_of<T>());
  } else if constexpr (std::same_as<T, std::chrono::year_month_day>) {
    if (!value.ok()) out.refuse("there is no such day");
    put(out, std::chrono::sys_days(value));
  } else if constexpr (std::same_as<T, Bytes>) {
    out.bytes(value);
  } else if constexpr (std::is_array_v<T> && std::is_convertible_v<const T&, const char*>) {
    out.string({value, std::find(value, std::end(value), '\0')});
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return out.raw("null,");
    }
    out.string(value);
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    value ? put_held(out, *value) : out.raw("null,");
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
