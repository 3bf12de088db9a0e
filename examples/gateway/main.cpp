// A reverse proxy and load balancer: weft-gateway --port 8080 --upstream http://127.0.0.1:9000
#include <CLI/CLI.hpp>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
using namespace std::chrono_literals;

void serve(const http::ServerOptions& server_options, const std::vector<http::Url>& upstreams,
           const http::ProxyOptions& proxy_options) {
  const weft::Signals signals{SIGTERM, SIGINT};
  http::Router routes;
  routes.any("/{*path}", http::proxy(upstreams, proxy_options));
  const http::Server server = http::listen(server_options, routes);
  std::cout << "listening on http://" << server.address().text() << '\n' << std::flush;
  const weft::Task<> stopping = weft::spawn([&] {
    for (std::chrono::seconds grace = 10s;;) {
      signals.wait();
      server.shutdown(std::exchange(grace, 0s));
    }
  });
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  http::ServerOptions server{.port = 8080};
  http::ProxyOptions proxy;
  weft::Options runtime;
  std::vector<std::string> upstreams;
  double timeout = 30;
  CLI::App app(
      "Passes each request on to one of the upstreams.\n"
      "SIGTERM and SIGINT drain it for up to 10 s, and a second signal stops it at once.");
  app.add_option("--upstream", upstreams, "The URL of a server; repeat it for more")->required();
  app.add_option("--host", server.host, "The address to listen on, or :: for all")->capture_default_str();
  app.add_option("--port", server.port, "The port, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--loops", runtime.loops, "How many event loops to run; one for each core by default")
      ->check(CLI::Range(1, 1024));
  app.add_option("--timeout", timeout, "How many seconds an upstream may take to begin its response")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_flag("--h2c", proxy.cleartext_http2, "Speak HTTP/2 to http:// upstreams");
  CLI11_PARSE(app, argc, argv);
  proxy.response_timeout = std::chrono::duration<double>(timeout);
  try {
    weft::run(runtime, [&] { serve(server, {upstreams.begin(), upstreams.end()}, proxy); });
  } catch (const std::exception& error) {
    std::cerr << "weft-gateway: " << error.what() << '\n';
    return 1;
  }
}
