// A server on every core: an actor, handlers that wait and offload, streams in both directions, and TLS.
#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include <weft/http.hpp>
#include <weft/weft.hpp>

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;
namespace tls = weft::tls;
using http::Request;
using http::Response;

struct Hit {};
struct Counter {
  long hits = 0;
  long handle(Hit) { return ++hits; }
};

std::string nap(Request& request) {
  const auto ms = request.query<std::uint32_t>("ms");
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

std::string hash(Request& request) {
  weft::Hasher hasher(weft::Hash::sha256);
  request.body_stream().for_each([&](const weft::Bytes& piece) { hasher.update_offloaded(piece); });
  return hasher.digest().hex();
}

Response rewrite_json(Request& request) {
  try {
    return weft::json::parse_offloaded(request.body());
  } catch (const weft::json::Error& error) {
    throw http::Error(400, error.what());
  }
}

Response count(Request& request) {
  const auto numbers = weft::flow::range(0U, request.query<std::uint64_t>("count"));
  return http::events(numbers.map([](std::uint64_t number) { return std::to_string(number); }));
}

http::Router make_routes() {
  const auto counter = weft::spawn_actor<Counter>();
  http::Router routes;
  routes.get("/plaintext", [](Request&) { return "Hello, World!"; });
  routes.get("/json", [](Request&) { return weft::json::Object{{"message", "Hello, World!"}}; });
  routes.post("/json", rewrite_json);
  routes.get("/hits", [counter](Request&) { return std::to_string(counter.ask(Hit{})); });
  routes.get("/sleep", nap);
  routes.any("/echo", echo);
  routes.post("/gzip", compress);
  routes.post("/sha256", hash, {.stream_body = true});
  routes.get("/events", count);
  routes.get("/metrics", http::prometheus);
  routes.get("/ws", [](Request& request) {
    return weft::ws::upgrade(request, [](const weft::ws::Socket& socket, const weft::ws::Message& message) {
      socket.send(message);
    });
  });
  return routes;
}

/// SIGHUP reloads the certificate. The others drain the server, and a second of them stops it at once.
void obey(const weft::Signals& signals, const http::Server& server,
          const std::optional<tls::Credentials>& credentials) {
  for (std::chrono::seconds grace = 10s;;) {
    if (signals.wait() != SIGHUP) {
      server.shutdown(std::exchange(grace, 0s));
    } else if (credentials) {
      try {
        credentials->reload();
        weft::log(weft::LogLevel::info, "certificate reloaded");
      } catch (const std::system_error& error) {
        weft::log(weft::LogLevel::error, "certificate not reloaded", {{"error", error.what()}});
      }
    }
  }
}

void serve(http::ServerOptions options, const std::optional<tls::Identity>& identity) {
  const weft::Signals signals{SIGTERM, SIGINT, SIGHUP};
  if (identity) options.tls = tls::Credentials({.certificates = {*identity}});
  if (const auto sockets = weft::systemd::listen_fds(); !sockets.empty())
    options.descriptor = sockets[0].descriptor;
  const http::Server server = http::listen(options, make_routes());
  weft::systemd::notify("READY=1");
  std::cout << "listening on " << (options.tls ? "https://" : "http://")
            << (server.port() != 0 ? server.address().text() : "unix:" + options.unix_socket)
            << " (loops: " << weft::this_loop::count()
            << ", poller: " << weft::to_string(weft::this_loop::poller()) << ")\n"
            << std::flush;
  const weft::Task<> obeying = weft::spawn([&] { obey(signals, server, options.tls); });
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  http::ServerOptions listening{.port = 8080};
  std::string cert;
  std::string key;
  weft::Options options;
  CLI::App app(
      "Serves GET /plaintext, /json, /hits, /sleep?ms=N, /events?count=N, /metrics and /ws,\n"
      "POST /json, /gzip and /sha256, and any method on /echo.\n"
      "SIGTERM and SIGINT drain it for up to 10 s. SIGHUP reloads the certificate.\n"
      "A socket that systemd has passed is used in place of the port.");
  app.add_option("--host", listening.host, "The address to listen on, or :: for all")->capture_default_str();
  app.add_option("--port", listening.port, "The port, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--unix", listening.unix_socket, "A Unix socket to listen on, in place of the port");
  app.add_flag("--reuse-port", listening.reuse_port, "Let the next server listen here before this one stops");
  app.add_option("--loops", options.loops, "How many event loops to run; one for each core by default")
      ->check(CLI::Range(1, 1024));
  CLI::Option* has_cert = app.add_option("--cert", cert, "A PEM file with the certificate chain, for TLS");
  app.add_option("--key", key, "A PEM file with its private key")->needs(has_cert);
  has_cert->needs("--key");
  CLI11_PARSE(app, argc, argv);
  try {
    std::optional<tls::Identity> identity;
    if (*has_cert) identity = {.chain = tls::Pem::file(cert), .key = tls::Pem::file(key)};
    weft::run(options, [&] { serve(listening, identity); });
  } catch (const std::exception& error) {
    std::cerr << "weft-server: " << error.what() << '\n';
    return 1;
  }
}
