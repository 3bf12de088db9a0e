// Whether a type's description has all of its members. One that is left out would arrive as its default.
//
// C++20 cannot list a struct's members, but it can count an aggregate's: they are as many as the initializers
// that it takes. A base class takes one, and an array one for each item. Empty classes hold nothing, so they
// are not counted.
#pragma once

#include <boost/describe/bases.hpp>
#include <cstddef>
#include <cstdlib>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/io/json/detail/shape.hpp>

namespace weft::json::detail {

// NOLINTBEGIN(google-explicit-constructor): they stand for initializers, and are never evaluated
struct AnyValue {
  template <class T>
  operator T() const {
    std::abort();
  }
};

struct AnyNonEmptyValue {
  template <class T>
    requires(!std::is_empty_v<T>)
  operator T() const {
    std::abort();
  }
};
// NOLINTEND(google-explicit-constructor)

template <class T, class... Given>
concept Takes = requires { T{Given()...}; };

/// Whether `T` takes more than `count` initializers that are not empty, after the `Given`.
template <class T, std::size_t count, class... Given>
constexpr bool takes_more_than() {
  if constexpr (!Takes<T, Given..., AnyValue>) {
    return false;
  } else if constexpr (!Takes<T, Given..., AnyNonEmptyValue>) {
    return takes_more_than<T, count, Given..., AnyValue>();
  } else if constexpr (count == 0) {
    return true;
  } else {
    return takes_more_than<T, count - 1, Given..., AnyValue>();
  }
}

template <class T>
constexpr std::size_t initializers_of() {
  if constexpr (std::is_array_v<T>) return std::extent_v<T> * initializers_of<std::remove_extent_t<T>>();
  return std::is_empty_v<T> ? 0 : 1;
}

template <class T, class Member>
using TypeOf = std::remove_cvref_t<decltype(std::declval<T&>().*Member::pointer)>;

template <bool asserts, class T, class... Outer>
constexpr bool is_complete();

template <bool asserts, class T, class... Outer, template <class...> class Bases, class... Base,
          template <class...> class Members, class... Member>
constexpr bool is_complete_struct(Bases<Base...> /*bases*/, Members<Member...> /*members*/) {
  if constexpr (requires { requires T::wire_omits_members; }) {
    return (is_complete<asserts, TypeOf<T, Member>, T, Outer...>() && ...);
  } else {
    constexpr std::size_t described =
        (initializers_of<typename Base::type>() + ... + 0) + (initializers_of<TypeOf<T, Member>>() + ... + 0);
    // Each initializer costs the compiler a level of recursion.
    constexpr std::size_t most_counted = 256;
    constexpr bool whole = [] {
      if constexpr (std::is_aggregate_v<T> && described <= most_counted)
        return !takes_more_than<T, described>();
      return true;
    }();
    static_assert(whole || !asserts,
                  "weft: this struct is stored or crosses processes, and has a member or a base that its "
                  "description leaves out. "
                  "List it, or add `static constexpr bool wire_omits_members = true;`");
    return whole && (is_complete<asserts, typename Base::type, T, Outer...>() && ...) &&
           (is_complete<asserts, TypeOf<T, Member>, T, Outer...>() && ...);
  }
}

/// For `T` and all that it holds. With `asserts`, the compiler's error names the struct that is not.
template <bool asserts, class T, class... Outer>
constexpr bool is_complete() {
  namespace describe = boost::describe;
  constexpr auto all = []<class... Part>(std::type_identity<Part>...) {
    return (is_complete<asserts, std::remove_cvref_t<Part>, T, Outer...>() && ...);
  };
  if constexpr ((std::is_same_v<T, Outer> || ...)) {  // NOLINT(bugprone-branch-clone): it must come first
    return true;
  } else if constexpr (Converted<T>) {
    return all(std::type_identity<FormOf<T>>());
  } else if constexpr (Struct<T>) {
    return is_complete_struct<asserts, T, Outer...>(
        describe::describe_bases<T, describe::mod_any_access>(),
        describe::describe_members<T, describe::mod_any_access>());
  } else if constexpr (Optional<T> || SmartPointer<T>) {
    return all(std::type_identity<decltype(*std::declval<T&>())>());
  } else if constexpr (Range<T>) {
    return all(std::type_identity<decltype(*std::begin(std::declval<T&>()))>());
  } else if constexpr (is_variant<T>) {
    return [=]<class... Each>(std::variant<Each...>*) {
      return all(std::type_identity<Each>()...);
    }(static_cast<T*>(nullptr));
  } else if constexpr (Tuple<T>) {
    return [=]<std::size_t... index>(std::index_sequence<index...>) {
      return all(std::type_identity<std::tuple_element_t<index, T>>()...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    return true;
  }
}

}  // namespace weft::json::detail
