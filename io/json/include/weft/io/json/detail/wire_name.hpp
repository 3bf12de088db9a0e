// The name by which another process, or a later run, knows a type.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include <weft/detail/type_name.hpp>
#include <weft/io/json/describe.hpp>

namespace weft::json::detail {

/// Letters, digits and `punctuation`, so that it needs no quoting in a subject or in JSON.
constexpr bool is_plain(std::string_view name, std::string_view punctuation) noexcept {
  return !name.empty() && std::all_of(name.begin(), name.end(), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

inline constexpr std::size_t longest_type = 200;

/// A struct without members needs no description.
template <class T>
concept Blank = std::is_empty_v<T> && !Struct<T>;

/// A type's name with its namespaces and enclosing classes. Compilers spell an anonymous namespace or an
/// enclosing function each in their own way, so those are left out.
template <class M>
struct QualifiedName {
  static constexpr std::string_view spelled = weft::detail::type_name<M>();

  constexpr QualifiedName() {
    for (std::string_view rest = spelled; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find("::"));
      const std::string_view with_colons = rest.substr(0, part.size() + 2);
      rest.remove_prefix(with_colons.size());
      if (part == "{anonymous}" || part == "(anonymous namespace)") continue;
      for (const char c : with_colons) text[size++] = c;
      if (part.find(')') != std::string_view::npos) size = 0;
    }
  }

  std::array<char, spelled.size()> text{};
  std::size_t size = 0;
};

template <class M>
inline constexpr QualifiedName<M> qualified_name;

template <class M>
constexpr std::string_view find_wire_name() noexcept {
  if constexpr (requires { std::string_view(M::wire_name); }) {
    return M::wire_name;
  } else {
    return {qualified_name<M>.text.data(), qualified_name<M>.size};
  }
}

template <class M>
constexpr std::string_view wire_name() noexcept {
  static_assert(Struct<M> || Blank<M>,
                "weft: a message that is stored or crosses processes is a struct with BOOST_DESCRIBE_STRUCT");
  constexpr std::string_view name = find_wire_name<M>();
  static_assert(
      is_plain(name, "_-.:") && name.size() <= longest_type,
      "weft: give this message a `static constexpr std::string_view wire_name` of up to 200 letters, "
      "digits and _-.:");
  return name;
}

}  // namespace weft::json::detail
