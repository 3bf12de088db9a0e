#include "proxy/headers.hpp"

#include <algorithm>
#include <charconv>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

enum class FieldKind : std::uint8_t {
  // These go on.
  end_to_end,
  expect,
  trailer,
  // These go on in a response. For a request, the proxy decides on them.
  host,
  about_client,  ///< Who the client is or how it has come, which only a trusted proxy may say.
  // These never go on.
  hop_by_hop,
  connection,
  content_length,
  te,
  upgrade,
};

/// `start` is in lower case. CGI and its heirs take an underscore in a name for a hyphen.
bool starts_like(std::string_view name, std::string_view start) noexcept {
  return std::ranges::equal(name.substr(0, start.size()), start, {},
                            [](char c) { return c == '_' ? '-' : to_lower(c); });
}

/// `name` is not empty.
FieldKind kind_of(std::string_view name) noexcept {
  using enum FieldKind;
  const auto is = [name](std::string_view other) { return equal_ignoring_case(name, other); };
  const auto is_like = [name](std::string_view other) {
    return name.size() == other.size() && starts_like(name, other);
  };
  switch (to_lower(name[0])) {
    case 'c':
      if (is("connection")) return connection;
      if (is("content-length")) return content_length;
      return is_like("content-length") ? hop_by_hop : end_to_end;
    case 'e': return is("expect") ? expect : end_to_end;
    case 'f': return is("forwarded") ? about_client : end_to_end;
    case 'h':
      if (is("host")) return host;
      return is("http2-settings") ? hop_by_hop : end_to_end;
    case 'k': return is("keep-alive") ? hop_by_hop : end_to_end;
    case 'p':
      return is("proxy-authenticate") || is("proxy-authorization") || is("proxy-connection") ? hop_by_hop
                                                                                             : end_to_end;
    case 't':
      if (is("te")) return te;
      if (is("trailer")) return trailer;
      return is_like("transfer-encoding") ? hop_by_hop : end_to_end;
    case 'u': return is("upgrade") ? upgrade : end_to_end;
    case 'x':
      return starts_like(name, "x-forwarded-") || starts_like(name, "x-real-ip") ? about_client : end_to_end;
    default: return end_to_end;
  }
}

bool is_before(std::string_view a, std::string_view b) noexcept {
  return std::ranges::lexicographical_compare(a, b, {}, to_lower, to_lower);
}

bool lists(std::string_view list, std::string_view token) noexcept {
  while (!list.empty()) {
    if (equal_ignoring_case(cut_element(list, ','), token)) return true;
  }
  return false;
}

}  // namespace

ForwardedHead::ForwardedHead(Headers headers) {
  lines.reserve(headers.text().size());
  split(headers, false);
}

ForwardedHead::ForwardedHead(const Request& request) {
  constexpr std::size_t usually_added = 120;
  lines.reserve(request.headers().text().size() + usually_added);
  split(request.headers(), true);
  add_forwarded(request);
  if (accepts_trailers) add("TE", "trailers");
}

void ForwardedHead::split(Headers headers, bool is_request) {
  const FieldKind first_dropped = is_request ? FieldKind::host : FieldKind::hop_by_hop;
  std::string_view rest = headers.text();
  const char* uncopied = rest.begin();
  while (!rest.empty()) {
    const char* const start = rest.begin();
    std::string_view line = cut(rest, '\n');
    const FieldKind kind = kind_of(cut(line, ':'));
    if (kind == FieldKind::end_to_end) continue;
    const std::string_view value = trim(line.substr(0, line.size() - 1));
    switch (kind) {
      case FieldKind::expect: expects_continue = true; break;
      case FieldKind::trailer: announces_trailers = true; break;
      case FieldKind::connection: read_connection(value); break;
      case FieldKind::content_length: std::from_chars(value.begin(), value.end(), length.emplace()); break;
      case FieldKind::te: accepts_trailers |= lists(value, "trailers"); break;
      case FieldKind::upgrade: is_websocket_upgrade |= lists(value, "websocket"); break;
      default: break;
    }
    if (kind >= first_dropped) lines.append(std::string_view(std::exchange(uncopied, rest.begin()), start));
  }
  lines.append(std::string_view(uncopied, rest.end()));
  is_websocket_upgrade = is_websocket_upgrade && lists_upgrade_;
  if (named_.empty()) [[likely]]
    return;
  std::ranges::sort(named_, is_before);
  const std::string unfiltered = std::exchange(lines, {});
  for (const auto [name, value] : Headers(unfiltered)) {
    if (!is_named(name)) add(name, value);
  }
}

void ForwardedHead::read_connection(std::string_view options) {
  while (!options.empty()) {
    const std::string_view option = trim(cut(options, ','));
    if (equal_ignoring_case(option, "upgrade")) {
      lists_upgrade_ = true;
    } else if (!among(option, {"keep-alive", "close"})) {
      named_.push_back(option);
    }
  }
}

bool ForwardedHead::is_named(std::string_view name) const noexcept {
  return std::ranges::binary_search(named_, name, is_before);
}

void ForwardedHead::add_forwarded(const Request& request) {
  std::string earlier_clients;
  bool has_scheme = false;
  bool has_host = request.host().empty();
  for (const auto [name, value] : request.has_trusted_peer() ? request.headers() : Headers()) {
    if (kind_of(name) != FieldKind::about_client || is_named(name) ||
        name.find('_') != std::string_view::npos)
      continue;
    has_scheme |= equal_ignoring_case(name, "x-forwarded-proto");
    has_host |= equal_ignoring_case(name, "x-forwarded-host");
    if (!equal_ignoring_case(name, "x-forwarded-for")) {
      add(name, value);
    } else if (!value.empty()) {
      earlier_clients.append(value).append(", ");
    }
  }
  lines.append("X-Forwarded-For: ").append(earlier_clients).append(request.peer().host()).append("\r\n");
  if (!has_scheme)
    lines.append(request.is_secure() ? "X-Forwarded-Proto: https\r\n" : "X-Forwarded-Proto: http\r\n");
  if (!has_host) add("X-Forwarded-Host", request.host());
}

void ForwardedHead::add(std::string_view name, std::string_view value) {
  lines.append(name).append(": ").append(value).append("\r\n");
}

Fields ForwardedHead::forward_trailers(Headers trailers) const {
  Fields fields;
  for (const auto [name, value] : trailers) {
    // Some servers merge trailers into the headers, where credentials would pass for those that the filters
    // saw.
    if (kind_of(name) == FieldKind::end_to_end && !is_named(name) &&
        !among(name, {"authorization", "cookie"}))
      fields.push_back({std::string(name), std::string(value)});
  }
  return fields;
}

}  // namespace weft::http
