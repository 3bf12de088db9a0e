// Talks to a WebSocket server of its own.
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace http = weft::http;
namespace ws = weft::ws;

int main() {
  return weft::run([] {
    http::Router routes;
    routes.get("/", [](http::Request& request) {
      const auto echo = [](const ws::Socket& socket, const ws::Message& message) { socket.send(message); };
      return ws::upgrade(request, echo, {.subprotocols = {"echo"}});
    });
    const http::Server server = http::listen({}, routes);
    const std::string url = "ws://" + server.address().text();

    const auto print_and_close = [](const ws::Socket& socket, const ws::Message& message) {
      std::cout << message.view() << '\n';
      socket.close();
    };
    const ws::Connection connection = ws::connect(url, print_and_close, {.subprotocols = {"echo"}});
    connection.socket().send("hello");
    const ws::Close close = connection.join();
    return close.clean && close.code == ws::Close::normal ? 0 : 1;
  });
}
