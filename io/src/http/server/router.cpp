#include <weft/http/router.hpp>

#include "http/message/syntax.hpp"

namespace weft::http {

Router& Router::route(std::string_view method, std::string_view path, Handler handler, RouteOptions options) {
  if (!is_token(method)) throw std::invalid_argument('"' + std::string(method) + "\" is not a method");
  return add({std::string(method), std::string(path), std::move(handler), options});
}

Router& Router::any(std::string_view path, Handler handler, RouteOptions options) {
  return add({"", std::string(path), std::move(handler), options});
}

Router& Router::add(Route route) {
  if (!route.path.starts_with('/')) {
    throw std::invalid_argument("the path \"" + route.path + "\" does not begin with /");
  }
  for (const Route& other : routes_) {
    if (other.path == route.path && other.method == route.method) {
      throw std::invalid_argument((route.method.empty() ? "any method on" : route.method) + ' ' + route.path +
                                  " has a route already");
    }
  }
  routes_.push_back(std::move(route));
  return *this;
}

}  // namespace weft::http
