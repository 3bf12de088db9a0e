#include <csignal>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/weft.hpp>

#include "rooms.hpp"

using namespace std::chrono_literals;
namespace http = weft::http;

struct Report {
  std::string room;
  std::string text;
};

struct Decoder {
  weft::ActorRef<Rooms> rooms;

  void handle(const Report& report) const {
    rooms.send(Reading{report.room, weft::json::parse<double>(report.text)});
  }
};

int main() {
  weft::run([] {
    const weft::Signals stop{SIGINT, SIGTERM};
    const auto rooms = weft::spawn_actor<Rooms>();
    const weft::Supervisor supervisor({.max_restarts = 100, .within = 1s, .max_backoff = 100ms});
    const auto decoder = supervisor.spawn<Decoder>(rooms);

    http::Router routes;
    routes.use(http::request_id()).use(http::access_log());
    routes.get("/rooms", [rooms](http::Request&) { return rooms.ask(Latest{}); });
    routes.post("/rooms/{name}", [decoder](http::Request& request) {
      decoder.send(Report{request.param<std::string>("name"), std::string(request.body())});
    });
    routes.get("/metrics", http::prometheus);

    const http::Server server = http::listen({.port = 0}, routes);
    std::cout << "http://" << server.address().text() << '\n' << std::flush;
    stop.wait();
    server.shutdown(5s);
    server.join();
  });
}
