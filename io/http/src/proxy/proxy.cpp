// A request's way through the proxy.
//
// The proxy is a handler that calls the HTTP client, so either side may speak any version of HTTP. A body
// that has arrived in full goes on as it is, with no task and no flow, and that covers most requests and
// responses. Any other body is handed over as a flow, which gives backpressure, and which fails if the body
// breaks off.
//
// No framing is copied. The server and the client each parse one side and frame the other anew, so the two
// sides cannot disagree on where a message ends.
#include <weft/http/proxy.hpp>

#include <memory>
#include <new>

#include <weft/event.hpp>
#include <weft/flow/sources.hpp>

#include "client/session.hpp"
#include "proxy/headers.hpp"
#include "proxy/paths.hpp"
#include "proxy/tunnel.hpp"
#include "proxy/upstreams.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

using Cause = ClientError::Cause;

/// The client learns nothing about the upstream. The log has the cause.
Error gateway_error(const ClientError& error) {
  return error.cause() == Cause::timeout ? Error(504, "Gateway Timeout") : Error(502, "Bad Gateway");
}

/// For a request that may have reached its upstream. The cause is `connect` if a kept connection was closed,
/// and the client could make no new one.
bool is_repeatable(const ClientRequest& request, const ClientError& error) noexcept {
  return (error.cause() == Cause::closed || error.cause() == Cause::connect) &&
         client::is_idempotent(request.method) && !request.body.producer();
}

/// The path and the query, as the client wrote them.
std::string origin_form(const Request& request, std::string_view base_path) {
  std::string target(base_path);
  std::string_view rest = request.target();
  if (!rest.starts_with('/')) {
    rest.remove_prefix(std::min(rest.find_first_of("/?", rest.find("//") + 2), rest.size()));
    if (!rest.starts_with('/')) target += '/';
  }
  target += rest;
  return target;
}

/// One try of a request. It passes the upstream's interim responses on to the client.
class ForwardedRequest final : public client::Forwarding {
 public:
  explicit ForwardedRequest(HandlerCall* call) noexcept : call_(call) {}
  ForwardedRequest(const ForwardedRequest&) = delete;
  ForwardedRequest& operator=(const ForwardedRequest&) = delete;

  /// After the final response, no "100 Continue" will come.
  ~ForwardedRequest() { release_body(); }

  /// The server sends "100 Continue" when a body is first read. So the flow that this returns reads `body`
  /// only once the upstream has sent that, or has turned out to ignore `Expect`.
  BodyFlow after_continue(BodyFlow body) {
    may_continue_ = std::make_shared<Event>();
    return flow::detail::erased<Bytes>(
        [may_continue = may_continue_, body = std::move(body)](flow::detail::Sink<Bytes> sink) {
          static_cast<void>(may_continue->wait_for(std::chrono::seconds(1)));
          return body.run(sink);
        });
  }

  void on_interim(int status, Headers hints) noexcept override {
    if (status == 100) return release_body();
    try {
      if (call_ != nullptr) call_->send_interim(status, Headers(ForwardedHead(hints).lines));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it was only a hint
    }
  }

 private:
  void release_body() noexcept {
    if (may_continue_) may_continue_->set();
  }

  HandlerCall* const call_;
  std::shared_ptr<Event> may_continue_;
};

/// A download whose client is slow holds some hundreds of kilobytes, and the server's budget counts the part
/// that waits to be sent. So while that budget is full, a large response to a GET gets 503, as it would from
/// any handler.
void check_room(const client::Answer& answer, const HandlerOwner& call) {
  const bool is_large = answer.head.length.value_or(answer.transfer->buffered()) > MemoryBudget::small;
  if (is_large && answer.transfer->method() == "GET" && call.server()->budget->is_full()) throw no_memory();
}

void set_body(ClientRequest& outgoing, const Request& request, const ForwardedHead& head,
              ForwardedRequest& forwarded) {
  std::optional<Bytes> whole = request.arrived_body();
  // Trailers cost a body its length in HTTP/1.1, and some upstreams insist on a length.
  if (whole ? !request.trailers().text().empty() : !head.length || head.announces_trailers)
    outgoing.trailers = [request] {
      return ForwardedHead(request.headers()).forward_trailers(request.trailers());
    };
  if (!whole) {
    const BodyFlow body = request.body_stream();
    outgoing.body = Payload(head.expects_continue ? forwarded.after_continue(body) : body, head.length);
  } else if (!whole->empty()) {
    outgoing.body = Payload(std::move(*whole), "");
  }
}

}  // namespace

class ReverseProxy {
 public:
  ReverseProxy(const std::vector<Url>& upstreams, ProxyOptions options)
      : options_(std::move(options)),
        upstreams_(std::make_shared<Upstreams>(upstreams, options_.retry_interval)),
        client_(
            std::make_shared<client::Session>(ClientOptions{.connect_timeout = options_.connect_timeout,
                                                            .stall_timeout = options_.stall_timeout,
                                                            .timeout = options_.response_timeout,
                                                            .max_idle_connections = 1024,
                                                            .trust = options_.trust,
                                                            .proxy = "",
                                                            .cleartext_http2 = options_.cleartext_http2})) {}

  Response operator()(Request& request) const;

 private:
  ClientRequest request_for(const Upstream& upstream, const Request& request, const ForwardedHead& head,
                            ForwardedRequest& forwarded) const;
  Response response_for(client::Answer answer, const ForwardedHead& asked, Upstream& upstream) const;
  BodyFlow relayed_body(const ClientStream& reply, Upstream& upstream) const;

  ProxyOptions options_;
  std::shared_ptr<Upstreams> upstreams_;
  std::shared_ptr<client::Session> client_;
};

Response ReverseProxy::operator()(Request& request) const {
  HandlerCall* const call = HandlerCall::current();
  check_path(request, call, options_.strict_paths);
  ForwardedHead head(request);
  // Any other protocol, such as "h2c", would carry later requests past the routes and filters.
  head.is_websocket_upgrade = head.is_websocket_upgrade && request.method() == "GET" &&
                              request.version() == Version::http11 && request.arrived_body() == Bytes();
  std::vector<std::size_t> tried;
  for (bool was_sent = false;;) {
    const Upstreams::Choice choice = upstreams_->choose(tried);
    ForwardedRequest forwarded(call);
    const ClientRequest outgoing = request_for(choice.upstream, request, head, forwarded);
    try {
      checkpoint();
      client::Answer answer = client_->ask(outgoing, true, &forwarded);
      if (call != nullptr) check_room(answer, *call);
      Response response = response_for(std::move(answer), head, choice.upstream);
      choice.upstream.note_response();
      return response;
    } catch (const ClientError& error) {
      choice.upstream.note_failure(error);
      tried.push_back(choice.upstream.index());
      // A request may be what killed its upstream, so it gets only one more.
      const bool may_repeat =
          error.unsent() || (is_repeatable(outgoing, error) && !std::exchange(was_sent, true));
      if (!may_repeat || tried.size() == upstreams_->size()) throw gateway_error(error);
    }
  }
}

ClientRequest ReverseProxy::request_for(const Upstream& upstream, const Request& request,
                                        const ForwardedHead& head, ForwardedRequest& forwarded) const {
  ClientRequest outgoing{.method = std::string(request.method()),
                         .url = upstream.url(),
                         .target = origin_form(request, upstream.base_path()),
                         .verbatim = true};
  if (head.is_websocket_upgrade) outgoing.headers = {{"Connection", "Upgrade"}, {"Upgrade", "websocket"}};
  if (request.method() != "HEAD") set_body(outgoing, request, head, forwarded);
  // An absolute target overrides the Host header, so the upstream gets the host that the filters saw.
  const std::string_view host = options_.keep_host ? request.host() : "";
  if (!options_.rewrite) {
    forwarded.host = host;
    forwarded.headers = Headers(head.lines);
    return outgoing;
  }
  if (!host.empty()) outgoing.headers.push_back({"Host", std::string(host)});
  for (const auto [name, value] : Headers(head.lines))
    outgoing.headers.push_back({std::string(name), std::string(value)});
  options_.rewrite(request, outgoing);
  return outgoing;
}

/// `asked` is the request's head. Throws `ClientError` for a response that cannot be passed on.
Response ReverseProxy::response_for(client::Answer answer, const ForwardedHead& asked,
                                    Upstream& upstream) const {
  client::Transfer& transfer = *answer.transfer;
  ForwardedHead head(Headers(answer.head.lines));
  const int status = answer.head.status;
  const bool switches = status == 101 && asked.is_websocket_upgrade && head.is_websocket_upgrade;
  if (!switches && (status < 200 || status > 599))
    throw ClientError(Cause::protocol, transfer.method(), transfer.url(),
                      "a wrong status " + std::to_string(status));
  Response response =
      switches ? tunnel_to(transfer.take_upgraded(), options_.stall_timeout) : Response(status);
  if (switches) head.lines.insert(0, response.headers_);
  response.headers_ = std::move(head.lines);
  if (transfer.method() == "HEAD") {
    response.set_stream(flow::empty<Bytes>(), head.length);
  } else if (transfer.is_complete() && transfer.trailer_lines().empty()) {
    response.set_body(transfer.read_all(SIZE_MAX));
  } else {
    // Only HTTP/2 can have both a length and trailers. The response keeps its length unless they are
    // expected.
    const bool may_have_trailers =
        !head.length || !transfer.trailer_lines().empty() ||
        (answer.head.version == 2 && (head.announces_trailers || asked.accepts_trailers));
    const ClientStream reply = client_->stream_of(std::move(answer));
    response.set_stream(relayed_body(reply, upstream), head.length);
    if (may_have_trailers)
      response.set_trailers(
          [reply] { return ForwardedHead(reply.headers()).forward_trailers(reply.trailers()); });
    response.flush_head();
  }
  return response;
}

BodyFlow ReverseProxy::relayed_body(const ClientStream& reply, Upstream& upstream) const {
  // The flow may outlive the proxy, so it keeps the upstream alive.
  return reply.body().recover<ClientError>(
      [all = upstreams_, &upstream](const ClientError& error) -> BodyFlow {
        upstream.note_failure(error);
        throw gateway_error(error);
      });
}

Handler proxy(const std::vector<Url>& upstreams, ProxyOptions options) {
  return ReverseProxy(upstreams, std::move(options));
}

}  // namespace weft::http
