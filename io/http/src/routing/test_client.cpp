#include <weft/http/test_client.hpp>

#include <weft/task.hpp>

#include "h1/parser.hpp"
#include "message/status.hpp"
#include "message/syntax.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

std::string lines_of(const TestHeaders& fields) {
  std::string lines;
  for (const auto& [name, value] : fields) {
    if (!is_token(name) || !is_field_value(value))
      throw std::invalid_argument("header \"" + name + "\" is malformed");
    lines.append(name).append(": ").append(value).append("\r\n");
  }
  return lines;
}

std::string head_of(const TestRequest& request) {
  std::string lines = lines_of(request.headers);
  if (!Headers(lines).find("Host")) lines += "Host: localhost\r\n";
  if (!request.body.empty() && !Headers(lines).find("Content-Length")) {
    lines += "Content-Length: " + std::to_string(request.body.size()) + "\r\n";
  }
  return request.method + ' ' + request.target + " HTTP/1.1\r\n" + lines + "\r\n";
}

/// Keeps what a client would receive.
class ResponseRecorder final : public ResponseSink {
 public:
  ResponseRecorder(const TestRequest& request, TestHeaders& trailers) noexcept
      : request_(request), trailers_(trailers) {}

  void run(ServerState& server, const RouteEndpoint& endpoint, IncomingRequest& request) {
    HandlerCall* running = nullptr;
    Task<> task = spawn([&] {
      if (this_task::cancelled()) return;
      HandlerCall call(server, endpoint, request);
      running = call_ = &call;
      call.run(*this);
      running = nullptr;
    });
    try {
      task.get();
    } catch (const Cancelled&) {
      if (running != nullptr) running->cancel();  // It has a run context of its own.
      throw;
    }
  }

  void send_whole(const Response& response) override {
    send_head(response);
    if (sends_body(request_.method, response)) body_ = response.body();
  }

  Response take() {
    if (is_broken_) throw std::runtime_error("the response was broken off");
    response_.set_body(Bytes(std::move(body_)));
    return std::move(response_);
  }

 private:
  void send_head(const Response& response) override {
    response_ = response;
    if (has_body(response.status()) && !response.implied_type().empty()) {
      response_.add_header("Content-Type", response.implied_type());
    }
  }

  void send_piece(const Bytes& piece) override {
    if (pieces_ < request_.max_pieces) body_ += piece;
    if (++pieces_ >= request_.max_pieces) call_->on_client_gone();
  }

  void send_trailers(const Bytes& lines) override {
    for (const auto [name, value] : Headers(lines)) trailers_.emplace_back(name, value);
  }

  void send_end(bool complete) override { is_broken_ = !complete && pieces_ < request_.max_pieces; }
  bool has_room() noexcept override { return true; }

  const TestRequest& request_;
  TestHeaders& trailers_;
  HandlerCall* call_ = nullptr;
  Response response_;
  std::string body_;
  std::size_t pieces_ = 0;
  bool is_broken_ = false;
};

}  // namespace

TestClient::TestClient(const Router& routes, const ServerOptions& options)
    : server_(std::make_shared<ServerState>(options, routes)) {}

Response TestClient::send(const TestRequest& request) const {
  TestHeaders trailers;
  return send(request, trailers);
}

Response TestClient::send(const TestRequest& request, TestHeaders& trailers) const {
  trailers.clear();
  io::Buffer input;
  input.append(head_of(request));
  h1::ParsedRequest message(request.peer);
  ResponseRecorder recorder(request, trailers);
  try {
    h1::HeadReader().read(input, server_->options.max_header_size, message);
    const RouteEndpoint& endpoint = server_->admit(message, request.body.size());
    message.set_body(Bytes(request.body));
    message.set_trailers(Bytes(lines_of(request.trailers)));
    if (request.client_certificate) {
      message.set_secure();
      message.set_client_certificate(std::make_shared<tls::Certificate>(*request.client_certificate));
    }
    recorder.run(*server_, endpoint, message);
  } catch (const Error& error) {
    recorder.send_whole(error.response());
  }
  return recorder.take();
}

}  // namespace weft::http
