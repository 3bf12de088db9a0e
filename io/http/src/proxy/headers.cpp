#include "proxy/headers.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

bool is_before(std::string_view a, std::string_view b) noexcept {
  return std::ranges::lexicographical_compare(a, b, {}, to_lower, to_lower);
}

/// Whether the field says who the client is or how it has come, which only a trusted proxy may say. CGI and
/// its heirs take an underscore in a name for a hyphen.
bool is_about_client(std::string_view name) noexcept {
  const auto starts_with = [&](std::string_view start) {
    return std::ranges::equal(name.substr(0, start.size()), start, {},
                              [](char c) { return c == '_' ? '-' : to_lower(c); });
  };
  return starts_with("x-forwarded-") || starts_with("x-real-ip") || equal_ignoring_case(name, "forwarded");
}

}  // namespace

Hop::Hop(Headers headers) {
  for (const Header header : headers) read(header);
  is_websocket_upgrade = is_websocket_upgrade && lists_upgrade_;
  std::ranges::sort(named_, is_before);
}

void Hop::read(Header header) {
  auto& [name, value] = header;
  if (equal_ignoring_case(name, "content-length")) {
    std::from_chars(value.begin(), value.end(), length.emplace());
  } else if (equal_ignoring_case(name, "expect")) {
    expects_continue = true;
  } else if (equal_ignoring_case(name, "trailer")) {
    announces_trailers = true;
  } else if (equal_ignoring_case(name, "te")) {
    while (!value.empty()) accepts_trailers |= equal_ignoring_case(cut_element(value, ','), "trailers");
  } else if (equal_ignoring_case(name, "upgrade")) {
    while (!value.empty()) is_websocket_upgrade |= equal_ignoring_case(cut_element(value, ','), "websocket");
  } else if (equal_ignoring_case(name, "connection")) {
    while (!value.empty()) {
      const std::string_view option = trim(cut(value, ','));
      lists_upgrade_ |= equal_ignoring_case(option, "upgrade");
      if (!equal_ignoring_case(option, "keep-alive")) named_.push_back(option);
    }
  }
}

bool Hop::passes(std::string_view name) const noexcept {
  return !among(name, {"connection", "content-length", "http2-settings", "keep-alive", "proxy-authenticate",
                       "proxy-authorization", "proxy-connection", "te", "transfer-encoding", "upgrade"}) &&
         !std::ranges::binary_search(named_, name, is_before);
}

Fields forwarded_headers(const Request& request, const Hop& hop, bool keeps_host) {
  constexpr std::size_t usual_count = 15;
  Fields fields;
  fields.reserve(usual_count);
  const auto add = [&](std::string_view name, std::string_view value) {
    fields.push_back({std::string(name), std::string(value)});
  };
  // An absolute target overrides the Host header, so the upstream gets the host that the filters saw.
  if (keeps_host && !request.host().empty()) add("Host", request.host());
  std::string clients;
  bool has_scheme = false;
  bool has_host = request.host().empty();
  for (const auto [name, value] : request.headers()) {
    if (!hop.passes(name) || equal_ignoring_case(name, "host")) continue;
    if (is_about_client(name)) [[unlikely]] {
      if (!request.has_trusted_peer() || name.find('_') != std::string_view::npos) continue;
      if (equal_ignoring_case(name, "x-forwarded-for")) {
        if (!value.empty()) clients.append(value).append(", ");
        continue;
      }
      has_scheme |= equal_ignoring_case(name, "x-forwarded-proto");
      has_host |= equal_ignoring_case(name, "x-forwarded-host");
    }
    add(name, value);
  }
  add("X-Forwarded-For", clients += request.peer().host());
  if (!has_scheme) add("X-Forwarded-Proto", request.is_secure() ? "https" : "http");
  if (!has_host) add("X-Forwarded-Host", request.host());
  if (hop.accepts_trailers) add("TE", "trailers");
  return fields;
}

void copy_headers(Headers headers, const Hop& hop, Response& response) {
  for (const auto [name, value] : headers) {
    if (hop.passes(name)) response.add_header(name, value);
  }
}

Fields forwarded_trailers(Headers head, Headers trailers) {
  Fields fields;
  if (trailers.text().empty()) return fields;
  const Hop hop(head);
  for (const auto [name, value] : trailers) {
    // Some servers merge trailers into the headers, where these would pass for what the filters have seen.
    if (hop.passes(name) && !is_about_client(name) && !among(name, {"authorization", "cookie", "host"}))
      fields.push_back({std::string(name), std::string(value)});
  }
  return fields;
}

}  // namespace weft::http
