// A chat with one actor for each room. Open the address that it prints in two windows.
#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <deque>
#include <iostream>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/http.hpp>
#include <weft/io/json.hpp>
#include <weft/io/signals.hpp>
#include <weft/weft.hpp>

#include "page.hpp"

namespace {

namespace http = weft::http;
namespace ws = weft::ws;

/// What the page is told.
struct Event {
  std::string kind;
  std::string name;
  std::string text{};
  std::vector<std::string> members{};
};
BOOST_DESCRIBE_STRUCT(Event, (), (kind, name, text, members))

struct Join {
  ws::Socket socket;
  std::string name;
};
struct Say {
  ws::Socket socket;
  std::string text;
};
struct Leave {
  ws::Socket socket;
};

class Room {
 public:
  void handle(const Join& join) {
    members_.emplace(join.socket, join.name);
    for (const ws::Message& message : history_) join.socket.send(message);
    broadcast({.kind = "joined", .name = join.name, .members = names()});
  }

  void handle(const Say& say) {
    history_.push_back(broadcast({.kind = "said", .name = members_.at(say.socket), .text = say.text}));
    if (history_.size() > 50) history_.pop_front();
  }

  void handle(const Leave& leave) {
    if (const auto gone = members_.extract(leave.socket)) {
      broadcast({.kind = "left", .name = gone.mapped(), .members = names()});
    }
  }

 private:
  ws::Message broadcast(const Event& event) const {
    ws::Message message = ws::Message::text(weft::json::write(event));
    for (const auto& [socket, name] : members_) socket.send(message);  // never waits
    return message;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(members_.size());
    for (const auto& [socket, name] : members_) all.push_back(name);
    return all;
  }

  std::unordered_map<ws::Socket, std::string> members_;
  std::deque<ws::Message> history_;
};

struct Find {
  std::string room;
};

/// Only its members keep a room alive.
class Lobby {
 public:
  weft::ActorRef<Room> handle(const Find& find) {
    if (weft::ActorRef<Room> room = rooms_[find.room].lock()) return room;
    std::erase_if(rooms_, [](const auto& entry) { return !entry.second.lock(); });
    weft::ActorRef<Room> room = weft::spawn_actor<Room>();
    rooms_.emplace(find.room, room);
    return room;
  }

 private:
  std::map<std::string, weft::WeakRef<Room>> rooms_;
};

/// One for each socket.
struct Member {
  weft::ActorRef<Room> room;
  std::string name;

  void on_open(const ws::Socket& socket) const { room.send(Join{socket, name}); }

  void on_message(const ws::Socket& socket, const ws::Message& message) const {
    if (!message.is_text()) return socket.close(ws::Close::unsupported_data, "text only");
    room.send(Say{socket, std::string(message.view())});  // waits while the room is busy
  }

  void on_close(const ws::Socket& socket, const ws::Close&) const { room.send(Leave{socket}); }
};

std::string name_in(const http::Request& request, const std::string& field) {
  std::string name = request.query(field).value_or("");
  if (name.empty() || name.size() > 96) throw http::Error(400, field + " must have 1 to 96 bytes");
  return name;
}

void serve(std::uint16_t port) {
  http::Router routes;
  routes.get("/", [](http::Request&) {
    return http::Response(page).set_header("Content-Type", "text/html; charset=utf-8");
  });
  routes.get("/chat", [lobby = weft::spawn_actor<Lobby>()](http::Request& request) {
    Member member{.room = lobby.ask(Find{name_in(request, "room")}), .name = name_in(request, "name")};
    return ws::upgrade(request, std::move(member), {.max_message_size = 8192});
  });

  const weft::Signals stop{SIGINT, SIGTERM};
  const http::Server server = http::listen({.port = port}, routes);
  std::cout << "listening on http://" << server.address().text() << '\n' << std::flush;
  stop.wait();
  server.shutdown(std::chrono::seconds(3));
  server.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::uint16_t port = 8080;
  CLI::App app("Serves a chat page, and its rooms over WebSocket.");
  app.add_option("--port", port, "The port on 127.0.0.1, or 0 for any that is free")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);
  try {
    weft::run([&] { serve(port); });
  } catch (const std::exception& error) {
    std::cerr << "example-chat: " << error.what() << '\n';
    return 1;
  }
}
