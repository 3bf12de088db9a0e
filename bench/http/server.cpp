// The routes that bench/run loads, as each peer has them. It serves the folder in FILES, if that is set.
// Usage: bench-http-server PORT [CERT KEY]
#include <cstdint>
#include <cstdlib>
#include <string>
#include <unordered_set>
#include <vector>

#include <weft/actor.hpp>
#include <weft/http.hpp>
#include <weft/io/gzip.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
namespace tls = weft::tls;
namespace ws = weft::ws;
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

struct Join {
  ws::Socket socket;
};
struct Leave {
  ws::Socket socket;
};

struct Room {
  std::unordered_set<ws::Socket> members;

  void handle(const Join& join) { members.insert(join.socket); }
  void handle(const Leave& leave) { members.erase(leave.socket); }
  void handle(const ws::Message& message) const {
    for (const ws::Socket& member : members) member.send(message);
  }
};

struct Member {
  weft::ActorRef<Room> room;

  void on_open(const ws::Socket& socket) const { room.send(Join{socket}); }
  void on_message(const ws::Socket&, const ws::Message& message) const { room.send(message); }
  void on_close(const ws::Socket& socket, const ws::Close&) const { room.send(Leave{socket}); }
};

void add_sockets(http::Router& sockets) {
  sockets.get("/echo", [](Request& request) {
    return ws::upgrade(request,
                       [](const ws::Socket& socket, const ws::Message& message) { socket.send(message); });
  });
  sockets.get("/broadcast", [room = weft::spawn_actor<Room>()](Request& request) {
    return ws::upgrade(request, Member{room});
  });
}

http::Router make_routes() {
  http::Router routes;
  routes.get("/plaintext", [](Request&) { return "Hello, World!"; });
  routes.post("/json", [](Request& request) { return request.json<Order>(); });
  routes.post("/echo", [](Request& request) { return request.body(); });
  routes.get("/large", [large = weft::Bytes(std::string(1 << 20, 'x'))](Request&) { return large; });
  routes.get("/huge", [](Request&) {
    static const weft::Bytes huge(std::string(std::size_t{50} << 20, 'x'));
    return huge;
  });
  routes.get("/chunks", [piece = weft::Bytes(std::string(16 << 10, 'x'))](Request&) {
    return weft::flow::range(0, 64).map([piece](int) { return piece; });
  });
  routes.get("/idle", [](Request&) {
    return weft::flow::create<weft::Bytes>([](auto& emit) {
      emit(weft::Bytes("x"));
      weft::sleep_until(weft::never);
    });
  });
  routes.post("/gzip", [](Request& request) { return weft::gzip(request.body()); });
  routes.group("/users", add_users);
  routes.group("/ws", add_sockets);
  if (const char* folder = secure_getenv("FILES")) routes.files("/files", http::StaticFiles(folder));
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
