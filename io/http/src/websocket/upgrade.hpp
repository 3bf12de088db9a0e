#pragma once

#include <stdexcept>

#include "websocket/session.hpp"

namespace weft::ws {

/// What the response of `ws::upgrade` carries.
class WebSocketUpgrade final : public http::Upgrade {
 public:
  explicit WebSocketUpgrade(WebSocketConfig&& config) noexcept : config_(std::move(config)) {}

  WebSocketConfig take_config() {
    if (!config_.handlers) throw std::logic_error("the response of ws::upgrade is for its own request only");
    return std::move(config_);
  }

  std::unique_ptr<http::Protocol> take_over(http::ServerTransport& transport) override {
    return std::make_unique<WebSocketSession>(transport, take_config());
  }

 private:
  WebSocketConfig config_;
};

}  // namespace weft::ws
