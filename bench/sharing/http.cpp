// Scenarios of an HTTP server on loopback. The client uses bare sockets, so only the server is counted.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <deque>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/http/server.hpp>
#include <weft/offload.hpp>
#include <weft/runtime.hpp>

#include "scenarios.hpp"

namespace {

constexpr const char* body = "the body";

long check(long result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

/// One connection. Its calls block.
class Client {
 public:
  explicit Client(std::uint16_t port) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    check(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { close(socket_); }

  void request() const {
    constexpr std::string_view text = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    check(write(socket_, text.data(), text.size()), "write");
  }

  void await_response() const {
    std::array<char, 256> buffer{};
    for (std::string response; !response.ends_with(body);) {
      response.append(buffer.data(), check(read(socket_, buffer.data(), buffer.size()), "read"));
      if (!response.starts_with("HTTP/1.1 200")) throw std::runtime_error("the server said: " + response);
    }
  }

 private:
  int socket_ = static_cast<int>(check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
};

weft::http::Server serve(std::chrono::milliseconds wait) {
  weft::http::Router routes;
  routes.get("/", [wait](weft::http::Request& /*request*/) {
    if (wait.count() != 0) weft::sleep_for(wait);
    return body;
  });
  return weft::http::listen({}, routes);
}

/// A connection is accepted, has one request answered, and closes. The last few stay open meanwhile, so that
/// every loop has some, and new ones go to all of them.
std::size_t connection() {
  constexpr std::size_t connections = 1280;
  const std::size_t kept_open = 2 * weft::this_loop::count();
  const weft::http::Server server = serve({});
  std::deque<Client> clients;
  measure_warm([&] {
    weft::blocking([&, port = server.port()] {
      for (std::size_t i = 0; i < connections; ++i) {
        const Client& client = clients.emplace_back(port);
        client.request();
        client.await_response();
        if (clients.size() > kept_open) clients.pop_front();
      }
    });
  });
  return connections;
}

/// A request's handler waits for a timer, on one open connection for each loop.
std::size_t waiting_request() {
  constexpr std::size_t rounds = 100;
  const std::size_t loops = weft::this_loop::count();
  const weft::http::Server server = serve(std::chrono::milliseconds(2));
  std::deque<Client> clients;
  measure_warm([&] {
    weft::blocking([&, port = server.port()] {
      while (clients.size() < loops) clients.emplace_back(port);
      for (std::size_t round = 0; round < rounds; ++round) {
        for (const Client& client : clients) client.request();
        for (const Client& client : clients) client.await_response();
      }
    });
  });
  return rounds * loops;
}

}  // namespace

Scenarios http_scenarios() { return {{"connection", connection}, {"waiting-request", waiting_request}}; }
