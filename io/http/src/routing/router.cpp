#include <weft/http/router.hpp>

#include "message/syntax.hpp"
#include "routing/pattern.hpp"

namespace weft::http {

Router& Router::route(std::string_view method, std::string_view path, Handler handler, RouteOptions options) {
  if (!is_token(method)) throw std::invalid_argument('"' + std::string(method) + "\" is not a method");
  return add({std::string(method), std::string(path), std::move(handler), options});
}

Router& Router::any(std::string_view path, Handler handler, RouteOptions options) {
  return add({"", std::string(path), std::move(handler), options});
}

Router& Router::use(Filter filter) {
  filters_.push_back(std::move(filter));
  return *this;
}

Router& Router::mount(std::string_view prefix, const Router& group) {
  if (!prefix.empty()) shape_of(prefix);
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  Router grown = *this;  // A conflict leaves this one as it was.
  for (const Route& inner : group.routes_) {
    Route route = group.enclose(inner);
    route.path = std::string(prefix) + (route.path == "/" && !prefix.empty() ? "" : route.path);
    grown.add(std::move(route));
  }
  return *this = std::move(grown);
}

Router& Router::group(std::string_view prefix, ext::FunctionRef<void(Router&)> fill) {
  Router group;
  fill(group);
  return mount(prefix, group);
}

Route Router::enclose(Route route) const {
  route.filters.insert(route.filters.begin(), filters_.begin(), filters_.end());
  route.mappers.insert(route.mappers.end(), mappers_.begin(), mappers_.end());
  return route;
}

Router& Router::add(Route route) {
  std::string shape = route.method + ' ' + shape_of(route.path);
  if (const auto taken = std::ranges::find(shapes_, shape); taken != shapes_.end()) {
    const std::string& other = routes_[taken - shapes_.begin()].path;
    throw std::invalid_argument((route.method.empty() ? "any method on" : route.method) + ' ' + route.path +
                                " has a route already" + (other == route.path ? "" : ", as " + other));
  }
  if (route.handler.is_proxy()) route.options.stream_body = route.options.cancel_on_disconnect = true;
  shapes_.push_back(std::move(shape));
  routes_.push_back(std::move(route));
  return *this;
}

}  // namespace weft::http
