#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <variant>

#include <weft/grpc/detail/codec.hpp>
#include <weft/grpc/metadata.hpp>
#include <weft/grpc/method.hpp>
#include <weft/grpc/status.hpp>
#include <weft/http/client.hpp>

namespace weft::grpc {

struct ClientOptions {
  /// Sent with every call, unless the call has the same name.
  Metadata metadata{};
  /// For each message from the server, before and after decompression. Past it: `resource_exhausted`.
  std::size_t max_message_size = default_max_message_size;
  /// For a unary call that has no other deadline. The server is not told of it.
  Delay unary_timeout = std::chrono::minutes(5);
  /// How to connect: whom to trust, the proxy, the Unix socket and the limits on connections. What is about
  /// single requests, such as `timeout` and `stall_timeout`, does not apply.
  http::ClientOptions http{};
};

/// What a server has sent beside its messages.
struct ResponseMetadata {
  Metadata headers;   ///< Set before the first message.
  Metadata trailers;  ///< Set with the status, also with a failure.
};

struct CallOptions {
  Metadata metadata{};
  /// For the whole call, which then fails with `deadline_exceeded`.
  std::optional<Delay> timeout{};
  /// Where to put what the server sends. It must last until the call has ended.
  ResponseMetadata* received = nullptr;
  /// Sends messages of 1 KiB or more in gzip. A server that does not know gzip answers `unimplemented`.
  bool compress = false;
};

namespace detail {

class Channel;

/// A request's encoded message, or its stream of them.
using Outgoing = std::variant<Bytes, Flow<Bytes>>;

template <class In>
Outgoing outgoing_of(const In& input) {
  if constexpr (is_stream<In>) {
    return Flow<Bytes>(input.map([](const typename In::Item& message) { return encode(message); }));
  } else {
    return encode(input);
  }
}

}  // namespace detail

/// Calls one server, over an `http::Client`, whose rules for copies, loops and threads apply.
class Client {
 public:
  /// "http://host:port" for clear text, or "https://host:port". Connects at the first call. Never waits.
  explicit Client(const http::Url& server, const ClientOptions& options = {});

  /// Waits for the response, and throws `Error` for any status but `ok`. If the response is a stream, this
  /// returns a flow at once, and each run of that flow makes the call.
  ///
  /// The server is told the earlier of `options.timeout` and the caller's own time limit. Cancelling the
  /// caller, or stopping the response's flow, cancels the call. A flow of requests runs only as fast as the
  /// server reads, and has ended when the call has. Its failure cancels the call, and is thrown here.
  template <class In, class Out>
  Out call(Method<In, Out> method, const std::type_identity_t<In>& request,
           const CallOptions& options = {}) const {
    if constexpr (detail::is_stream<Out>) {
      return detail::decode_each<typename Out::Item>(
          stream(method.path, [request] { return detail::outgoing_of(request); }, options));
    } else {
      Out response;
      exchange(method.path, detail::outgoing_of(request), response, options);
      return response;
    }
  }

 private:
  void exchange(std::string_view path, const detail::Outgoing& request,
                google::protobuf::MessageLite& response, const CallOptions& options) const;
  Flow<Bytes> stream(std::string_view path, std::function<detail::Outgoing()> request,
                     const CallOptions& options) const;

  std::shared_ptr<const detail::Channel> channel_;
};

}  // namespace weft::grpc
