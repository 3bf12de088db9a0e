#include "routing/pattern.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "message/syntax.hpp"

namespace weft::http {

std::string shape_of(std::string_view pattern) {
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument("the path \"" + std::string(pattern) + "\" " + why);
  };
  if (!pattern.starts_with('/')) refuse("does not begin with /");
  if (pattern.find('\0') != std::string_view::npos) refuse("has a null character");
  std::string shape;
  std::vector<std::string_view> names;
  for (std::string_view rest = pattern; !rest.empty();) {
    const std::string_view segment = take_segment(rest);
    shape += '/';
    if (segment.find_first_of("{}") == std::string_view::npos) {
      shape += segment;
      continue;
    }
    if (!is_parameter(segment) || !segment.ends_with('}'))
      refuse("has a parameter that is not a whole segment");
    static constexpr Alphabet word("_-");
    const std::string_view name = parameter_name(segment);
    if (name.empty() || !word.contains_all(name))
      refuse("has a parameter that is neither {name} nor {*name}");
    if (std::ranges::count(names, name) > 0) refuse("has two parameters called " + std::string(name));
    if (is_wildcard(segment) && !rest.empty()) refuse("goes on after its wildcard");
    names.push_back(name);
    shape += is_wildcard(segment) ? "{*}" : "{}";
  }
  return shape;
}

std::optional<std::string_view> find_parameter(std::string_view pattern, std::string_view path,
                                               std::string_view name) noexcept {
  // The literals between two parameters are as long in the path as in the pattern.
  for (std::size_t brace = 0; (brace = pattern.find('{')) != std::string_view::npos;) {
    path.remove_prefix(brace - 1);
    pattern.remove_prefix(brace - 1);
    const std::string_view segment = take_segment(pattern);
    const std::string_view value = is_wildcard(segment) ? path.substr(1) : take_segment(path);
    if (parameter_name(segment) == name) return value;
  }
  return std::nullopt;
}

}  // namespace weft::http
