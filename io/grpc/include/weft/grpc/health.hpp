#pragma once

#include <memory>
#include <string_view>

#include <weft/http/router.hpp>

namespace weft::grpc {

/// The standard service `grpc.health.v1.Health`, with `Check` and `Watch`. At first it knows only the service
/// "", which stands for the whole server and is serving. Copies share the statuses. Any thread; nothing here
/// waits.
class Health {
 public:
  Health();

  void add_to(http::Router& routes) const;

  /// `service` is a full name, such as "shop.Orders".
  void set_serving(std::string_view service, bool serving) const;

  /// For a server that is about to shut down: from now on no service is serving, and each `Watch` ends once
  /// it has said so.
  void shutdown() const;

 private:
  class Statuses;

  std::shared_ptr<Statuses> statuses_;
};

}  // namespace weft::grpc
