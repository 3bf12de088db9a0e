// A server on every core, with an actor, a handler that waits and one that offloads.
#include <CLI/CLI.hpp>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/weft.hpp>

namespace {

using weft::http::Request;
using weft::http::Response;

struct Hit {};
struct Counter {
  long hits = 0;
  long handle(Hit) { return ++hits; }
};

std::string nap(Request& request) {
  const std::string text = request.query("ms").value_or("");
  std::uint32_t ms = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ms);
  if (error != std::errc() || end != text.data() + text.size())
    throw weft::http::Error(400, "ms must be a number of milliseconds");
  weft::sleep_for(std::chrono::milliseconds(ms));
  return "slept " + std::to_string(ms) + " ms";
}

Response echo(Request& request) {
  Response response = request.body();
  if (const auto type = request.header("Content-Type")) response.set_header("Content-Type", *type);
  return response;
}

Response compress(Request& request) {
  return Response(weft::gzip(request.body())).set_header("Content-Type", "application/gzip");
}

void serve(std::uint16_t port) {
  const auto counter = weft::spawn_actor<Counter>();
  weft::http::Router routes;
  routes.get("/plaintext", [](Request&) { return "Hello, World!"; });
  routes.get("/hits", [counter](Request&) { return std::to_string(counter.ask(Hit{})); });
  routes.get("/sleep", nap);
  routes.any("/echo", echo);
  routes.post("/gzip", compress);

  const weft::http::Server server = weft::http::listen({.port = port}, routes);
  std::cout << "listening on http://" << server.address().text() << " (loops: " << weft::this_loop::count()
            << ", poller: " << weft::to_string(weft::this_loop::poller()) << ")\n"
            << std::flush;
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::uint16_t port = 8080;
  weft::Options options;
  CLI::App app("Serves GET /plaintext, GET /hits, GET /sleep?ms=N, any method on /echo, and POST /gzip.");
  app.add_option("--port", port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--loops", options.loops, "How many event loops to run; one for each core by default")
      ->check(CLI::Range(1, 1024));
  CLI11_PARSE(app, argc, argv);
  try {
    weft::run(options, [&] { serve(port); });
  } catch (const std::exception& error) {
    std::cerr << "weft-server: " << error.what() << '\n';
    return 1;
  }
}
