// A method is a POST route. Its response is a flow of messages, and its status goes in the trailers. A call
// that fails with nothing else to send has its status in the head, which gRPC calls "trailers only".
#include <weft/grpc/server.hpp>

#include <optional>
#include <string>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>
#include <weft/http/ext/grpc.hpp>

#include "compression.hpp"
#include "message_reader.hpp"
#include "metrics.hpp"
#include "timeout.hpp"

namespace weft::grpc {
namespace {

using detail::MethodRoute;

/// A head with the status, which is `ok` if `failure` is null.
http::Response head_with_status(const Error* failure, const Metadata& trailers) {
  http::Response head;
  const Code code = failure != nullptr ? failure->code() : Code::ok;
  head.add_header("grpc-status", std::to_string(static_cast<int>(code)));
  if (failure != nullptr) head.add_header("grpc-message", http::to_grpc_message(failure->message()));
  if (code == Code::unimplemented) head.add_header("grpc-accept-encoding", known_encodings);
  for (const auto& [name, value] : trailers.to_headers()) head.add_header(name, value);
  return head;
}

http::Response trailers_only(const Error& failure, const Metadata& trailers) {
  return head_with_status(&failure, trailers).add_header("content-type", http::grpc_type);
}

Bytes plain_success() { return io::Buffer::borrow("grpc-status: 0\r\n"); }

class ServerCall final : public Call {
 public:
  ServerCall(const http::Request& request, const MethodRoute& route) : Call(request), route_(route) {
    if (!http::is_grpc(request.headers())) throw http::Error(415, "the Content-Type is not application/grpc");
  }

  void receive(google::protobuf::MessageLite& message) {
    const Bytes body = request_.body();
    const Bytes bytes = reader_of(request_, route_.options.max_message_size).only_message(body);
    if (bytes.size() > body.size()) account_.emplace(request_).hold(bytes.size(), bytes.size());
    detail::decode(bytes, message);
  }

  /// The flow may outlive the call, and then throws as the body's does.
  Flow<Bytes> receive_stream() const {
    return flow::detail::erased<Bytes>(
        [request = request_, limit = route_.options.max_message_size,
         account = std::make_shared<http::MessageAccount>(request_)](flow::detail::Sink<Bytes> sink) {
          MessageReader reader = reader_of(request, limit);
          if (!reader.run(request.body_stream(), sink, account.get())) return false;
          reader.finish();
          return true;
        });
  }

  /// Runs the handler. False if the call has failed.
  bool begin(ext::FunctionRef<void()> handler) {
    attempt([&] {
      if (const std::optional<std::string_view> timeout = request_.header("grpc-timeout"))
        deadline_ = parse_timeout(*timeout).after(start_);
      run_until_deadline(handler);
    });
    has_responded_ = true;
    return !failure_;
  }

  /// Runs the response's flow.
  void stream(ext::FunctionRef<void()> messages) {
    attempt([&] { run_until_deadline(messages); });
    count();
  }

  /// As it is sent. Counts as a wait.
  Bytes packed(Bytes message) const { return compresses_ ? compressed(message) : std::move(message); }

  /// Ends the call with its one message, or with its failure if `message` is empty.
  http::Response respond(Bytes message) const {
    count();
    if (failure_ && headers_.empty()) return trailers_only(*failure_, trailers_);
    std::function<Bytes()> trailers = plain_success;
    if (failure_ || !trailers_.empty()) trailers = [lines = trailer_lines()] { return lines; };
    const auto send = [message = std::move(message)](flow::detail::Sink<Bytes> sink) {
      return sink(Bytes(message));
    };
    http::Response response =
        http::grpc_response(flow::detail::erased<Bytes>(send), std::move(trailers), false);
    add_headers(response);
    return response;
  }

  /// False if the handler has added none.
  bool add_headers(http::Response& response) const {
    if (compresses_) response.add_header("grpc-encoding", "gzip");
    if (headers_.empty()) return false;
    for (const auto& [name, value] : headers_.to_headers()) response.add_header(name, value);
    return true;
  }

  Bytes trailer_lines() const {
    return Bytes(head_with_status(failure_ ? &*failure_ : nullptr, trailers_).headers().text());
  }

 private:
  static MessageReader reader_of(const http::Request& request, std::size_t limit) noexcept {
    return {request.headers(), limit, Code::unimplemented};
  }

  void run_until_deadline(ext::FunctionRef<void()> step) const {
    if (deadline_ == never) return step();
    if (deadline_ <= start_) throw deadline_exceeded();
    with_deadline(deadline_, step);
  }

  /// The one place where an exception becomes a status. It passes on only `Cancelled`.
  void attempt(ext::FunctionRef<void()> step) {
    try {
      step();
    } catch (const Cancelled&) {
      count_call(Side::server, route_.path, Code::cancelled, start_);
      throw;
    } catch (const Error& error) {
      failure_ = error;
    } catch (const TimedOut&) {
      failure_ = now() >= deadline_ ? deadline_exceeded() : Error(Code::deadline_exceeded, "timed out");
    } catch (const http::Error& error) {
      failure_.emplace(static_cast<Code>(http::grpc_code_of(error.status())), error.what());
    } catch (...) {
      report_error("gRPC call " + std::string(route_.path), std::current_exception());
      failure_.emplace(Code::unknown, "the handler has failed");
    }
  }

  void count() const {
    count_call(Side::server, route_.path, failure_ ? failure_->code() : Code::ok, start_);
  }

  const MethodRoute& route_;
  const bool compresses_ = route_.options.compress && accepts_gzip(request_.headers());
  const TimePoint start_ = now();
  TimePoint deadline_ = never;
  std::optional<Error> failure_;
  std::optional<http::MessageAccount> account_;  ///< For a single message that has been decompressed.
};

void add(http::Router& routes, const MethodRoute& route, http::Handler handler) {
  http::RouteOptions options{.cancel_on_disconnect = true,
                             .stream_body = route.streams_in,
                             .decode_body = false,
                             .priority = route.options.priority};
  if (!route.streams_in) options.max_body_size = body_limit(route.options.max_message_size);
  http::Router own;
  own.post(route.path, std::move(handler), options);
  own.on_error<Error>([](const Error& of_filter, http::Request&) { return trailers_only(of_filter, {}); });
  routes.mount("", own);
}

}  // namespace

void Call::add_header(std::string_view name, std::string_view value) {
  if (has_responded_) throw std::logic_error("a call's headers cannot change once its handler has returned");
  headers_.add(name, value);
}

void detail::receive(Call& call, google::protobuf::MessageLite& message) {
  static_cast<ServerCall&>(call).receive(message);
}

Flow<Bytes> detail::receive_stream(Call& call) { return static_cast<ServerCall&>(call).receive_stream(); }

void detail::add_route(http::Router& routes, const MethodRoute& route, std::function<Bytes(Call&)> handler) {
  add(routes, route, [route, handler = std::move(handler)](http::Request& request) {
    ServerCall call(request, route);
    Bytes message;
    call.begin([&] { message = call.packed(handler(call)); });
    return call.respond(std::move(message));
  });
}

void detail::add_stream_route(http::Router& routes, const MethodRoute& route,
                              std::function<Flow<Bytes>(Call&)> handler) {
  add(routes, route, [route, handler = std::move(handler)](http::Request& request) {
    const auto call = std::make_shared<ServerCall>(request, route);
    std::optional<Flow<Bytes>> messages;
    if (!call->begin([&] { messages.emplace(handler(*call)); })) return call->respond({});
    const auto send = [call, messages = *messages](flow::detail::Sink<Bytes> sink) {
      bool ended = true;
      call->stream([&] {
        ended = messages.run([&](Bytes&& message) { return sink(call->packed(std::move(message))); });
      });
      return ended;
    };
    http::Response response = http::grpc_response(
        flow::detail::erased<Bytes>(send), [call] { return call->trailer_lines(); }, true);
    if (call->add_headers(response)) response.flush_head();
    return response;
  });
}

}  // namespace weft::grpc
