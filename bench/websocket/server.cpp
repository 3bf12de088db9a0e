// The server that `compare` measures, as server.js is its peer. It prints its port.
#include <cstdio>
#include <unordered_set>

#include <weft/actor.hpp>
#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace {

namespace ws = weft::ws;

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

}  // namespace

int main() {
  weft::run([] {
    weft::http::Router routes;
    routes.get("/echo", [](weft::http::Request& request) {
      return ws::upgrade(request,
                         [](const ws::Socket& socket, const ws::Message& message) { socket.send(message); });
    });
    routes.get("/broadcast", [room = weft::spawn_actor<Room>()](weft::http::Request& request) {
      return ws::upgrade(request, Member{room});
    });
    const weft::http::Server server = weft::http::listen({}, routes);
    std::printf("%d\n", server.port());
    std::fflush(stdout);
    server.join();
  });
}
