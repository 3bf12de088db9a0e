// Handlers, sending, backpressure and the server's end.
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include <weft/event.hpp>

#include "io/pair.hpp"
#include "support/certificates.hpp"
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
  Stage stage{.on_message = [](const Socket&, const Message&) { throw std::runtime_error("a secret"); }};
  stage.run([&](const Server& server) {
    Peer peer(server);
    EXPECT_EQ(peer.send(Frame{text}).ask({text}), close_frame(1011));
    peer.send(close_frame(1011));
    EXPECT_EQ(stage.await_close(), "1011 ");
  });
  ASSERT_EQ(reports.lines().size(), 1);
  EXPECT_PRED2(contains, reports.lines()[0], "a secret");
}

TEST(Handlers, TheirTasksEndBeforeTheCloseHandler) {
  Stage stage;
  bool ended = false;
  stage.on_open = [&](const Socket& socket) {
    spawn([&, socket] {
      const auto end = defer([&] { ended = stage.closes.empty(); });
      socket.send("from a task");
      sleep_for(1h);
    }).detach();
  };
  stage.run([&](const Server& server) {
    EXPECT_EQ(Peer(server).receive().payload, "from a task");
    stage.await_close();
    EXPECT_TRUE(ended);
  });
}

TEST(Handlers, ASlowOneClosesTheWindowAndLosesNothing) {
  Event go;
  std::size_t handled = 0;
  Stage stage{.on_message = [&](const Socket&, const Message&) {
    go.wait();
    ++handled;
  }};
  stage.run([&](const Server& server) {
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
  Stage stage{.on_message = [&](const Socket& socket, const Message& message) {
    go.wait();
    socket.send(message);
  }};
  stage.run([&](const Server& server) {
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
  Stage stage{.on_open = [](const Socket& socket) {
    socket.send(Bytes(noise(mib)));
    sleep_for(1h);
  }};
  stage.run([&](const Server& server) {
    Peer peer(server, handshake() + Frame{ping, "1"}.masked());
    EXPECT_EQ(peer.receive().payload.size(), mib);
    EXPECT_EQ(peer.receive(), (Frame{pong, "1"}));
  });
}

TEST(Handlers, AClientIsNotBlamedForASilenceThatOneCauses) {
  Stage stage{.options = {.ping_interval = 1ms, .answer_timeout = 1ms}};
  stage.on_open = [](const Socket&) { sleep_for(1h); };
  stage.run([&](const Server& server) {
    // All of it is there before the first ping is due.
    const Peer peer(server, handshake() + Frame{text}.masked());
    sleep_for(30ms);
    EXPECT_TRUE(stage.sockets.at(0).is_open());
  });
}

TEST(Sending, AClientThatDoesNotReadItsAnswersStopsItself) {
  for (const int kind : {binary, ping}) {
    Stage stage;
    stage.run([&](const Server& server) {
      Peer peer(server);
      std::string frames;
      while (frames.size() < 30 * kib) frames += Frame{kind, noise(125)}.masked();
      EXPECT_LT(fill(peer.stream, frames), 128 * mib);
      EXPECT_TRUE(stage.sockets.at(0).is_open());
      EXPECT_LT(stage.sockets.at(0).queued(), 65 * kib);
      EXPECT_EQ(peer.receive().payload, noise(125));
      server.shutdown(0s);
      server.join();
      EXPECT_THROW(peer.stream.close(), std::system_error);
    });
  }
}

TEST(Sending, EachSenderKeepsItsOrderOnAnyLoopOrThread) {
  constexpr int count = 2000;
  Promise<Socket> opened;
  Stage stage{.on_open = [&](const Socket& socket) { opened.set_value(socket); }};
  on_loops(2, [&] {
    const Server server = http::listen({}, stage.routes());
    Peer peer(server);
    const Socket socket = opened.future().get();
    const auto send = [&](char name) {
      for (int i = 0; i < count; ++i) {
        EXPECT_TRUE(socket.wait_for_room() &&
                    socket.send(name + std::to_string(i) + std::string(i % 9 * 600, ' ')));
      }
    };
    const Task<> senders[] = {spawn_on(0, [&] { send(0); }), spawn_on(1, [&] { send(1); }),
                              spawn([&] { blocking([&] { send(2); }); })};
    int next[3] = {};
    for (int i = 0; i < 3 * count; ++i) {
      const std::string payload = peer.receive().payload;
      EXPECT_EQ(std::stoi(payload.substr(1)), next[static_cast<unsigned char>(payload.at(0))]++);
    }
  });
}

TEST(Sending, AHandleOutlivesTheSocketAndTheRuntime) {
  for (int round = 0; round < 10; ++round) {
    Stage stage;
    std::jthread sender;
    stage.on_open = [&](const Socket& socket) {
      sender = std::jthread([socket] {
        while (socket.wait_for_room()) socket.send("more");
      });
    };
    stage.run([&](const Server& server) { EXPECT_EQ(Peer(server).receive().payload, "more"); });
    const Socket& socket = stage.sockets.at(0);
    socket.close();
    EXPECT_FALSE(socket.send("late") || socket.wait_for_room());
    EXPECT_EQ(socket.queued(), 0);
  }
}

TEST(Sending, ASlowClientIsClosedAfterAnUnbrokenRunAndStallsNobody) {
  Stage stage{.options = {.max_send_queue = 100 * kib}};
  stage.run([&](const Server& server) {
    Peer slow(server);
    Peer fast(server);
    const auto payload = [](int i) { return std::to_string(i) + std::string(60 * kib, ' '); };
    int accepted = 0;
    for (bool open = true; open; accepted += open ? 1 : 0) {
      const Message message = Message::text(payload(accepted));
      open = stage.sockets.at(0).send(message);
      ASSERT_TRUE(stage.sockets.at(1).send(message));
      ASSERT_EQ(fast.receive().payload, payload(accepted));
      ASSERT_LT(stage.sockets[0].queued(), 161 * kib);
    }
    const std::string reason = "the client is too slow: more than 102400 bytes are queued";
    for (int i = 0; i < accepted; ++i) ASSERT_EQ(slow.receive().payload, payload(i));
    EXPECT_EQ(slow.receive(), close_frame(1008, reason));
    slow.send(close_frame(1008));
    EXPECT_EQ(stage.await_close(), "1008 " + reason);
  });
}

TEST(Sending, AClientThatNeverReadsIsDroppedByEitherLimit) {
  for (const bool overflows : {true, false}) {
    Stage stage{.options = {.max_send_queue = mib, .answer_timeout = overflows ? 1ms : 1h}};
    stage.on_open = [&](const Socket& socket) {
      EXPECT_TRUE(socket.send(Bytes(std::string(32 * mib, 'x'))));
      EXPECT_FALSE(overflows ? socket.send("more") : socket.wait_for_room());
    };
    stage.run(
        [&](const Server& server) {
          const tcp::Stream deaf = tcp::connect(server.address());
          deaf.write(handshake());
          EXPECT_PRED2(contains, stage.await_close(), overflows ? "too slow" : "timed out");
        },
        {.stall_timeout = overflows ? 1h : 20ms});
  }
}

struct Numbers {
  void on_open(const ws::Socket& socket) const {
    weft::spawn([socket] {
      for (long i = 0; socket.wait_for_room(); ++i) socket.send(std::to_string(i));
    }).detach();
  }
  void on_message(const ws::Socket&, const ws::Message&) const {}
};

TEST(Sending, AnEndlessProducerLeavesRoomForTheClientsClose) {
  http::Router routes;
  routes.get("/ws", [](http::Request& request) { return ws::upgrade(request, Numbers{}); });
  on_loops(1, [&] {
    const Server server = http::listen({}, routes);
    Peer peer(server);
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(peer.receive().payload, std::to_string(i));
    const std::string goodbye = "\x88\x02\x03\xe8";
    EXPECT_TRUE(peer.send(close_frame(1000)).stream.read_all().view().ends_with(goodbye));
  });
}

TEST(Sending, AClientThatReadsIsHeardThoughItsQueueIsKeptFull) {
  const Message block = Message::binary(Bytes(noise(100 * kib)));
  bool heard = false;
  Stage stage{.options = {.max_send_queue = 64 * mib}};
  stage.on_message = [&](const Socket&, const Message&) { heard = true; };
  stage.run([&](const Server& server) {
    Peer peer(server);
    const Socket socket = stage.sockets.at(0);
    for (int i = 0; i < 1000 && !heard; ++i) {
      while (socket.queued() < 24 * mib) ASSERT_TRUE(socket.send(block));
      if (i == 0) peer.send(Frame{text, "less, please"});
      ASSERT_EQ(peer.receive().payload.size(), block.bytes().size());
    }
    EXPECT_TRUE(heard);
  });
}

TEST(Sending, AnswersToPipelinedRequestsDoNotPileUp) {
  constexpr int count = 100;
  const Message answer = Message::binary(Bytes(noise(300 * kib)));
  Stage stage{.on_message = [&](const Socket& socket, const Message&) {
    EXPECT_LE(socket.queued(), 64 * kib);
    socket.send(answer);
  }};
  stage.run([&](const Server& server) {
    Peer peer(server);
    for (int i = 0; i < count; ++i) peer.send(Frame{text});
    for (int i = 0; i < count; ++i) ASSERT_EQ(peer.receive().kind, binary);
  });
}

TEST(Sending, WaitingForRoomCanBeCancelled) {
  Stage stage;
  stage.run([&](const Server& server) {
    const Peer deaf(server);
    const Socket socket = stage.sockets.at(0);
    socket.send(Bytes(std::string(32 * mib, 'x')));
    EXPECT_FALSE(finishes_in(2ms, [&] { socket.wait_for_room(); }));
    EXPECT_TRUE(socket.is_open());
  });
}

TEST(Memory, ABroadcastSharesItsBytes) {
  Stage stage;
  stage.run([&](const Server& server) {
    std::vector<Peer> peers;
    while (peers.size() < 16) peers.emplace_back(server);
    const Message message = Message::binary(Bytes(std::string(16 * mib, 'x')));
    const std::size_t before = resident_bytes();
    for (const Socket& socket : stage.sockets) EXPECT_TRUE(socket.send(message));
    let_server_read();
    EXPECT_LT(resident_bytes(), before + 64 * mib);
  });
}

TEST(Memory, AnIdleSocketTakesAtMost1KB) {
  if (sanitized) GTEST_SKIP() << "sanitizers have their own allocator";
  constexpr std::size_t count = 1000;
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &descriptors), 0);
  Stage stage;
  stage.sockets.reserve(2 * count);
  stage.run([&](const Server& server) {
    // The clients are bare descriptors, and the first half pays for what is set up once.
    const std::string request = handshake() + Frame{binary, noise(5 * kib)}.masked();
    std::vector<int> clients;
    std::size_t halfway = 0;
    clients.reserve(2 * count);
    while (clients.size() < 2 * count) {
      if (clients.size() == count) halfway = resident_bytes();
      const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}, {}};
      const int fd = clients.emplace_back(::socket(AF_INET, SOCK_STREAM, 0));
      ASSERT_EQ(::connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
      ASSERT_EQ(::write(fd, request.data(), request.size()), request.size());
      while (stage.sockets.size() < clients.size()) let_server_read();
    }
    EXPECT_LE(resident_bytes(), halfway + count * 1000);
    for (const int fd : clients) ::close(fd);
  });
}

TEST(RealClient, TheWsPackageIsServedInTheClearAndOverTls) {
  const Authority authority;
  Stage stage{.options = {.subprotocols = {"echo"}, .ping_interval = 5ms}};
  stage.run([&](const Server& clear) {
    const Server secure = http::listen({.tls = authority.issue().credentials()}, stage.routes());
    run_process({"node", WEFT_CLIENT, authority.pem(), "ws://" + clear.address().text() + "/ws",
                 "wss://" + secure.address().text() + "/ws"},
                {.environment = {{"NODE_PATH", "/usr/share/nodejs"}}});
  });
  EXPECT_EQ(stage.closes, std::vector<std::string>(2, "4000 done"));
}

TEST(Tls, AViolationAndAShutdownBothEndWithACloseFrame) {
  const Authority authority;
  Stage().run(
      [&](const Server& server) {
        const auto connect = [&] {
          return tls::connect("127.0.0.1", server.port(), {.trust = authority.trust()});
        };
        Peer wrong(connect(), handshake());
        EXPECT_EQ(wrong.ask({text, "\xff"}), close_frame(1007, "a text message is not UTF-8"));
        EXPECT_EQ(wrong.receive(), Frame());
        Peer idle(connect(), handshake());
        server.shutdown(0s);
        EXPECT_EQ(idle.receive(), close_frame(1001, "the server is shutting down"));
        EXPECT_EQ(idle.receive(), Frame());
      },
      {.tls = authority.issue().credentials()});
}

TEST(Tls, APageThatCameInTheClearIsAnotherOrigin) {
  const Authority authority;
  Stage().run(
      [&](const Server& server) {
        const auto status = [&](const std::string& origin) {
          return Peer(tls::connect("127.0.0.1", server.port(), {.trust = authority.trust()}),
                      handshake("Origin: " + origin + "\r\n"))
              .status();
        };
        EXPECT_EQ(status("https://test"), 101);
        EXPECT_EQ(status("http://test"), 403);
      },
      {.tls = authority.issue().credentials()});
}

TEST(Shutdown, ABusyClientIsToldAtOnceAndLosesNoMessage) {
  constexpr int count = 40;
  Event first;
  Event rest;
  int handled = 0;
  Stage stage{.options = {.answer_timeout = 1ms}};
  stage.on_message = [&](const Socket&, const Message&) { (handled++ == 0 ? first : rest).wait(); };
  stage.run([&](const Server& server) {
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
    stage.await_close();
    first.set();
    EXPECT_EQ(peer.receive(), goodbye);
    sleep_for(10ms);
    rest.set();
    server.join();
    EXPECT_EQ(stage.closes.at(1), "1001 the server is shutting down");
    EXPECT_EQ(handled, count);
  });
}

TEST(Shutdown, WhatACancelledHandlerThrowsIsReported) {
  const Reports reports;
  Stage{.on_open = [](const Socket&) {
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
  Stage stage{.on_message = [&](const Socket& socket, const Message& message) {
    entered.set();
    go.wait();
    handled += message.view();
    socket.send(message);
  }};
  stage.run([&](const Server& server) {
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
    EXPECT_EQ(stage.closes, std::vector<std::string>(2, "1001 the server is shutting down"));
  });
  EXPECT_EQ(handled, "ab");
}

TEST(Shutdown, TheEndOfTheGraceCancelsHandlersAndStillSays1001) {
  Stage stage{.on_open = [](const Socket&) { sleep_for(1h); }};
  stage.run([&](const Server& server) {
    Peer peer(server);
    server.shutdown(0s);
    server.join();
    EXPECT_EQ(stage.closes, std::vector<std::string>{"1001 the server is shutting down (unclean)"});
    EXPECT_EQ(peer.receive(), close_frame(1001, "the server is shutting down"));
  });
}

TEST(Shutdown, AHandlerCannotWaitForItsOwnServer) {
  Stage stage;
  stage.run([&](const Server& server) {
    stage.on_open = [&](const Socket& socket) { socket.send(thrown_by([&] { server.join(); })); };
    EXPECT_PRED2(contains, Peer(server).receive().payload, "handler");
  });
}

TEST(Shutdown, ASocketIsNoRequestInFlightAndOutlastsTheIdleTimeout) {
  Stage{.on_open = [](const Socket&) { sleep_for(5ms); }}.run(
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
