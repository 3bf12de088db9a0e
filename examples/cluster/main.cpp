// A front server that spreads CPU-bound jobs over worker processes. It starts its own broker and workers.
#include <CLI/CLI.hpp>
#include <iostream>

#include <weft/cluster.hpp>
#include <weft/http.hpp>
#include <weft/weft.hpp>

#include "broker.hpp"

namespace {

namespace cluster = weft::cluster;
namespace http = weft::http;
using namespace std::chrono_literals;

struct Count {
  std::uint32_t below;
};
BOOST_DESCRIBE_STRUCT(Count, (), (below))

struct Counted {
  std::size_t primes;
  int worker;
};
BOOST_DESCRIBE_STRUCT(Counted, (), (primes, worker))

bool is_prime(std::uint32_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

std::size_t count_primes(std::uint32_t below) {
  if (below > 20'000'000) throw std::out_of_range("the limit is 20000000");
  return weft::offload([&] { return weft::flow::range(0U, below).filter(is_prime).count(); });
}

struct Primes {
  Counted handle(Count job) const { return {count_primes(job.below), getpid()}; }
};

void work(const std::string& broker) {
  const weft::Signals stop{SIGINT, SIGTERM};
  const cluster::Node node({.brokers = {broker}});
  const cluster::Exposure jobs = node.expose<Count>("primes", weft::spawn_actor<Primes>());
  const cluster::Exposure all = node.publish("all-primes", weft::flow::range(0U, ~0U).filter(is_prime));
  std::cout << "ready\n" << std::flush;
  stop.wait();
}

std::vector<weft::Process> start_workers(std::size_t count, const std::string& broker) {
  std::vector<weft::Process> workers;
  while (workers.size() < count) {
    workers.emplace_back(
        std::vector<std::string>{"/proc/self/exe", "--work-for", broker},
        weft::ProcessOptions{.output = weft::Redirect::pipe(), .own_group = true, .grace = 5s});
    if (!workers.back().output().read_line()) throw std::runtime_error("a worker did not start");
  }
  return workers;
}

void serve(std::uint16_t port, std::size_t worker_count) {
  const weft::Signals stop{SIGINT, SIGTERM};
  const Broker broker;
  const std::vector<weft::Process> workers = start_workers(worker_count, broker.url());

  const cluster::Node node({.brokers = {broker.url()}});
  const cluster::Remote<Primes> primes = node.remote<Primes>("primes");
  http::Router routes;
  routes.get("/primes/{below}",
             [primes](http::Request& r) { return primes.ask(Count{r.param<std::uint32_t>("below")}); });
  routes.get("/first/{count}", [&node](http::Request& r) {
    return node.subscribe<int>("all-primes").take(r.param<std::uint16_t>("count")).to_vector();
  });
  routes.on_error<cluster::RemoteError>([](const cluster::RemoteError& error, http::Request&) {
    return http::Response(422, std::string(error.what()));
  });
  routes.on_error<cluster::NoResponder>([](const cluster::NoResponder& error, http::Request&) {
    return http::Response(503, std::string(error.what()));
  });

  const http::Server server = http::listen({.port = port}, routes);
  std::cout << "try: curl http://" << server.address().text() << "/primes/5000000\n"
            << "or:  node examples/cluster/client.js " << broker.url() << '\n'
            << std::flush;
  stop.wait();
  server.shutdown(5s);
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::uint16_t port = 8080;
  std::size_t workers = 2;
  std::string broker;
  CLI::App app("Serves GET /primes/BELOW and GET /first/COUNT from worker processes.");
  app.add_option("--port", port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--workers", workers, "How many workers to start")
      ->check(CLI::Range(0, 64))
      ->capture_default_str();
  app.add_option("--work-for", broker, "Be one more worker, on the broker with this address");
  CLI11_PARSE(app, argc, argv);
  try {
    weft::run([&] { broker.empty() ? serve(port, workers) : work(broker); });
  } catch (const std::exception& error) {
    std::cerr << "example-cluster: " << error.what() << '\n';
    return 1;
  }
}
