#pragma once

#include <stdexcept>

#include "websocket/session.hpp"

namespace weft::ws {

class ServerSession final : public WebSocketSession {
 public:
  ServerSession(http::ServerTransport& transport, WebSocketConfig&& config)
      : WebSocketSession(Role::server, transport, transport.worker().server().budget, std::move(config)) {}

 private:
  http::ServerTransport& connection() const noexcept {
    return static_cast<http::ServerTransport&>(transport());
  }

  const http::ServerState* server() const noexcept override { return &connection().worker().server(); }
  std::string name() const override { return "websocket from " + connection().peer().text(); }
  void on_ended() noexcept override { connection().dispose(); }
};

/// What the response of `ws::upgrade` carries.
class WebSocketUpgrade final : public http::Upgrade {
 public:
  explicit WebSocketUpgrade(WebSocketConfig&& config) noexcept : config_(std::move(config)) {}

  WebSocketConfig take_config() {
    if (!config_.handlers) throw std::logic_error("the response of ws::upgrade is for its own request only");
    return std::move(config_);
  }

  std::unique_ptr<http::Protocol> take_over(http::ServerTransport& transport) override {
    return std::make_unique<ServerSession>(transport, take_config());
  }

 private:
  WebSocketConfig config_;
};

}  // namespace weft::ws
