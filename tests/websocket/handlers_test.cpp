// How a socket's handlers run.
#include <weft/event.hpp>

#include "io/pair.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using ws::Message;
using ws::Socket;

TEST(Handlers, RunOneAtATimeInOrderWithStateOfTheirOwn) {
  http::Router routes;
  routes.get("/ws", [](http::Request& request) {
    return ws::upgrade(request, [all = std::string()](const Socket& socket, const Message& message) mutable {
      const std::string before = all;
      sleep_for(message.view() == "a" ? 3ms : 0ms);
      socket.send(all = before + std::string(message.view()));
    });
  });
  on_loops(2, [&] {
    const Server server = http::listen({}, routes);
    for (int i = 0; i < 2; ++i) {
      Peer peer(server);
      peer.send(Frame{text, "a"}).send(Frame{text, "b"}).send(close_frame(1000));
      EXPECT_EQ(peer.receive().payload, "a");
      EXPECT_EQ(peer.receive().payload, "ab");
      EXPECT_EQ(peer.receive(), close_frame(1000));
    }
  });
}

const ContextKey<std::string> user;

TEST(Handlers, SeeWhatFiltersPutIntoTheContext) {
  struct Greeter {
    std::string* seen;
    void on_open(const Socket&) const { *seen += *user.get(); }
    void on_message(const Socket&, const Message&) const {
      *seen += spawn([] { return *user.get(); }).get();
    }
    void on_close(const Socket&, const ws::Close&) const { *seen += *user.get(); }
  };
  std::string seen;
  http::Router routes;
  routes.use([](http::Request& request, http::Next next) -> http::Response {
    const auto name = request.header("User");
    if (!name) return http::Response(401);
    return user.with(std::string(*name), next).add_header("Filtered", "yes");
  });
  routes.get("/ws", [&](http::Request& request) { return ws::upgrade(request, Greeter{&seen}); });
  on_loops(1, [&] {
    const Server server = http::listen({}, routes);
    EXPECT_EQ(Peer(server).status(), 401);
    Peer peer(server, handshake("User: ada\r\n"));
    EXPECT_PRED2(contains, peer.head, "Filtered: yes");
    EXPECT_EQ(peer.send(Frame{text}).ask(close_frame(1000)), close_frame(1000));
  });
  EXPECT_EQ(seen, "adaadaada");
}

TEST(Handlers, OutliveTheRequestBehindTheShippedFilters) {
  http::Router routes;
  routes.use(http::request_id());
  routes.use(http::cors({.origins = {"http://test"}}));
  routes.use(http::compression({.min_size = 0}));
  routes.use(http::deadline(1h));
  routes.get("/ws", [](http::Request& request) {
    return ws::upgrade(request, [](const Socket& socket, const Message&) {
      EXPECT_EQ(this_task::deadline(), never);
      socket.send(http::current_request_id());
    });
  });
  on_loops(1, [&] {
    const Server server = http::listen({}, routes);
    Peer peer(server, handshake("Origin: http://test\r\nAccept-Encoding: gzip\r\n"));
    ASSERT_EQ(peer.status(), 101);
    EXPECT_FALSE(contains(peer.head, "Content-Encoding"));
    EXPECT_PRED2(contains, peer.head, "X-Request-Id: " + peer.ask({text}).payload + "\r\n");
  });
}

TEST(Handlers, AreDestroyedAtTheEndEvenIfTheyHoldTheirSocket) {
  const auto token = std::make_shared<int>();
  http::Router routes;
  routes.get("/ws", [&](http::Request& request) {
    return ws::upgrade(request,
                       [token, own = Socket()](const Socket& socket, const Message& message) mutable {
                         own = socket;
                         own.send(message);
                       });
  });
  on_loops(1, [&] {
    EXPECT_EQ(Peer(http::listen({}, routes), handshake() + Frame{text}.masked()).status(), 101);
  });
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Handlers, AnExceptionIsReportedAndTheClientGetsABare1011) {
  const Reports reports;
  TestServer test_server{
      .on_message = [](const Socket&, const Message&) { throw std::runtime_error("a secret"); }};
  test_server.run([&](const Server& server) {
    Peer peer(server);
    EXPECT_EQ(peer.send(Frame{text}).ask({text}), close_frame(1011));
    peer.send(close_frame(1011));
    EXPECT_EQ(test_server.await_close(), "1011 ");
  });
  ASSERT_EQ(reports.lines().size(), 1);
  EXPECT_PRED2(contains, reports.lines()[0], "a secret");
}

TEST(Handlers, TheirTasksEndBeforeTheCloseHandler) {
  TestServer test_server;
  bool ended = false;
  test_server.on_open = [&](const Socket& socket) {
    spawn([&, socket] {
      const auto end = defer([&] { ended = test_server.closes.empty(); });
      socket.send("from a task");
      sleep_for(1h);
    }).detach();
  };
  test_server.run([&](const Server& server) {
    EXPECT_EQ(Peer(server).receive().payload, "from a task");
    test_server.await_close();
    EXPECT_TRUE(ended);
  });
}

TEST(Handlers, ASlowOneClosesTheWindowAndLosesNothing) {
  Event go;
  std::size_t handled = 0;
  TestServer test_server{.on_message = [&](const Socket&, const Message&) {
    go.wait();
    ++handled;
  }};
  test_server.run([&](const Server& server) {
    Peer peer(server);
    const std::string frame = Frame{binary, noise(30 * kib)}.masked();
    const std::size_t written = fill(peer.stream, frame);
    EXPECT_LT(written, 64 * mib);
    go.set();
    EXPECT_EQ(peer.ask(close_frame(1000)), close_frame(1000));
    EXPECT_EQ(handled, written / frame.size());
  });
}

TEST(Handlers, PingsAreAnsweredWhileOneWaits) {
  Event go;
  TestServer test_server{.on_message = [&](const Socket& socket, const Message& message) {
    go.wait();
    socket.send(message);
  }};
  test_server.run([&](const Server& server) {
    Peer peer(server);
    EXPECT_EQ(peer.send(Frame{text, "x"}.masked() + Frame{ping, "1"}.masked()).receive(), (Frame{pong, "1"}));
    EXPECT_EQ(peer.ask({ping, "2"}), (Frame{pong, "2"}));
    peer.send(Frame{ping - last});
    let_server_read();
    go.set();
    EXPECT_EQ(peer.receive().payload, "x");
    EXPECT_EQ(peer.receive(), close_frame(1002, "a control frame is fragmented"));
  });
}

TEST(Handlers, APingThatMetAFullQueueIsAnsweredWhileOneWaits) {
  TestServer test_server{.on_open = [](const Socket& socket) {
    socket.send(Bytes(noise(mib)));
    sleep_for(1h);
  }};
  test_server.run([&](const Server& server) {
    Peer peer(server, handshake() + Frame{ping, "1"}.masked());
    EXPECT_EQ(peer.receive().payload.size(), mib);
    EXPECT_EQ(peer.receive(), (Frame{pong, "1"}));
  });
}

TEST(Handlers, AClientIsNotBlamedForASilenceThatOneCauses) {
  TestServer test_server{.options = {.ping_interval = 1ms, .answer_timeout = 1ms}};
  test_server.on_open = [](const Socket&) { sleep_for(1h); };
  test_server.run([&](const Server& server) {
    // All of it is there before the first ping is due.
    const Peer peer(server, handshake() + Frame{text}.masked());
    sleep_for(30ms);
    EXPECT_TRUE(test_server.sockets.at(0).is_open());
  });
}

}  // namespace
}  // namespace weft::test
