// A gRPC server with all four kinds of call and the health service, beside an HTTP route.
#include <chrono>
#include <csignal>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>

#include <CLI/CLI.hpp>

#include <weft/flow/sources.hpp>
#include <weft/grpc/health.hpp>
#include <weft/grpc/server.hpp>
#include <weft/http/server.hpp>
#include <weft/io/signals.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "words.weft.hpp"

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;
namespace grpc = weft::grpc;
using demo::Text;
using weft::Flow;

void add_words(http::Router& routes) {
  grpc::route(routes, demo::Words::Greet, [](const Text& name, grpc::Call& call) {
    if (name.text().empty()) throw grpc::Error(grpc::Code::invalid_argument, "the name is empty");
    const bool is_french = call.metadata().find("language") == "fr";
    call.add_trailer("served-by", "weft");
    Text greeting;
    greeting.set_text((is_french ? "Bonjour, " : "Hello, ") + name.text());
    return greeting;
  });

  grpc::route(routes, demo::Words::Split, [](const Text& line) {
    return weft::flow::create<Text>([&line](auto& emit) {
      std::istringstream words(line.text());
      for (Text word; words >> *word.mutable_text();) emit(word);
    });
  });

  grpc::route(routes, demo::Words::Measure, [](const Flow<Text>& texts) {
    demo::Count bytes;
    for (const Text& text : texts) bytes.set_count(bytes.count() + text.text().size());
    return bytes;
  });

  grpc::route(routes, demo::Words::Shout, [](const Flow<Text>& lines) {
    return lines.map([](Text line) {
      line.mutable_text()->append("!");
      return line;
    });
  });
}

void serve(const http::ServerOptions& options) {
  const weft::Signals signals{SIGTERM, SIGINT};
  http::Router routes;
  routes.get("/", [](http::Request&) { return "This port also speaks gRPC.\n"; });
  add_words(routes);

  const grpc::Health health;
  health.add_to(routes);
  health.set_serving("demo.Words", true);

  const http::Server server = http::listen(options, routes);
  std::cout << "listening on http://" << server.address().text() << '\n' << std::flush;
  const weft::Task<> stopping = weft::spawn([&] {
    for (std::chrono::seconds grace = 10s;;) {
      signals.wait();
      health.shutdown();
      server.shutdown(std::exchange(grace, 0s));
    }
  });
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  http::ServerOptions server{.port = 50051};
  weft::Options runtime;
  CLI::App app(
      "Serves demo.Words and grpc.health.v1.Health in clear text.\n"
      "SIGTERM and SIGINT drain it for up to 10 s, and a second signal stops it at once.");
  app.add_option("--host", server.host, "The address to listen on, or :: for all")->capture_default_str();
  app.add_option("--port", server.port, "The port, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--loops", runtime.loops, "How many event loops to run; one for each core by default")
      ->check(CLI::Range(1, 1024));
  CLI11_PARSE(app, argc, argv);
  try {
    weft::run(runtime, [&] { serve(server); });
  } catch (const std::exception& error) {
    std::cerr << "weft-grpc: " << error.what() << '\n';
    return 1;
  }
}
