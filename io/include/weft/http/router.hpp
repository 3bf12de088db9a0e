#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

namespace weft::http {

struct RouteOptions {
  /// Cancels the handler when the client closes the connection, or only its sending half.
  bool cancel_on_disconnect = false;
  /// Calls the handler as soon as the head has arrived. It reads the body, which has no limit, from
  /// `Request::body_stream`.
  bool stream_body = false;
};

/// A function that answers requests. It takes a `Request&`, and returns text, `Bytes`, a `Response`, or
/// nothing for a 204. It runs on all loops at once, so it is called as const. It may wait.
class Handler {
 public:
  template <class F>
    requires(!std::is_same_v<F, Handler>)
  Handler(F function)  // NOLINT(google-explicit-constructor)
      : function_(std::make_shared<F>(std::move(function))), call_(&call<F>) {}

  Response operator()(Request& request) const { return call_(function_.get(), request); }

 private:
  template <class F>
  static Response call(const void* erased, Request& request) {
    static_assert(std::is_invocable_v<const F&, Request&>,
                  "a handler takes a weft::http::Request& and is called as const, on all loops at once: "
                  "keep what changes in an actor or a LoopLocal");
    using Result = std::invoke_result_t<const F&, Request&>;
    const F& function = *static_cast<const F*>(erased);
    if constexpr (std::is_void_v<Result>) {
      function(request);
      return Response(204);
    } else {
      static_assert(
          std::is_convertible_v<Result, Response>,
          "a handler returns text, weft::Bytes, a flow of either, a weft::http::Response or nothing");
      return function(request);
    }
  }

  std::shared_ptr<const void> function_;
  Response (*call_)(const void*, Request&);
};

struct Route {
  std::string method;  ///< Empty for any.
  std::string path;
  Handler handler;
  RouteOptions options{};
};

/// Which handler answers which request. A path matches if it equals `Request::path`. A GET route answers HEAD
/// too. An unknown path gets 404, and a known one with another method 405. One thread at a time; nothing here
/// waits.
class Router {
 public:
  /// Throws `std::invalid_argument` if `method` is no token, if `path` does not begin with "/", or if the
  /// pair has a route already.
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

  const std::vector<Route>& routes() const noexcept { return routes_; }

 private:
  Router& add(Route route);

  std::vector<Route> routes_;
};

}  // namespace weft::http
