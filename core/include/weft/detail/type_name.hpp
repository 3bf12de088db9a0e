#pragma once

#include <cstddef>
#include <string_view>

namespace weft::detail {

/// The name of a type, cut from the compiler's name for this function.
template <class T>
constexpr auto type_name() noexcept {
  const std::string_view function = __PRETTY_FUNCTION__;
  const std::size_t start = function.find("T = ") + 4;
  return function.substr(start, function.size() - 1 - start);
}

}  // namespace weft::detail
