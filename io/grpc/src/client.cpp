#include <weft/grpc/client.hpp>

#include <charconv>
#include <exception>
#include <string>

#include <weft/cancel.hpp>
#include <weft/flow/sources.hpp>
#include <weft/future.hpp>
#include <weft/http/ext/grpc.hpp>

#include "compression.hpp"
#include "message_reader.hpp"
#include "metrics.hpp"
#include "timeout.hpp"

namespace weft::grpc {
namespace {

using detail::Outgoing;
using flow::detail::Sink;

/// A call has its own deadline, and a stream may be silent for any time. TCP's probes find a dead server.
http::ClientOptions http_options(const ClientOptions& options) {
  http::ClientOptions http = options.http;
  http.timeout = http.stall_timeout = std::chrono::hours::max();
  http.max_redirects = 0;
  http.max_body_size = body_limit(options.max_message_size);
  http.decompress = false;
  http.http2 = http.cleartext_http2 = true;
  http.headers.push_back({"content-type", std::string(http::grpc_type)});
  http.headers.push_back({"te", "trailers"});
  http.headers.push_back({"grpc-accept-encoding", std::string(known_encodings)});
  for (http::Field& field : options.metadata.to_headers()) http.headers.push_back(std::move(field));
  return http;
}

Code code_of(const http::ClientError& error) noexcept {
  // HTTP/2's error codes, as gRPC maps them.
  constexpr std::uint32_t refused_stream = 7, cancel = 8, enhance_your_calm = 11, inadequate_security = 12;
  if (error.reset_code()) {
    switch (*error.reset_code()) {
      case refused_stream: return Code::unavailable;
      case cancel: return Code::cancelled;
      case enhance_your_calm: return Code::resource_exhausted;
      case inadequate_security: return Code::permission_denied;
      default: return Code::internal;
    }
  }
  return error.cause() == http::ClientError::Cause::too_large ? Code::resource_exhausted : Code::unavailable;
}

/// One call, as its caller sees it.
class ClientCall {
 public:
  /// `outer` is the caller's own time limit.
  ClientCall(std::string_view path, const CallOptions& options, TimePoint outer) noexcept
      : path_(path),
        options_(options),
        own_deadline_(options.timeout ? options.timeout->after(start_) : never),
        deadline_(std::min(own_deadline_, outer)) {
    if (options.received != nullptr) *options.received = {};
  }

  /// For a call that has no deadline.
  void limit_by_default(Delay limit) noexcept {
    if (deadline_ == never && !options_.timeout) own_deadline_ = limit.after(start_);
  }

  http::ClientRequest request(const http::Url& server, std::string_view prefix, http::Payload body) const {
    http::ClientRequest request{.method = "POST",
                                .url = server,
                                .headers = options_.metadata.to_headers(),
                                .body = std::move(body),
                                .target = std::string(prefix).append(path_),
                                .ends_with_response = true};
    if (deadline_ != never) request.headers.push_back({"grpc-timeout", format_timeout(deadline_ - start_)});
    if (options_.compress) request.headers.push_back({"grpc-encoding", "gzip"});
    return request;
  }

  /// The request's body. It refers to `request` and to this call.
  http::Payload payload_of(const Outgoing& request) {
    if (const Bytes* const message = std::get_if<Bytes>(&request)) return {packed(*message), ""};
    return Flow<Bytes>(flow::detail::erased<Bytes>(
        [this, &request](Sink<Bytes> writer) { return write(std::get<Flow<Bytes>>(request), writer); }));
  }

  /// Runs the request's flow.
  bool write(const Flow<Bytes>& messages, Sink<Bytes> writer) {
    try {
      return messages.run([&](Bytes&& message) { return writer(packed(std::move(message))); });
    } catch (const std::exception&) {
      request_failure_ = std::current_exception();
      throw;
    }
  }

  /// Runs `steps` within the call's own deadline, turns their failures into `Error`, and counts the call.
  /// They return false if the caller has stopped the call.
  bool run(ext::FunctionRef<bool()> steps) const {
    try {
      const bool ended = run_until_deadline(steps);
      count_call(Side::client, path_, ended ? Code::ok : Code::cancelled, start_);
      return ended;
    } catch (const Error& error) {
      count_call(Side::client, path_, is_callers_failure() ? Code::cancelled : error.code(), start_);
      throw;
    } catch (...) {
      count_call(Side::client, path_, now() >= deadline_ ? Code::deadline_exceeded : Code::cancelled, start_);
      throw;
    }
  }

  bool pass(Bytes&& message, Sink<Bytes> reader) {
    in_reader_ = true;
    const bool wanted = reader(std::move(message));
    in_reader_ = false;
    return wanted;
  }

  void check_head(const http::ClientHead& head) const {
    if (head.header("grpc-status")) return;  // The head is the trailers.
    if (head.status() != 200) {
      throw Error(static_cast<Code>(http::grpc_code_of(head.status())),
                  "the server has answered with HTTP status " + std::to_string(head.status()));
    }
    if (!http::is_grpc(head.headers())) throw Error(Code::unknown, "the server's response is not gRPC");
    if (options_.received != nullptr) options_.received->headers = Metadata::from_headers(head.headers());
  }

  void check_status(const http::ClientHead& head, http::Headers trailers) const {
    if (trailers.text().empty()) trailers = head.headers();
    const std::optional<std::string_view> status = trailers.find("grpc-status");
    if (!status) throw Error(Code::internal, "the response has ended with no grpc-status");
    if (options_.received != nullptr) options_.received->trailers = Metadata::from_headers(trailers);
    if (status == "0") return;
    unsigned number = 0;
    const bool is_known = std::from_chars(status->begin(), status->end(), number).ptr == status->end() &&
                          number > 0 && number <= static_cast<unsigned>(Code::unauthenticated);
    throw Error(is_known ? static_cast<Code>(number) : Code::unknown,
                http::from_grpc_message(trailers.find("grpc-message").value_or("")));
  }

 private:
  Bytes packed(Bytes message) const { return options_.compress ? compressed(message) : std::move(message); }

  /// Whether the exception in hand comes from the request's flow or the response's reader, and not from the
  /// call.
  bool is_callers_failure() const noexcept {
    return in_reader_ || std::current_exception() == request_failure_;
  }

  bool run_until_deadline(ext::FunctionRef<bool()> steps) const {
    if (own_deadline_ <= start_) throw deadline_exceeded();
    std::optional<CancelScope> scope;
    if (own_deadline_ != never) scope.emplace(CancelScope::Kind::plain, own_deadline_);
    try {
      return steps();
    } catch (const Cancelled&) {
      if (!scope || !scope->absorbs()) throw;
      throw deadline_exceeded();
    } catch (const http::ClientError& error) {
      if (is_callers_failure()) throw;
      // Some servers reset a stream at its deadline.
      throw now() >= deadline_ ? deadline_exceeded() : Error(code_of(error), error.what());
    }
  }

  const std::string_view path_;
  const CallOptions& options_;
  const TimePoint start_ = now();
  TimePoint own_deadline_;
  const TimePoint deadline_;  ///< What the server is told.
  bool in_reader_ = false;
  std::exception_ptr request_failure_;
};

}  // namespace

/// What the copies of a client share.
class detail::Channel {
 public:
  Channel(const http::Url& server, const ClientOptions& options)
      : server_(server),
        prefix_(server.path().substr(0, server.path().find_last_not_of('/') + 1)),
        max_message_size_(options.max_message_size),
        unary_timeout_(options.unary_timeout),
        http_(http_options(options)) {}

  void exchange(ClientCall& call, const Outgoing& request, google::protobuf::MessageLite& message) const {
    if (std::holds_alternative<Bytes>(request)) call.limit_by_default(unary_timeout_);
    call.run([&] {
      const http::ClientResponse response =
          http_.send(call.request(server_, prefix_, call.payload_of(request)));
      call.check_head(response);
      call.check_status(response, response.trailers());
      decode(reader_of(response).only_message(response.body()), message);
      return true;
    });
  }

  bool stream(ClientCall& call, const Outgoing& request, Sink<Bytes> sink) const {
    return call.run([&] {
      const Flow<Bytes>* const messages = std::get_if<Flow<Bytes>>(&request);
      if (messages == nullptr)
        return read(call, http_.open(call.request(server_, prefix_, call.payload_of(request))), sink);
      // The HTTP client runs a copy of the flow in a task, which it cancels and does not wait for. The
      // promise is dropped with the last copy.
      auto running = std::make_shared<Promise<>>();
      const auto join = defer([ended = running->future()] { ended.wait(); }, std::chrono::hours::max());
      const Flow<Bytes> watched =
          flow::detail::erased<Bytes>([running = std::move(running), messages, &call](Sink<Bytes> writer) {
            return call.write(*messages, writer);
          });
      return read(call, http_.open_duplex(call.request(server_, prefix_, watched)), sink);
    });
  }

 private:
  MessageReader reader_of(const http::ClientHead& head) const noexcept {
    return {head.headers(), max_message_size_, Code::internal};
  }

  bool read(ClientCall& call, const http::ClientStream& response, Sink<Bytes> sink) const {
    call.check_head(response);
    MessageReader reader = reader_of(response);
    if (!reader.run(response.body(), [&](Bytes&& message) { return call.pass(std::move(message), sink); }))
      return false;
    call.check_status(response, response.trailers());
    reader.finish();
    return true;
  }

  const http::Url server_;
  const std::string prefix_;  ///< The URL's path, without a last slash.
  const std::size_t max_message_size_;
  const Delay unary_timeout_;
  const http::Client http_;
};

Client::Client(const http::Url& server, const ClientOptions& options)
    : channel_(std::make_shared<const detail::Channel>(server, options)) {}

void Client::exchange(std::string_view path, const Outgoing& request, google::protobuf::MessageLite& response,
                      const CallOptions& options) const {
  // Another task may drop or replace this handle meanwhile.
  const std::shared_ptr<const detail::Channel> channel = channel_;
  ClientCall call(path, options, this_task::deadline());
  channel->exchange(call, request, response);
}

Flow<Bytes> Client::stream(std::string_view path, std::function<Outgoing()> request,
                           const CallOptions& options) const {
  return flow::detail::erased<Bytes>(
      [channel = channel_, path, request = std::move(request), options](Sink<Bytes> sink) {
        ClientCall call(path, options, this_task::deadline());
        if (!options.timeout) return channel->stream(call, request(), sink);
        // On a stack of its own, so that the call's deadline does not cancel what its reader does.
        return flow::create<Bytes>([&](auto& emit) {
                 channel->stream(call, request(), [&](Bytes&& message) {
                   emit(std::move(message));
                   return true;
                 });
               })
            .run(sink);
      });
}

}  // namespace weft::grpc
