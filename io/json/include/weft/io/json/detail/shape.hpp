// What kinds of JSON value a type is written as. That tells a variant's alternatives apart, and says whether
// `null` can stand for an empty optional.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <variant>

#include <weft/detail/type_name.hpp>
#include <weft/io/bytes.hpp>
#include <weft/io/json/describe.hpp>
#include <weft/io/json/value.hpp>

namespace weft::json::detail {

/// Each is a bit in a set.
struct Shape {
  enum : unsigned {
    null = 1,
    boolean = 2,
    integer = 4,
    real = 8,
    string = 16,
    array = 32,
    object = 64,
    binary = 128,  ///< An object whose only key is `binary_key`.
    any = 255,
  };
};

inline constexpr std::string_view binary_key = "base64";
inline constexpr std::string_view tag_key = "type";

template <class T>
inline constexpr bool is_variant = false;
template <class... Each>
inline constexpr bool is_variant<std::variant<Each...>> = true;

template <class T>
concept Duration = std::same_as<T, std::chrono::duration<typename T::rep, typename T::period>>;

template <class T>
concept SystemTime = std::same_as<T, std::chrono::sys_time<typename T::duration>>;

/// How many nanoseconds one step of a time point has.
template <SystemTime T>
constexpr std::int64_t tick_of() {
  using Ratio = std::ratio_divide<typename T::period, std::nano>;
  static_assert(std::signed_integral<typename T::rep> && Ratio::den == 1,
                "weft: a time point in JSON counts whole nanoseconds or a multiple of them");
  return Ratio::num;
}

template <class Result, class Form>
std::remove_cvref_t<Form> form_of(Result (*from)(Form));

template <class T>
constexpr auto find_form() {
  if constexpr (requires(const T& value) { Convert<T>::to(value); }) {
    return std::type_identity<std::remove_cvref_t<decltype(Convert<T>::to(std::declval<const T&>()))>>();
  } else {
    return std::type_identity<decltype(form_of(&Convert<T>::from))>();
  }
}

/// What a `Convert` makes of the type. It may have only one of its two functions.
template <class T>
using FormOf = typename decltype(find_form<T>())::type;

template <class T>
struct Alternatives;

template <class T>
constexpr unsigned shapes_of() {
  if constexpr (Converted<T>) {
    return shapes_of<FormOf<T>>();
  } else if constexpr (std::same_as<T, Value>) {
    return Shape::any;
  } else if constexpr (std::same_as<T, std::monostate> || std::same_as<T, std::nullptr_t>) {
    return Shape::null;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::same_as<T, bool> ? Shape::boolean : Integer<T> ? Shape::integer : Shape::real;
  } else if constexpr (Duration<T>) {
    return shapes_of<typename T::rep>();
  } else if constexpr (std::same_as<T, Bytes>) {
    return Shape::string | Shape::binary;
  } else if constexpr (Struct<T>) {
    return Shape::object;
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    return Shape::null | shapes_of<std::remove_cvref_t<decltype(*std::declval<T&>())>>();
  } else if constexpr (is_variant<T>) {
    unsigned all = 0;
    for (const unsigned each : Alternatives<T>::shapes) all |= each;
    return all;
  } else if constexpr (Map<T>) {
    return Shape::object | Shape::binary;
  } else if constexpr ((Range<T> || Tuple<T>) && !std::is_convertible_v<const T&, std::string_view>) {
    return Shape::array;
  } else {
    return Shape::string;
  }
}

template <class T>
concept Nullable = (shapes_of<std::remove_cvref_t<T>>() & Shape::null) != 0;

/// A field that is left out when it is empty, because `null` is one of its values.
template <class T>
concept Omissible = !Converted<T> && Optional<T> && Nullable<typename T::value_type>;

/// What a struct is called among a variant's alternatives.
template <class T>
constexpr std::string_view tag_of() {
  static_assert(std::count(Fields<T>::keys.begin(), Fields<T>::keys.end(), tag_key) == 0,
                "weft: the key \"type\" names this struct in a variant, so give its member another json_key");
  if constexpr (requires { std::string_view(T::json_name); }) {
    return T::json_name;
  } else {
    constexpr std::string_view full = weft::detail::type_name<T>();
    static_assert(!full.ends_with('>'),
                  "weft: give this struct a `static constexpr std::string_view json_name`");
    return full.substr(full.rfind(':') + 1);
  }
}

template <class... Each>
struct Alternatives<std::variant<Each...>> {
  static constexpr std::array<unsigned, sizeof...(Each)> shapes{shapes_of<Each>()...};

  /// A struct needs a tag only beside another.
  template <class T>
  static constexpr bool tagged = Struct<T> && !Converted<T> && ((Struct<Each> && !Converted<Each>)+...) > 1;

  template <class T>
  static constexpr std::string_view tag() {
    if constexpr (tagged<T>) return tag_of<T>();
    return {};
  }

  /// Empty for those that have none.
  static constexpr std::array<std::string_view, sizeof...(Each)> tags{tag<Each>()...};

  static constexpr bool distinct() {
    for (std::size_t a = 0; a < shapes.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        if ((shapes[a] & shapes[b]) != 0 && (tags[a].empty() || tags[b].empty() || tags[a] == tags[b]))
          return false;
      }
    }
    return true;
  }
};

/// Calls `visit(index, tag)` for the `chosen` alternative, with the index as a constant.
template <class Variant, class F>
void with_alternative(std::size_t chosen, const F& visit) {
  using All = Alternatives<Variant>;
  static_assert(
      All::distinct(),
      "weft: JSON cannot tell two alternatives of this variant apart. Wrap each in a struct with a name "
      "of its own");
  [&]<std::size_t... index>(std::index_sequence<index...>) {
    ((index == chosen ? visit(std::integral_constant<std::size_t, index>(), All::tags[index]) : void()), ...);
  }(std::make_index_sequence<std::variant_size_v<Variant>>());
}

}  // namespace weft::json::detail
