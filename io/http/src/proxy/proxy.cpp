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

/// Passes an upstream's interim responses on to the client.
class InterimRelay final : public client::InterimListener {
 public:
  explicit InterimRelay(HandlerCall* call) noexcept : call_(call) {}
  InterimRelay(const InterimRelay&) = delete;
  InterimRelay& operator=(const InterimRelay&) = delete;

  /// After the final response, no "100 Continue" will come.
  ~InterimRelay() { release_body(); }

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

  void on_interim(int status, Headers headers) noexcept override {
    if (status == 100) return release_body();
    try {
      Response passed;
      copy_headers(headers, Hop(headers), passed);
      if (call_ != nullptr) call_->send_interim(status, passed.headers());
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

void set_body(ClientRequest& outgoing, const Request& request, const Hop& hop, InterimRelay& interim) {
  std::optional<Bytes> whole = request.arrived_body();
  // Trailers cost a body its length in HTTP/1.1, and some upstreams insist on a length.
  if (whole ? !request.trailers().text().empty() : !hop.length || hop.announces_trailers)
    outgoing.trailers = [request] { return forwarded_trailers(request.headers(), request.trailers()); };
  if (!whole) {
    const BodyFlow body = request.body_stream();
    outgoing.body = Payload(hop.expects_continue ? interim.after_continue(body) : body, hop.length);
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
  ClientRequest request_for(const Upstream& upstream, const Request& request, const Hop& hop,
                            InterimRelay& interim) const;
  Response response_for(client::Answer answer, const Hop& asked, Upstream& upstream) const;
  BodyFlow relayed_body(const ClientStream& reply, Upstream& upstream) const;

  ProxyOptions options_;
  std::shared_ptr<Upstreams> upstreams_;
  std::shared_ptr<client::Session> client_;
};

Response ReverseProxy::operator()(Request& request) const {
  HandlerCall* const call = HandlerCall::current();
  check_path(request, call, options_.strict_paths);
  Hop hop(request.headers());
  // Any other protocol, such as "h2c", would carry later requests past the routes and filters.
  hop.is_websocket_upgrade = hop.is_websocket_upgrade && request.method() == "GET" &&
                             request.version() == Version::http11 && request.arrived_body() == Bytes();
  std::vector<std::size_t> tried;
  for (bool was_sent = false;;) {
    const Upstreams::Choice choice = upstreams_->choose(tried);
    InterimRelay interim(call);
    const ClientRequest outgoing = request_for(choice.upstream, request, hop, interim);
    try {
      checkpoint();
      Response response = response_for(client_->ask(outgoing, true, &interim), hop, choice.upstream);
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

ClientRequest ReverseProxy::request_for(const Upstream& upstream, const Request& request, const Hop& hop,
                                        InterimRelay& interim) const {
  ClientRequest outgoing{.method = std::string(request.method()),
                         .url = upstream.url(),
                         .headers = forwarded_headers(request, hop, options_.keep_host),
                         .target = origin_form(request, upstream.base_path()),
                         .verbatim = true};
  if (hop.is_websocket_upgrade)
    outgoing.headers.insert(outgoing.headers.end(), {{"Connection", "Upgrade"}, {"Upgrade", "websocket"}});
  if (request.method() != "HEAD") set_body(outgoing, request, hop, interim);
  if (options_.rewrite) options_.rewrite(request, outgoing);
  return outgoing;
}

/// `asked` is the request's hop. Throws `ClientError` for a response that cannot be passed on.
Response ReverseProxy::response_for(client::Answer answer, const Hop& asked, Upstream& upstream) const {
  client::Transfer& transfer = *answer.transfer;
  const Headers headers(answer.head.lines);
  const Hop hop(headers);
  const int status = answer.head.status;
  const bool switches = status == 101 && asked.is_websocket_upgrade && hop.is_websocket_upgrade;
  if (!switches && (status < 200 || status > 599))
    throw ClientError(Cause::protocol, transfer.method(), transfer.url(),
                      "a wrong status " + std::to_string(status));
  Response response =
      switches ? tunnel_to(transfer.take_upgraded(), options_.stall_timeout) : Response(status);
  copy_headers(headers, hop, response);
  if (transfer.method() == "HEAD") {
    response.set_stream(flow::empty<Bytes>(), hop.length);
  } else if (transfer.is_complete() && transfer.trailer_lines().empty()) {
    response.set_body(transfer.read_all(SIZE_MAX));
  } else {
    // Only HTTP/2 can have both a length and trailers. The response keeps its length unless they are
    // expected.
    const bool may_have_trailers =
        !hop.length || !transfer.trailer_lines().empty() ||
        (answer.head.version == 2 && (hop.announces_trailers || asked.accepts_trailers));
    const ClientStream reply = client_->stream_of(std::move(answer));
    response.set_stream(relayed_body(reply, upstream), hop.length);
    if (may_have_trailers)
      response.set_trailers([reply] { return forwarded_trailers(reply.headers(), reply.trailers()); });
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
