// Reading the members of keys, headers and claims, whose types the sender chooses.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <weft/io/json.hpp>

namespace weft::http::tokens {

/// Empty if the member is absent or null. The view lasts as long as `object`. Throws `json::Error` for a
/// member that is no string.
inline std::string_view text_member(const json::Value& object, std::string_view name) {
  const std::optional<json::Value> member = object.find(name);
  return member && !member->is_null() ? member->as<std::string_view>() : "";
}

/// The same for a member that is a string or an array of strings.
inline std::vector<std::string_view> texts_member(const json::Value& object, std::string_view name) {
  const std::optional<json::Value> member = object.find(name);
  if (!member || member->is_null()) return {};
  if (member->kind() != json::Kind::array) return {member->as<std::string_view>()};
  std::vector<std::string_view> texts;
  for (const json::Value& item : member->items()) texts.push_back(item.as<std::string_view>());
  return texts;
}

}  // namespace weft::http::tokens
