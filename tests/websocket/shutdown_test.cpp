// Sockets at their server's end.
#include <weft/event.hpp>

#include "io/pair.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using ws::Message;
using ws::Socket;

TEST(Shutdown, ABusyClientIsToldAtOnceAndLosesNoMessage) {
  constexpr int count = 40;
  Event first;
  Event rest;
  int handled = 0;
  TestServer test_server{.options = {.answer_timeout = 1ms}};
  test_server.on_message = [&](const Socket&, const Message&) { (handled++ == 0 ? first : rest).wait(); };
  test_server.run([&](const Server& server) {
    const Frame goodbye = close_frame(1001, "the server is shutting down");
    Peer idle(server);
    Peer peer(server);
    std::string frames;
    for (int i = 0; i < count; ++i) frames += Frame{text}.masked();
    // Its close frame crosses the server's, so no pause of this process can make it late.
    peer.send(frames + close_frame(1000).masked());
    await([&] { return handled == 1; });
    server.shutdown(1h);
    EXPECT_EQ(idle.receive(), goodbye);
    test_server.await_close();
    first.set();
    EXPECT_EQ(peer.receive(), goodbye);
    sleep_for(10ms);
    rest.set();
    server.join();
    EXPECT_EQ(test_server.closes.at(1), "1001 the server is shutting down");
    EXPECT_EQ(handled, count);
  });
}

TEST(Shutdown, WhatACancelledHandlerThrowsIsReported) {
  const Reports reports;
  TestServer{.on_open = [](const Socket&) {
    try {
      sleep_for(1h);
    } catch (const Cancelled&) {
      throw std::runtime_error("the rollback has failed");
    }
  }}.run([](const Server& server) { EXPECT_EQ(Peer(server).status(), 101); });
  ASSERT_EQ(reports.lines().size(), 1);
  EXPECT_PRED2(contains, reports.lines()[0], "the rollback has failed");
}

TEST(Shutdown, DrainingSays1001AfterTheRunningHandler) {
  Event entered;
  Event go;
  std::string handled;
  TestServer test_server{.on_message = [&](const Socket& socket, const Message& message) {
    entered.set();
    go.wait();
    handled += message.view();
    socket.send(message);
  }};
  test_server.run([&](const Server& server) {
    const Frame goodbye = close_frame(1001, "the server is shutting down");
    Peer idle(server);
    Peer busy(server);
    busy.send(Frame{text, "a"});
    entered.wait();
    server.shutdown(1h);
    EXPECT_EQ(idle.receive(), goodbye);
    EXPECT_EQ(idle.ask(close_frame(1001)), Frame());
    go.set();
    EXPECT_EQ(busy.receive().payload, "a");
    EXPECT_EQ(busy.receive(), goodbye);
    EXPECT_EQ(busy.send(Frame{text, "b"}).ask(close_frame(1001)), Frame());
    server.join();
    EXPECT_EQ(test_server.closes, std::vector<std::string>(2, "1001 the server is shutting down"));
  });
  EXPECT_EQ(handled, "ab");
}

TEST(Shutdown, TheEndOfTheGraceCancelsHandlersAndStillSays1001) {
  TestServer test_server{.on_open = [](const Socket&) { sleep_for(1h); }};
  test_server.run([&](const Server& server) {
    Peer peer(server);
    server.shutdown(0s);
    server.join();
    EXPECT_EQ(test_server.closes, std::vector<std::string>{"1001 the server is shutting down (unclean)"});
    EXPECT_EQ(peer.receive(), close_frame(1001, "the server is shutting down"));
  });
}

TEST(Shutdown, AHandlerCannotWaitForItsOwnServer) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    test_server.on_open = [&](const Socket& socket) { socket.send(thrown_by([&] { server.join(); })); };
    EXPECT_PRED2(contains, Peer(server).receive().payload, "handler");
  });
}

TEST(Shutdown, ASocketIsNoRequestInFlightAndOutlastsTheIdleTimeout) {
  TestServer{.on_open = [](const Socket&) { sleep_for(5ms); }}.run(
      [](const Server& server) {
        Peer first(server);
        Peer second(server);
        EXPECT_EQ(second.status(), 101);
        EXPECT_EQ(first.ask({text, "x"}).payload, "x");
      },
      {.max_requests_in_flight = 1, .idle_timeout = 1ms});
}

}  // namespace
}  // namespace weft::test
