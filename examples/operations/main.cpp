// A small shop that is worth looking into. Usage: example-operations [NAME_OF_THE_COOK]
// It prints the address of its live page. SIGUSR1 prints a dump, and SIGUSR2 writes trace.json.
#include <chrono>
#include <csignal>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/weft.hpp>

using namespace std::chrono_literals;
namespace http = weft::http;
namespace metrics = weft::metrics;

namespace {

const metrics::Counter orders("shop_orders_total", "Orders taken.", {{"dish", "soup"}});
const metrics::Histogram waits("shop_wait_seconds", "Time from an order to its dish.");

struct Order {
  weft::TimePoint placed = weft::now();
};

struct Cook {
  void handle(Order order) {
    for (const weft::TimePoint done = weft::now() + 2ms; weft::now() < done;) weft::checkpoint();
    weft::sleep_for(8ms);
    waits.observe(weft::now() - order.placed);
  }
};

void take_orders(const weft::ActorRef<Cook>& cook) {
  for (;;) {
    cook.send(Order{});
    orders.add();
  }
}

void obey(const weft::Signals& signals) {
  for (int signal = 0; (signal = signals.wait()) != SIGTERM && signal != SIGINT;) {
    if (signal == SIGUSR1) {
      std::cerr << weft::dump().text();
    } else {
      weft::write_trace("trace.json", [] { weft::sleep_for(200ms); });
      std::cerr << "trace.json is written\n";
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  weft::run([&] {
    const weft::Signals signals{SIGTERM, SIGINT, SIGUSR1, SIGUSR2};
    const auto cook =
        weft::spawn_actor<Cook>(weft::ActorOptions{.name = argc > 1 ? argv[1] : "", .capacity = 16});
    const weft::Task<> waiter = weft::spawn({.name = "waiter"}, [&] { take_orders(cook); });

    http::Router routes;
    routes.get("/metrics", http::prometheus);
    routes.mount("/inspect", http::live_page());
    const http::Server server = http::listen({.port = 0}, routes);

    std::cout << "http://" << server.address().text() << "/inspect\n" << std::flush;
    obey(signals);
    server.shutdown(0s);
  });
}
