#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/grpc/detail/codec.hpp>
#include <weft/grpc/metadata.hpp>
#include <weft/grpc/method.hpp>
#include <weft/grpc/status.hpp>
#include <weft/http/router.hpp>

namespace weft::grpc {

/// The call that a handler answers. It lasts until the handler and the flow that it returns have ended. One
/// thread at a time; nothing here waits.
class Call {
 public:
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// What the client has sent. Each use decodes it anew.
  Metadata metadata() const { return Metadata::from_headers(request_.headers()); }

  /// For the client's address or certificate.
  const http::Request& request() const noexcept { return request_; }

  /// Adds to the metadata that precedes the response. Throws as `Metadata::add` does, and `std::logic_error`
  /// once the handler has returned.
  void add_header(std::string_view name, std::string_view value);

  /// Adds to the metadata that goes with the status, also with a failure.
  void add_trailer(std::string_view name, std::string_view value) { trailers_.add(name, value); }

 protected:
  explicit Call(const http::Request& request) noexcept : request_(request) {}
  ~Call() = default;

  const http::Request& request_;
  Metadata headers_;
  Metadata trailers_;
  bool has_responded_ = false;
};

struct RouteOptions {
  /// For each message from the client, before and after decompression. Past it: `resource_exhausted`.
  std::size_t max_message_size = default_max_message_size;
  /// As in `http::RouteOptions`.
  Priority priority = Priority::normal;
  /// Sends messages of 1 KiB or more in gzip, if the client accepts that.
  bool compress = false;
};

namespace detail {

void receive(Call& call, google::protobuf::MessageLite& message);
Flow<Bytes> receive_stream(Call& call);

struct MethodRoute {
  std::string_view path;
  bool streams_in;
  RouteOptions options;
};

void add_route(http::Router& routes, const MethodRoute& route, std::function<Bytes(Call&)> handler);
void add_stream_route(http::Router& routes, const MethodRoute& route,
                      std::function<Flow<Bytes>(Call&)> handler);

template <class In>
In input_of(Call& call) {
  if constexpr (is_stream<In>) {
    return decode_each<typename In::Item>(receive_stream(call));
  } else {
    In message;
    receive(call, message);
    return message;
  }
}

template <class Out, class F, class In>
Out invoke(const F& handler, In& input, Call& call) {
  if constexpr (std::is_invocable_v<const F&, In&&, Call&>) {
    return handler(std::move(input), call);
  } else {
    static_assert(
        std::is_invocable_r_v<Out, const F&, In&&>,
        "a gRPC handler takes the method's request, by value or as const&, and perhaps a "
        "weft::grpc::Call&. It returns the method's response, and is called as const. A stream is a "
        "weft::Flow");
    return handler(std::move(input));
  }
}

}  // namespace detail

/// Adds a route for `method`. Its handler is `Out(const In&)` or `Out(const In&, Call&)`, and runs as an HTTP
/// handler does: on all loops at once, as const, and behind the router's filters. The request lasts until the
/// flow that the handler returns has ended. A flow of requests can be run once.
///
/// The handler and its flow are cancelled when the client leaves or the call's deadline passes. An exception
/// other than `Error`, `http::Error` and `TimedOut` is reported, and the client gets `unknown`.
template <class In, class Out, class F>
void route(http::Router& routes, Method<In, Out> method, F handler, const RouteOptions& options = {}) {
  const detail::MethodRoute where{method.path, detail::is_stream<In>, options};
  const auto shared = std::make_shared<const F>(std::move(handler));
  if constexpr (detail::is_stream<Out>) {
    detail::add_stream_route(routes, where, [shared](Call& call) -> Flow<Bytes> {
      const auto input = std::make_shared<In>(detail::input_of<In>(call));
      return detail::invoke<Out>(*shared, *input, call).map([input](const typename Out::Item& message) {
        return detail::encode(message);
      });
    });
  } else {
    detail::add_route(routes, where, [shared](Call& call) {
      In input = detail::input_of<In>(call);
      return detail::encode(detail::invoke<Out>(*shared, input, call));
    });
  }
}

}  // namespace weft::grpc
