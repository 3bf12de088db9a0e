// Streamed bodies and server-sent events, and a server that shuts down when it is asked to.
#include <chrono>
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;
namespace flow = weft::flow;
namespace http = weft::http;

namespace {

http::Router make_routes() {
  http::Router routes;
  routes.get("/squares", [](http::Request&) {
    return flow::range(1, 4).map([](int n) { return std::to_string(n * n) + '\n'; });
  });

  const auto count_lines = [](http::Request& request) {
    return std::to_string(weft::split_lines(request.body_stream()).count());
  };
  routes.post("/lines", count_lines, {.stream_body = true});

  routes.get("/clock", [](http::Request&) {
    return http::events(flow::interval(10ms).map(
        [](auto beat) { return http::Event{.data = "tick", .name = "clock", .id = std::to_string(beat)}; }));
  });
  return routes;
}

weft::tcp::Stream send(const http::Server& server, const std::string& line, const std::string& body = "") {
  weft::tcp::Stream stream = weft::tcp::connect(server.address());
  stream.write(line + " HTTP/1.0\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
  return stream;
}

}  // namespace

int main() {
  return weft::run([] {
    const http::Router routes = make_routes();
    const http::Server server = http::listen({.port = 0, .max_body_size = 4096}, routes);
    const std::string squares(send(server, "GET /squares").read_all());
    const std::string lines(send(server, "POST /lines", std::string(100'000, '\n')).read_all());
    const weft::tcp::Stream clock = send(server, "GET /clock");
    const std::string first(clock.read_until("\n\n"));
    server.shutdown(5s);
    clock.read_all();
    clock.close();
    server.join();

    std::cout << squares << '\n' << lines << "\n\n" << first << '\n';
    const bool ticked = first.find("event: clock\nid: 0\ndata: tick") != std::string::npos;
    return squares.ends_with("1\n4\n9\n") && lines.ends_with("\n100000") && ticked ? 0 : 1;
  });
}
