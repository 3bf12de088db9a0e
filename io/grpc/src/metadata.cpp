#include <weft/grpc/metadata.hpp>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include <weft/grpc/status.hpp>
#include <weft/io/encoding.hpp>

namespace weft::grpc {
namespace {

std::string in_lower_case(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

bool is_binary(std::string_view name) noexcept { return name.ends_with("-bin"); }

/// Binary names that begin with "grpc-", such as "grpc-status-details-bin", are set by libraries above gRPC.
bool is_reserved(std::string_view name) noexcept {
  static constexpr auto of_http =
      std::to_array<std::string_view>({"connection", "content-length", "content-type", "host", "keep-alive",
                                       "proxy-connection", "te", "transfer-encoding", "upgrade"});
  return (name.starts_with("grpc-") && !is_binary(name)) || std::ranges::count(of_http, name) > 0;
}

}  // namespace

Metadata Metadata::from_headers(http::Headers headers) {
  Metadata metadata;
  for (const http::Header header : headers) {
    const std::string name = in_lower_case(header.name);
    if (is_reserved(name)) continue;
    if (!is_binary(name) || header.value.empty()) {
      metadata.entries_.push_back({name, std::string(header.value)});
      continue;
    }
    try {
      // A proxy may have joined the values of one name.
      for (const auto part : std::views::split(header.value, ','))
        metadata.entries_.push_back({name, from_base64(std::string_view(part.begin(), part.end()))});
    } catch (const CorruptData& error) {
      throw Error(Code::internal, "metadata \"" + name + "\": " + error.what());
    }
  }
  return metadata;
}

void Metadata::add(std::string_view name, std::string_view value) {
  std::string lower = in_lower_case(name);
  const auto refuse = [&](const char* why) {
    throw std::invalid_argument("metadata \"" + lower + "\": " + why);
  };
  if (lower.empty() ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos)
    refuse("a name has only letters, digits and \"-_.\"");
  if (is_reserved(lower)) refuse("the name is the protocol's own");
  if (!is_binary(lower) && !std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
    refuse("the value is not printable ASCII, so the name must end in \"-bin\"");
  entries_.push_back({std::move(lower), std::string(value)});
}

std::optional<std::string> Metadata::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, in_lower_case(name), &http::Field::name);
  return found != entries_.end() ? std::optional(found->value) : std::nullopt;
}

http::Fields Metadata::to_headers() const {
  http::Fields fields = entries_;
  for (auto& [name, value] : fields) {
    if (!is_binary(name)) continue;
    value = to_base64(value);
    value.erase(value.find_last_not_of('=') + 1);
  }
  return fields;
}

}  // namespace weft::grpc
