// WebSockets under faults, directly and through the proxy.
#include <array>

#include <weft/ext/simulation.hpp>
#include <weft/http.hpp>
#include <weft/scope.hpp>

#include "http_faults.hpp"
#include "proxy/quiet_log.hpp"

namespace weft::test {
namespace {

/// One end of a WebSocket: what it is to send, and what has happened to it.
struct End {
  End() {
    for (std::uint64_t left = testing::random(8); left > 0; --left) sizes.push_back(any_scale(17));
  }

  std::vector<std::size_t> sizes;
  bool closes = false;  ///< Once it has sent all and received all.
  std::size_t received = 0;
  int wrong_messages = 0;
  int opened = 0;
  int closed = 0;
  ws::Close close;
};

struct Conversation {
  Conversation() { (one_in(2) ? client : server).closes = true; }

  void check(bool may_fail) const {
    for (const auto& [own, other] : {std::pair(&client, &server), {&server, &client}}) {
      require(own->wrong_messages == 0, "a message is wrong, doubled or out of order");
      require(own->opened <= 1 && own->closed == own->opened, "on_close has not followed on_open once");
      require(may_fail || own->close.clean, "a socket has failed for no reason: " + own->close.reason);
      if (own->closed == 0) continue;
      require(own->close.code == 4000 || (own->close.code == ws::Close::lost && !own->close.clean),
              "the network cannot cause close code " + std::to_string(own->close.code));
      require(!own->close.clean || own->received == other->sizes.size(), "a clean close has lost messages");
    }
  }

  End client;
  End server;
  bool is_taken = false;
};

struct Speaker {
  void on_open(const ws::Socket& socket) {
    ++own.opened;
    sender = spawn([this, socket] {
      for (std::size_t i = 0; i < own.sizes.size() && socket.wait_for_room(); ++i) {
        socket.send(Bytes(content(i, own.sizes[i])));
        sleep_for(one_in(10) ? 1s * any_scale(7) : 1us * any_scale(15));
      }
      has_sent_all = true;
      close_if_done(socket);
    });
  }

  void on_message(const ws::Socket& socket, const ws::Message& message) {
    const std::size_t index = own.received++;
    if (index >= other.sizes.size() || message.view() != content(index, other.sizes[index]))
      ++own.wrong_messages;
    if (one_in(4)) sleep_for(1us * any_scale(15));
    close_if_done(socket);
  }

  void on_close(const ws::Socket& /*socket*/, const ws::Close& close) {
    testing::record("on_close gets " + std::to_string(close.code) + ' ' + close.reason);
    ++own.closed;
    // A crashed host unwinds as if it were shutting down.
    own.close = ext::simulation()->crashed() ? ws::Close{.code = ws::Close::lost} : close;
  }

  void close_if_done(const ws::Socket& socket) const {
    if (own.closes && has_sent_all && own.received == other.sizes.size()) socket.close(4000);
  }

  End& own;
  const End& other;
  bool has_sent_all = false;
  Task<> sender{};
};

TEST(SimulatedWebSocket, ExploreConversations) {
  const Keys keys;
  const QuietLog quiet;
  explore(100, [&] {
    const Protocol protocol{keys};
    const std::string url = protocol.url(one_in(2) ? "a" : "gateway", "ws");
    std::array<Conversation, 4> conversations;
    testing::Host server("a", [&] {
      http::Router routes;
      routes.get("/", [&](http::Request& request) {
        Conversation& conversation = conversations.at(std::stoul(request.query("id").value()));
        // A handshake is a GET, which the client and the proxy may repeat.
        if (std::exchange(conversation.is_taken, true)) return http::Response(409);
        return ws::upgrade(request, Speaker{conversation.server, conversation.client}, {.compress = true});
      });
      http::serve(protocol.server(), routes);
    });
    testing::Host gateway("gateway", [&] {
      http::Router routes;
      routes.any("/{*path}", http::proxy({protocol.url("a")}, {.trust = keys.trust}));
      http::serve(protocol.server(), routes);
    });
    const http::Client client(protocol.client());
    const auto converse = [&](std::size_t id) {
      try {
        const ws::Connection connection = ws::connect(
            url + "/?id=" + std::to_string(id), Speaker{conversations[id].client, conversations[id].server},
            {.compress = one_in(4), .client = client});
        with_timeout(2h, [&] { connection.join(); });
      } catch (const http::ClientError& error) {
        testing::record(error.what());
      }
    };
    scope([&](Scope& tasks) {
      for (std::size_t id = 1; id < conversations.size(); ++id)
        tasks.spawn_on(some_loop(), [&, id] { converse(id); });
      cause_faults({&server, &gateway});
    });
    converse(0);
    sleep_for(1h);
    for (const Conversation& conversation : conversations)
      conversation.check(&conversation != conversations.data());
  });
}

}  // namespace
}  // namespace weft::test
