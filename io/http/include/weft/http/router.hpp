#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/local.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/http/handler.hpp>

namespace weft::http {

struct RouteOptions {
  /// Cancels the handler when the client closes the connection, or only its sending half.
  bool cancel_on_disconnect = false;
  /// Calls the handler as soon as the head has arrived. It reads the body from `Request::body_stream`.
  bool stream_body = false;
  /// In place of the server's. Without it, a streamed body has no limit.
  std::optional<std::size_t> max_body_size{};
  /// The handler gets a body in gzip or deflate decoded, and no `Content-Encoding`, unless it streams it.
  bool decode_body = true;
  /// Of the route's filters and handler, of its streamed response, and of all that they start.
  Priority priority = Priority::normal;
};

struct Route {
  std::string method;  ///< Empty for any.
  std::string path;
  Handler handler;
  RouteOptions options{};
  std::vector<Filter> filters{};               ///< Of the groups that it came from, outermost first.
  std::vector<detail::ErrorMapper> mappers{};  ///< The same, innermost first.
};

class StaticFiles;

/// Which handler answers which request. In a path, a segment "{name}" matches any that is not empty, and a
/// last "{*name}" all the rest. Of the routes that have the method, the one that is more literal further left
/// wins. A GET route answers HEAD too. An unknown path gets 404, and a known one with another method 405. One
/// thread at a time; nothing here waits.
class Router {
 public:
  /// Throws `std::invalid_argument` if `method` is no token, if `path` is malformed, or if a route with this
  /// method matches the same paths.
  Router& route(std::string_view method, std::string_view path, Handler handler, RouteOptions options = {});

  /// For the methods that have no route of their own on `path`.
  Router& any(std::string_view path, Handler handler, RouteOptions options = {});

  Router& get(std::string_view path, Handler handler, RouteOptions options = {}) {
    return route("GET", path, std::move(handler), options);
  }
  Router& post(std::string_view path, Handler handler, RouteOptions options = {}) {
    return route("POST", path, std::move(handler), options);
  }
  Router& put(std::string_view path, Handler handler, RouteOptions options = {}) {
    return route("PUT", path, std::move(handler), options);
  }
  Router& patch(std::string_view path, Handler handler, RouteOptions options = {}) {
    return route("PATCH", path, std::move(handler), options);
  }
  Router& del(std::string_view path, Handler handler, RouteOptions options = {}) {
    return route("DELETE", path, std::move(handler), options);
  }

  /// Serves `files` under `prefix`.
  Router& files(std::string_view prefix, const StaticFiles& files);

  /// Puts `filter` before all of this router's routes, earlier and later, and after its earlier filters.
  /// Those of the server's own router also get the requests that have no route.
  Router& use(Filter filter);

  /// Answers an exception of type `E` from this router's handlers and filters with `mapper(const E&,
  /// Request&)`. The first mapper that fits wins, and what it throws goes on to those after it. An exception
  /// that none takes is reported, and offered again as an `Error` with 500. The server's own router offers
  /// its 404 and 405 too.
  template <class E, class F>
  Router& on_error(F mapper) {
    static_assert(std::is_invocable_v<const F&, const E&, Request&>,
                  "a mapper takes the exception and a weft::http::Request&, and is called as const");
    mappers_.emplace_back(std::type_identity<E>(), std::move(mapper));
    return *this;
  }

  /// Adds the routes of `group` as it is now, under `prefix` and behind its filters. Its "/" becomes the
  /// prefix itself. The prefix may be empty, and may have parameters. Throws as `route` does.
  Router& mount(std::string_view prefix, const Router& group);

  /// `mount` for the router that `fill` sets up.
  Router& group(std::string_view prefix, ext::FunctionRef<void(Router&)> fill);

  const std::vector<Route>& routes() const noexcept { return routes_; }

 private:
  friend class RouteTable;

  Router& add(Route route);

  /// `route` with this router's filters and mappers around its own.
  Route enclose(Route route) const;

  std::vector<Route> routes_;
  std::vector<std::string> shapes_;  ///< For each route, its method and the shape of its path.
  std::vector<Filter> filters_;
  std::vector<detail::ErrorMapper> mappers_;
};

}  // namespace weft::http
