#include <weft/http/response.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

#include "message/field_value.hpp"
#include "message/incoming_request.hpp"

namespace weft::http {
namespace {

/// The characters for which a path needs a second look.
enum Mark : std::uint8_t { percent = 1, dot = 2, backslash = 4 };
constexpr auto marks = [] {
  std::array<std::uint8_t, 256> table{};
  table['%'] = percent;
  table['.'] = dot;
  table['\\'] = backslash;
  return table;
}();

bool is_separator(char c) noexcept { return c == '/' || c == '\\'; }

}  // namespace

void IncomingRequest::set_target(std::string_view target, std::string_view host) {
  target_ = target;
  host_ = host;
  if (!is_authority(host)) throw Error(400, "Host is not a host and a port");
  if (method_ == "CONNECT") throw Error(501, "this server is no proxy");
  if (!target.starts_with('/') && !(target == "*" && method_ == "OPTIONS")) target = strip_origin(target);
  if (target.find('#') != std::string_view::npos) throw Error(400, "the target has a fragment");
  path_ = cut(target, '?');
  query_ = target;
  if (path_.empty()) path_ = "/";
  unsigned seen = 0;
  for (const char c : path_) seen |= marks[static_cast<unsigned char>(c)];
  if ((seen & backslash) != 0) throw Error(400, "the path has a backslash");
  if ((seen & percent) != 0) decode_path();
  if (seen != 0) check_segments();
}

/// Whoever is handed the path, be it `Url`, a proxy or a file system, may resolve these, and so reach what
/// the routes and filters never saw. Some of them decode it first, or take a backslash for a slash.
void IncomingRequest::check_segments() const {
  for (std::string_view rest = path_; !rest.empty();) {
    const std::string_view segment(rest.begin(), std::ranges::find_if(rest, is_separator));
    if (segment == "." || segment == "..") throw Error(400, "the path has a . or .. segment");
    rest.remove_prefix(std::min(segment.size() + 1, rest.size()));
  }
}

std::string_view IncomingRequest::strip_origin(std::string_view target) {
  const std::string_view scheme = cut(target, ':');
  if (!(equal_ignoring_case(scheme, "http") || equal_ignoring_case(scheme, "https")) ||
      !target.starts_with("//")) {
    throw Error(400, "the target is neither a path nor an http URL");
  }
  target.remove_prefix(2);
  host_ = target.substr(0, target.find_first_of("/?"));
  if (host_.empty() || !is_authority(host_)) throw Error(400, "the target has no valid host");
  return target.substr(host_.size());
}

void IncomingRequest::decode_path() {
  std::string decoded = percent_decode(path_, '+');
  const std::size_t size = decoded.size();
  std::size_t escapes = 0;
  for (std::size_t at = 0; (at = path_.find('%', at)) != std::string_view::npos; ++at, ++escapes) {
    const std::optional<char> byte = escaped_byte(path_.substr(at));
    if (!byte) throw Error(400, "a % in the path is not followed by two hex digits");
    if (byte == '\0') throw Error(400, "the path has a null character");
    if (byte != '/') continue;
    if (decoded.size() == size) decoded += decoded;
    decoded[size + at - 2 * escapes] = '\0';
  }
  decoded_path_ = Bytes(std::move(decoded));
  path_ = decoded_path_.view().substr(0, size);
}

}  // namespace weft::http
