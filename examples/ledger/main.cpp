// Accounts that survive a crash, with transfers that conserve money.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#ifdef LEDGER_HAS_CLUSTER
#include <weft/cluster.hpp>
#endif
#include <weft/http.hpp>
#include <weft/io/signals.hpp>
#include <weft/runtime.hpp>

#include "routes.hpp"

namespace ledger {
namespace {

using namespace std::chrono_literals;

/// At a signal it finishes its requests. Then the host's end hands its accounts over to the other processes.
void serve(std::uint16_t port, const weft::Signals& stop, entities::Host host) {
  const http::Server server = http::listen({.port = port}, routes_for(host.open<Account>("account")));
  std::cout << "listening on http://" << server.address().text() << '\n' << std::flush;
  stop.wait();
  server.shutdown(5s);
  server.join();
}

}  // namespace
}  // namespace ledger

int main(int argc, char** argv) {
  std::uint16_t port = 8080;
  std::string store = "ledger.db";
  CLI::App app(
      "Serves GET /accounts/ID, POST /accounts/ID/deposit?amount=N and POST "
      "/accounts/ID/transfer?to=ID&amount=N.");
  app.add_option("--port", port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--store", store, "The file that keeps the accounts")->capture_default_str();
#ifdef LEDGER_HAS_CLUSTER
  std::vector<std::string> brokers;
  double lease = 5;
  CLI::Option* const broker_option = app.add_option("--broker", brokers,
                                                    "A NATS server with JetStream, on which several "
                                                    "processes share the accounts. It may be repeated")
                                         ->excludes("--store");
  app.add_option("--lease", lease, "After how many seconds of silence a process counts as gone")
      ->check(CLI::Range(0.1, 3600.0))
      ->needs(broker_option)
      ->capture_default_str();
#endif
  CLI11_PARSE(app, argc, argv);
  // A write past the limit on a file's size then fails, as one to a full disk does.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    weft::run([&] {
      const weft::Signals stop{SIGINT, SIGTERM};
#ifdef LEDGER_HAS_CLUSTER
      if (!brokers.empty()) {
        const weft::cluster::Node node({.brokers = brokers, .lease = std::chrono::duration<double>(lease)});
        return ledger::serve(port, stop, weft::entities::Host(weft::cluster::entity_store(node)));
      }
#endif
      ledger::serve(port, stop, weft::entities::Host(store));
    });
  } catch (const std::exception& error) {
    std::cerr << "weft-ledger: " << error.what() << '\n';
    return 1;
  }
}
