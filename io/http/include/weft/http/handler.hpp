// The functions that a router is given. Each runs on all loops at once, so it is called as const. Each may
// wait.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

namespace weft::http {

namespace detail {

template <class... Args>
class ResponseFunction {
 public:
  Response operator()(Args... args) const { return call_(function_.get(), args...); }

 protected:
  template <class F>
  ResponseFunction(std::in_place_t /*tag*/, F function)
      : function_(std::make_shared<F>(std::move(function))), call_(&call<F>) {}

 private:
  template <class F>
  static Response call(const void* erased, Args... args) {
    const F& function = *static_cast<const F*>(erased);
    using Result = std::invoke_result_t<const F&, Args...>;
    if constexpr (std::is_void_v<Result>) {
      function(args...);
      return Response(204);
    } else {
      static_assert(
          std::is_convertible_v<Result, Response>,
          "a handler returns text, weft::Bytes, a flow of either, a weft::http::Response, nothing, or what "
          "weft::json::Document accepts, such as a struct with BOOST_DESCRIBE_STRUCT");
      return function(args...);
    }
  }

  std::shared_ptr<const void> function_;
  Response (*call_)(const void*, Args...);
};

/// Answers the exceptions of one type, and throws the others again.
class ErrorMapper : public ResponseFunction<const std::exception_ptr&, Request&> {
 public:
  template <class E, class F>
  ErrorMapper(std::type_identity<E> /*type*/, F function)
      : ResponseFunction(std::in_place,
                         [function = std::move(function)](const std::exception_ptr& error, Request& request) {
                           try {
                             std::rethrow_exception(error);
                           } catch (const E& caught) {
                             return function(caught, request);
                           }
                         }) {}
};

}  // namespace detail

class ReverseProxy;

/// Takes a `Request&`, and returns a `Response`, what converts to one, or nothing for
/// a 204.
class Handler : public detail::ResponseFunction<Request&> {
 public:
  template <class F>
    requires(!std::is_same_v<F, Handler>)
  Handler(F function)  // NOLINT(google-explicit-constructor)
      : ResponseFunction(std::in_place, std::move(function)), is_proxy_(std::is_same_v<F, ReverseProxy>) {
    static_assert(std::is_invocable_v<const F&, Request&>,
                  "a handler takes a weft::http::Request& and is called as const, on all loops at once: "
                  "keep what changes in an actor or a LoopLocal");
  }

  /// Whether `http::proxy` made it.
  bool is_proxy() const noexcept { return is_proxy_; }

 private:
  bool is_proxy_;
};

class Filter;
struct RouteEndpoint;

/// The rest of a request's way: the later filters and the handler. It lasts until its filter returns.
class Next {
 public:
  /// Runs the rest, and waits for it. Its exceptions have become responses, so this throws only `Cancelled`.
  Response operator()() const;

 private:
  friend struct RouteEndpoint;

  Next(const RouteEndpoint& endpoint, const Filter* filter, Request& request) noexcept
      : endpoint_(&endpoint), filter_(filter), request_(&request) {}

  const RouteEndpoint* endpoint_;
  const Filter* filter_;
  Request* request_;
};

/// Takes a `Request&` and a `Next`, and returns the response of `next()`, or one of its own.
class Filter : public detail::ResponseFunction<Request&, const Next&> {
 public:
  template <class F>
    requires(!std::is_same_v<F, Filter>)
  Filter(F function)  // NOLINT(google-explicit-constructor)
      : ResponseFunction(std::in_place, std::move(function)) {
    static_assert(
        std::is_invocable_r_v<Response, const F&, Request&, const Next&>,
        "a filter takes a weft::http::Request& and a weft::http::Next, returns a weft::http::Response "
        "and is called as const, on all loops at once");
  }
};

}  // namespace weft::http
