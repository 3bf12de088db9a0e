// One request that passes through a client, a server and an actor, as one trace. The spans go to the
// collector that OTEL_EXPORTER_OTLP_ENDPOINT names.
#include <iostream>
#include <string>

#include <weft/actor.hpp>
#include <weft/http.hpp>
#include <weft/http/otlp.hpp>
#include <weft/log.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
namespace tracing = weft::tracing;

struct Count {
  std::string item;
};

struct Warehouse {
  static int handle(const Count& count) {
    return tracing::in_span("count stock", [&] {
      tracing::current_span().set("shop.item", count.item);
      weft::log(weft::LogLevel::info, "counting");
      return 3;
    });
  }
};

void serve_one_request() {
  http::Router routes;
  routes.get("/stock/{item}", [warehouse = weft::spawn_actor<Warehouse>()](http::Request& request) {
    return std::to_string(warehouse.ask(Count{std::string(request.param("item"))}));
  });
  const http::Server server = http::listen({}, routes);
  const http::ClientResponse response =
      http::Client().get("http://" + server.address().text() + "/stock/tea");
  std::cout << "in stock: " << response.body().view() << '\n';
}

}  // namespace

int main() {
  const tracing::Exporter exporter({.service_name = "shop"});
  weft::run(serve_one_request);
}
