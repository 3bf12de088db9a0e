#include <algorithm>

#include <weft/http/response.hpp>

#include "http/message/incoming.hpp"
#include "http/message/syntax.hpp"

namespace weft::http {
namespace {

/// Removes and returns what comes before the first `separator`, which goes too.
std::string_view cut(std::string_view& text, char separator) noexcept {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

}  // namespace

std::optional<std::string> Request::query(std::string_view name) const {
  for (std::string_view rest = query_; !rest.empty();) {
    std::string_view parameter = cut(rest, '&');
    if (percent_decode(cut(parameter, '='), ' ') == name) return percent_decode(parameter, ' ');
  }
  return std::nullopt;
}

void Incoming::set_target(std::string_view target, std::string_view host) {
  target_ = target;
  host_ = host;
  if (!is_authority(host)) throw Error(400, "Host is not a host and a port");
  if (method_ == "CONNECT") throw Error(501, "this server is no proxy");
  if (!target.starts_with('/') && !(target == "*" && method_ == "OPTIONS")) target = strip_origin(target);
  if (target.find('#') != std::string_view::npos) throw Error(400, "the target has a fragment");
  path_ = cut(target, '?');
  query_ = target;
  if (path_.empty()) path_ = "/";
  if (path_.find('%') != std::string_view::npos) decode_path();
}

std::string_view Incoming::strip_origin(std::string_view target) {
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

void Incoming::decode_path() {
  for (std::size_t at = 0; (at = path_.find('%', at)) != std::string_view::npos; ++at) {
    const std::optional<char> byte = escaped_byte(path_.substr(at));
    if (!byte) throw Error(400, "a % in the path is not followed by two hex digits");
    if (byte == '\0') throw Error(400, "the path has a null character");
    if (byte == '/') has_escaped_slash_ = true;
  }
  decoded_path_ = Bytes(percent_decode(path_, '+'));
  path_ = decoded_path_;
}

}  // namespace weft::http
