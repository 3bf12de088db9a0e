// Requests, responses and errors, and a server that shuts down when it is asked to.
#include <chrono>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;
namespace http = weft::http;

namespace {

http::Router make_routes() {
  http::Router routes;
  routes.get("/greet",
             [](http::Request& request) { return "Hello, " + request.query("name").value_or("you"); });
  routes.post("/notes", [](http::Request& request) {
    if (request.body().empty()) throw http::Error(422, "a note needs some text");
    return http::Response(201, request.body()).set_header("Location", "/notes/1");
  });
  return routes;
}

std::string fetch(const http::Server& server, const std::string& line) {
  const weft::tcp::Stream stream = weft::tcp::connect(server.address());
  stream.write(line + " HTTP/1.0\r\n\r\n");
  return std::string(stream.read_exactly(4096));
}

}  // namespace

int main() {
  return weft::run([] {
    const http::Router routes = make_routes();
    const http::Server server = http::listen({.port = 0, .max_body_size = 4096}, routes);
    const std::string greeting = fetch(server, "GET /greet?name=Ada");
    const std::string refusal = fetch(server, "POST /notes");
    server.shutdown(5s);
    server.join();

    std::cout << greeting << "\n\n" << refusal;
    return greeting.ends_with("Hello, Ada") && refusal.starts_with("HTTP/1.1 422") ? 0 : 1;
  });
}
