#include <weft/http/response.hpp>

#include "http/message/field_value.hpp"
#include "http/message/incoming.hpp"

namespace weft::http {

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
