// What weft knows of a program's types. A struct lists its fields, and an enum its names, with
// Boost.Describe:
//
//     struct Point { int x; int y; };
//     BOOST_DESCRIBE_STRUCT(Point, (), (x, y))
//
// A struct whose keys differ from its members' names has
// `static constexpr std::string_view json_key(std::string_view member)`. One that a variant should call by
// another name than its own has `static constexpr std::string_view json_name`.
#pragma once

#include <array>
#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace weft::json {

/// A struct with `BOOST_DESCRIBE_STRUCT`, or a class with `BOOST_DESCRIBE_CLASS`.
template <class T>
concept Struct = boost::describe::has_describe_members<std::remove_cvref_t<T>>::value;

/// An enum with `BOOST_DESCRIBE_ENUM`. JSON holds its names.
template <class T>
concept NamedEnum = boost::describe::has_describe_enumerators<T>::value;

/// Specialize it to give a type the JSON form of another, `Form`: `static Form to(const T&)` and
/// `static T from(Form)`. `from` refuses a value by throwing `std::invalid_argument`. Both may run on the
/// pool.
template <class T>
struct Convert;

namespace detail {

template <class T>
using Members =
    boost::describe::describe_members<T, boost::describe::mod_any_access | boost::describe::mod_inherited>;

template <class T>
constexpr std::string_view key_of(std::string_view member) {
  if constexpr (requires { T::json_key(member); }) return T::json_key(member);
  return member;
}

template <class T, class List = Members<T>>
struct Fields;

template <class T, template <class...> class List, class... Member>
struct Fields<T, List<Member...>> {
  static constexpr std::array<std::string_view, sizeof...(Member)> keys{key_of<T>(Member::name)...};

  /// Calls `visit(index, member)`, with the index as a constant, until it returns true.
  template <class Self, class F>
  static bool any([[maybe_unused]] Self& value, [[maybe_unused]] F&& visit) {
    return [&]<std::size_t... index>(std::index_sequence<index...>) {
      return (visit(std::integral_constant<std::size_t, index>(), value.*Member::pointer) || ...);
    }(std::index_sequence_for<Member...>());
  }
};

template <class T, class List = boost::describe::describe_enumerators<T>>
struct Enumerators;

template <class T, template <class...> class List, class... Each>
struct Enumerators<T, List<Each...>> {
  static constexpr std::array<std::string_view, sizeof...(Each)> names{Each::name...};
  static constexpr std::array<T, sizeof...(Each)> values{Each::value...};
};

template <class T>
concept Converted = requires { sizeof(Convert<T>); };

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept SmartPointer = requires(T pointer) { pointer.reset(new typename T::element_type); };

template <class T>
concept Range = requires(T& range) { std::begin(range) != std::end(range); };

template <class T>
concept Map = Range<T> && requires { typename T::mapped_type; };

template <class T>
concept Tuple = requires { std::tuple_size<T>::value; };

}  // namespace detail

/// Calls `visit(key, member)` for each field of `value`, those of its bases first. The key is a
/// `string_view`.
template <Struct T, class F>
void for_each_field(T& value, F&& visit) {
  using Fields = detail::Fields<std::remove_const_t<T>>;
  Fields::any(value, [&](auto index, auto& member) {
    visit(Fields::keys[index], member);
    return false;
  });
}

/// The enumerator called `name`, if there is one.
template <NamedEnum T>
constexpr std::optional<T> enumerator(std::string_view name) noexcept {
  using All = detail::Enumerators<T>;
  for (std::size_t i = 0; i < All::names.size(); ++i) {
    if (All::names[i] == name) return All::values[i];
  }
  return std::nullopt;
}

}  // namespace weft::json
