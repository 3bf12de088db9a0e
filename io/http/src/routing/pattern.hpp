// A route's path: segments that are literal, "{name}", or a last "{*name}".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::http {

/// Removes the "/" that `path` begins with and the segment after it, and returns the segment.
inline std::string_view take_segment(std::string_view& path) noexcept {
  std::size_t end = 1;
  while (end < path.size() && path[end] != '/') ++end;  // Segments are too short for `memchr` to pay.
  const std::string_view segment(path.data() + 1, end - 1);
  path.remove_prefix(end);
  return segment;
}

inline bool is_parameter(std::string_view segment) noexcept { return segment.starts_with('{'); }
inline bool is_wildcard(std::string_view segment) noexcept { return segment.starts_with("{*"); }

inline std::string_view parameter_name(std::string_view segment) noexcept {
  segment.remove_prefix(is_wildcard(segment) ? 2 : 1);
  segment.remove_suffix(1);
  return segment;
}

/// `pattern` without the names of its parameters: patterns of one shape match the same paths. Throws
/// `std::invalid_argument` if it is malformed.
std::string shape_of(std::string_view pattern);

/// The part of `path`, which matches `pattern`, that stands for the parameter `name`.
std::optional<std::string_view> find_parameter(std::string_view pattern, std::string_view path,
                                               std::string_view name) noexcept;

}  // namespace weft::http
