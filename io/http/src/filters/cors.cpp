#include <weft/http/filters.hpp>

#include "message/field_value.hpp"

namespace weft::http {
namespace {

using Names = std::vector<std::string>;

bool allows(const Names& names, std::string_view name) noexcept {
  return among(name, names) || among("*", names);
}

std::string join_tokens(const Names& names) {
  std::string list;
  for (const std::string& name : names) {
    if (!is_token(name))
      throw std::invalid_argument("cors: \"" + name + "\" is not a method or a header's name");
    list.append(list.empty() ? "" : ", ").append(name);
  }
  return list;
}

std::string checked_origin(const std::string& given) {
  if (given == "*") return given;
  std::string origin(plain_origin(given));
  const std::size_t scheme = origin.find("://");
  const std::string_view host =
      scheme != std::string::npos ? std::string_view(origin).substr(scheme + 3) : "";
  if (host.empty() || !is_authority(host) || host.find('*') != std::string_view::npos) {
    throw std::invalid_argument("cors: \"" + given + "\" is not an origin such as https://example.com");
  }
  return origin;
}

class Cors {
 public:
  explicit Cors(CorsOptions options)
      : options_(std::move(options)),
        exposed_(join_tokens(options_.exposed_headers)),
        is_open_(among("*", options_.origins)) {
    join_tokens(options_.methods);
    join_tokens(options_.headers);
    if (options_.origins.empty()) throw std::invalid_argument("cors: no origin is allowed");
    if (is_open_ && options_.credentials) {
      throw std::invalid_argument("cors: \"*\" with credentials would let every site act as the user");
    }
    for (std::string& origin : options_.origins) origin = checked_origin(origin);
  }

  Response operator()(Request& request, Next next) const {
    const std::optional<std::string_view> origin = request.header("Origin");
    const bool allowed = is_open_ || (origin && among(*origin, options_.origins));
    const std::optional<std::string_view> method = origin && request.method() == "OPTIONS"
                                                       ? request.header("Access-Control-Request-Method")
                                                       : std::nullopt;
    Response response = method ? preflight(request, allowed, *method) : next();
    // Also without an origin, or a cache would hand this response to a page that has one.
    if (!is_open_) add_vary(response, "Origin");
    if (!allowed) return response;
    response.set_header("Access-Control-Allow-Origin", is_open_ ? "*" : *origin);
    if (options_.credentials) response.set_header("Access-Control-Allow-Credentials", "true");
    if (!method && !exposed_.empty()) response.add_header("Access-Control-Expose-Headers", exposed_);
    return response;
  }

 private:
  Response preflight(const Request& request, bool origin_allowed, std::string_view method) const {
    if (!origin_allowed) return {403, "the origin is not allowed\n"};
    if (!allows(options_.methods, method))
      return {403, "the method " + std::string(method) + " is not allowed\n"};
    std::string headers;
    const bool refused =
        any_element(request.headers(), "Access-Control-Request-Headers", [&](std::string_view name) {
          if (name.empty()) return false;
          if (!allows(options_.headers, name)) headers.clear();
          headers.append(headers.empty() ? "" : ", ").append(name);
          return !allows(options_.headers, name);
        });
    if (refused) return {403, "the header " + headers + " is not allowed\n"};
    Response response(204);
    response.add_header("Access-Control-Allow-Methods", method);
    if (!headers.empty()) response.add_header("Access-Control-Allow-Headers", headers);
    response.add_header("Access-Control-Max-Age", std::to_string(options_.max_age.count()));
    response.add_header("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers");
    return response;
  }

  CorsOptions options_;
  std::string exposed_;
  bool is_open_;
};

}  // namespace

Filter cors(CorsOptions options) { return Cors(std::move(options)); }

}  // namespace weft::http
