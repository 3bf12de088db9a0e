// The routes that `compare` loads, as each peer has them. Usage: bench-http-server PORT [CERT KEY]
#include <cstdint>
#include <string>
#include <vector>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
namespace tls = weft::tls;
using http::Next;
using http::Request;
using http::Response;

struct Item {
  std::string name;
  int count = 0;
  double price = 0;
};
BOOST_DESCRIBE_STRUCT(Item, (), (name, count, price))

struct Order {
  long id = 0;
  std::string customer;
  std::vector<Item> items;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, customer, items))

const weft::ContextKey<std::string> account;

void add_users(http::Router& users) {
  users.use([](Request&, Next next) { return next().set_header("Cache-Control", "no-store"); });
  users.use([](Request& request, Next next) {
    return request.header("Authorization") == "Bearer secret" ? next() : Response(401);
  });
  users.use([](Request&, Next next) { return account.with("ada", next); });
  users.get("/{user}/posts/{post}", [](Request& request) {
    return *account.get() + ' ' + std::to_string(request.param<int>("user") + request.param<int>("post"));
  });
}

http::Router make_routes() {
  http::Router routes;
  routes.get("/plaintext", [](Request&) { return "Hello, World!"; });
  routes.post("/json", [](Request& request) { return request.json<Order>(); });
  routes.post("/echo", [](Request& request) { return request.body(); });
  routes.get("/large", [large = weft::Bytes(std::string(1 << 20, 'x'))](Request&) { return large; });
  routes.group("/users", add_users);
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 4) return 2;
  weft::run([&] {
    http::ServerOptions options{.port = static_cast<std::uint16_t>(std::stoi(argv[1]))};
    if (argc == 4) {
      options.tls = tls::Credentials({.certificates = {{tls::Pem::file(argv[2]), tls::Pem::file(argv[3])}}});
    }
    http::serve(options, make_routes());
  });
}
