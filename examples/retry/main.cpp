// Retries and a circuit breaker, around an HTTP request and around an ask.
#include <atomic>
#include <iostream>

#include <weft/circuit_breaker.hpp>
#include <weft/http.hpp>
#include <weft/retry.hpp>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;

bool fetch_from_a_shaky_server() {
  std::atomic<int> requests = 0;
  http::Router routes;
  routes.get("/price", [&](http::Request&) { return ++requests < 3 ? http::Response(503) : "42"; });
  const http::Server server = http::listen({}, routes);
  const std::string url = "http://" + server.address().text() + "/price";
  const http::Client client;

  const weft::RetryPolicy policy{.attempts = 4, .attempt_timeout = 2s, .budget = weft::RetryBudget()};
  const weft::CircuitBreaker breaker;
  const auto is_down = [](const http::ClientResponse& response) { return response.status() >= 500; };
  const auto get = [&] { return breaker.call([&] { return client.get(url); }, is_down); };
  const http::ClientResponse response = weft::retry(policy, get, is_down);

  std::cout << "the price is " << response.body().view() << ", after " << requests << " requests\n";
  return response.status() == 200;
}

struct Count {};
struct Stock {
  bool is_warm = false;
  int handle(Count) {
    if (!std::exchange(is_warm, true)) weft::sleep_for(300ms);
    return 7;
  }
};

bool ask_a_slow_actor() {
  const auto stock = weft::spawn_actor<Stock>();
  const int count =
      weft::retry({.attempts = 5, .attempt_timeout = 200ms}, [&] { return stock.ask(Count{}); });
  std::cout << count << " are in stock\n";
  return count == 7;
}

}  // namespace

int main() {
  return weft::run([] { return fetch_from_a_shaky_server() && ask_a_slow_actor() ? 0 : 1; });
}
