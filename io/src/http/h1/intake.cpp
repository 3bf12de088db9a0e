// How a connection turns bytes into requests, and responses into bytes.
#include <algorithm>
#include <array>

#include "http/h1/exchange.hpp"
#include "http/h2/session.hpp"
#include "http/message/limits.hpp"

namespace weft::http::h1 {

Connection::Upload::Upload(Message&& its_request, const Endpoint& its_endpoint, Site& site)
    : request(std::move(its_request)), endpoint(its_endpoint), ticket(site) {
  if (request.chunked) {
    chunks = std::make_unique<ChunkReader>(site.options.max_body_size, site.options.max_header_size);
  }
}

/// False if it must wait for the client.
bool Connection::serve_one() {
  const bool expired = expired_;
  expired_ = false;
  if (expired && phase_ == Phase::lingering) close();
  if (closing() || aborted_ || phase_ != Phase::serving || input_error() != 0) return false;
  if (output().size() >= high_water) return false;
  Message request(peer());
  try {
    if (awaits_tls_ && !input().empty()) [[unlikely]]
      begin_tls();
    if (upload_ ? continue_upload() : begin_request(request)) return true;
    if (phase_ == Phase::leaving) return false;
    if (is_between_requests()) {
      if (expired) close();
    } else if (input_ended()) {
      throw cut_short();
    } else if (expired && awaited_ != Awaited::request) {
      throw upload_ ? body_stalled() : Error(408, "the headers took too long");
    }
  } catch (const Error& error) {
    // Where the next request begins is unknown, so this one is the last.
    Message& refused = upload_ ? upload_->request : request;
    refused.keep_alive = false;
    respond(refused, error.response());
    client_done_ = false;
    upload_.reset();
  }
  return false;
}

void Connection::begin_tls() {
  static constexpr auto protocols = std::to_array<std::string_view>({"h2", "http/1.1", "http/1.0"});
  constexpr char handshake_record = 22;
  awaits_tls_ = false;
  const std::optional<tls::Credentials>& credentials = options().tls;
  if (!credentials || !input().view().starts_with(handshake_record)) {
    throw Error(400, "this port speaks TLS: use https");
  }
  accept_tls(*credentials, std::span(protocols).subspan(options().http2 ? 0 : 1));
}

/// True if the input is, or may become, the preface of HTTP/2.
bool Connection::sees_preface() {
  constexpr std::string_view preface = NGHTTP2_CLIENT_MAGIC;
  const std::string_view start = input().view().substr(0, preface.size());
  if (start.empty()) return true;
  may_be_http2_ = preface.starts_with(start) && (secure() ? tls_protocol() == "h2" : options().http2);
  if (may_be_http2_ && start == preface) hand_over(std::make_unique<h2::Session>(static_cast<Wire&>(*this)));
  return may_be_http2_;
}

bool Connection::begin_request(Message& request) {
  if (may_be_http2_ && sees_preface()) [[unlikely]]
    return false;
  if (!head_reader_.read(input(), options().max_header_size, request)) return false;
  awaited_ = Awaited::nothing;
  request.set_secure(secure());
  Site& site = shard().site();
  const Endpoint& endpoint = site.admit(request, request.length);
  if (!request.chunked && request.length <= input().size()) [[likely]] {
    if (request.length > 0) request.set_body(input().take_large(request.length));
    answer(request, endpoint, {});
  } else if (site.refuses_unread(endpoint, request.expects_continue)) {
    request.keep_alive = false;
    answer(request, endpoint, {});
    client_done_ = false;
  } else if (endpoint.route.options.stream_body) {
    Exchange exchange(*this, request, endpoint, {});
    exchange.stream_body();
    receive_up_to(input_needed());
    exchange.run();
  } else {
    invite_body(request);
    upload_ = std::make_unique<Upload>(std::move(request), endpoint, site);
  }
  return true;
}

bool Connection::continue_upload() {
  Message& request = upload_->request;
  // With room for the start of the next request, which would otherwise make the whole body move.
  expect_rest(input(), request.length, std::min(request.length, high_water));
  if (request.chunked ? !upload_->chunks->read(input()) : input().size() < request.length) return false;
  request.set_body(request.chunked ? upload_->chunks->take_body() : input().take_large(request.length));
  awaited_ = Awaited::nothing;
  const std::unique_ptr<Upload> upload = std::move(upload_);
  answer(request, upload->endpoint, std::move(upload->ticket));
  return true;
}

void Connection::answer(Message& request, const Endpoint& endpoint, Ticket ticket) {
  // While the handler waits, the client's leaving must be seen, and little else be taken.
  receive_up_to(high_water);
  Exchange(*this, request, endpoint, std::move(ticket)).run();
}

void Connection::invite_body(Message& request) {
  if (!std::exchange(request.expects_continue, false) || !input().empty()) return;
  output().copy("HTTP/1.1 100 Continue\r\n\r\n");
  send_output();
}

void Connection::respond(Message& request, const Response& response) {
  client_done_ = !request.keep_alive;
  if (shard().draining() || request.mixes_line_ends) request.keep_alive = false;
  if (output().empty() && !input().empty()) output().reserve(io::Outbox::usual_block);  // More will follow.
  if (!write_response(output(), request, response)) phase_ = Phase::finishing;
  send_output();
  if (response.status() == 101) [[unlikely]] {
    phase_ = Phase::finishing;
    if (Upgrade* upgrade = Upgrade::of(response)) hand_over(upgrade->take_over(*this));
  }
}

std::size_t Connection::input_needed() const noexcept {
  return std::max({high_water, just_over(options().max_header_size), upload_ ? upload_->request.length : 0});
}

}  // namespace weft::http::h1
