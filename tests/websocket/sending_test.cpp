// Sending, its backpressure and its memory.
#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include <weft/event.hpp>

#include "io/pair.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using ws::Message;
using ws::Socket;

TEST(Sending, AClientThatDoesNotReadItsAnswersStopsItself) {
  for (const int kind : {binary, ping}) {
    TestServer test_server;
    test_server.run([&](const Server& server) {
      Peer peer(server);
      std::string frames;
      while (frames.size() < 30 * kib) frames += Frame{kind, noise(125)}.masked();
      EXPECT_LT(fill(peer.stream, frames), 128 * mib);
      EXPECT_TRUE(test_server.sockets.at(0).is_open());
      EXPECT_LT(test_server.sockets.at(0).queued(), 65 * kib);
      EXPECT_EQ(peer.receive().payload, noise(125));
      server.shutdown(0s);
      server.join();
      EXPECT_THROW(write_until_refused(peer.stream), std::system_error);
    });
  }
}

TEST(Sending, EachSenderKeepsItsOrderOnAnyLoopOrThread) {
  constexpr int count = 2000;
  Promise<Socket> opened;
  TestServer test_server{.on_open = [&](const Socket& socket) { opened.set_value(socket); }};
  on_loops(2, [&] {
    const Server server = http::listen({}, test_server.routes());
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
    TestServer test_server;
    std::jthread sender;
    test_server.on_open = [&](const Socket& socket) {
      sender = std::jthread([socket] {
        while (socket.wait_for_room()) socket.send("more");
      });
    };
    test_server.run([&](const Server& server) { EXPECT_EQ(Peer(server).receive().payload, "more"); });
    const Socket& socket = test_server.sockets.at(0);
    socket.close();
    EXPECT_FALSE(socket.send("late") || socket.wait_for_room());
    EXPECT_EQ(socket.queued(), 0);
  }
}

TEST(Sending, ASlowClientIsClosedAfterAnUnbrokenRunAndStallsNobody) {
  TestServer test_server{.options = {.max_send_queue = 100 * kib}};
  test_server.run([&](const Server& server) {
    Peer slow(server);
    Peer fast(server);
    const auto payload = [](int i) { return std::to_string(i) + std::string(60 * kib, ' '); };
    int accepted = 0;
    for (bool open = true; open; accepted += open ? 1 : 0) {
      const Message message = Message::text(payload(accepted));
      open = test_server.sockets.at(0).send(message);
      ASSERT_TRUE(test_server.sockets.at(1).send(message));
      ASSERT_EQ(fast.receive().payload, payload(accepted));
      ASSERT_LT(test_server.sockets[0].queued(), 161 * kib);
    }
    const std::string reason = "the client is too slow: more than 102400 bytes are queued";
    for (int i = 0; i < accepted; ++i) ASSERT_EQ(slow.receive().payload, payload(i));
    EXPECT_EQ(slow.receive(), close_frame(1008, reason));
    slow.send(close_frame(1008));
    EXPECT_EQ(test_server.await_close(), "1008 " + reason);
  });
}

TEST(Sending, AClientThatNeverReadsIsDroppedByEitherLimit) {
  for (const bool overflows : {true, false}) {
    TestServer test_server{.options = {.max_send_queue = mib, .answer_timeout = overflows ? 1ms : 1h}};
    test_server.on_open = [&](const Socket& socket) {
      EXPECT_TRUE(socket.send(Bytes(std::string(32 * mib, 'x'))));
      EXPECT_FALSE(overflows ? socket.send("more") : socket.wait_for_room());
    };
    test_server.run(
        [&](const Server& server) {
          const tcp::Stream deaf = tcp::connect(server.address());
          deaf.write(handshake());
          EXPECT_PRED2(contains, test_server.await_close(), overflows ? "too slow" : "timed out");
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
  TestServer test_server{.options = {.max_send_queue = 64 * mib}};
  test_server.on_message = [&](const Socket&, const Message&) { heard = true; };
  test_server.run([&](const Server& server) {
    Peer peer(server);
    const Socket socket = test_server.sockets.at(0);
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
  TestServer test_server{.on_message = [&](const Socket& socket, const Message&) {
    EXPECT_LE(socket.queued(), 64 * kib);
    socket.send(answer);
  }};
  test_server.run([&](const Server& server) {
    Peer peer(server);
    for (int i = 0; i < count; ++i) peer.send(Frame{text});
    for (int i = 0; i < count; ++i) ASSERT_EQ(peer.receive().kind, binary);
  });
}

TEST(Sending, WaitingForRoomCanBeCancelled) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    const Peer deaf(server);
    const Socket socket = test_server.sockets.at(0);
    socket.send(Bytes(std::string(32 * mib, 'x')));
    EXPECT_FALSE(finishes_in(2ms, [&] { socket.wait_for_room(); }));
    EXPECT_TRUE(socket.is_open());
  });
}

TEST(Memory, ABroadcastSharesItsBytes) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    std::vector<Peer> peers;
    while (peers.size() < 16) peers.emplace_back(server);
    const Message message = Message::binary(Bytes(std::string(16 * mib, 'x')));
    const std::size_t before = resident_bytes();
    for (const Socket& socket : test_server.sockets) EXPECT_TRUE(socket.send(message));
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
  TestServer test_server;
  test_server.sockets.reserve(2 * count);
  test_server.run([&](const Server& server) {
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
      while (test_server.sockets.size() < clients.size()) let_server_read();
    }
    EXPECT_LE(resident_bytes(), halfway + count * 1000);
    for (const int fd : clients) ::close(fd);
  });
}

}  // namespace
}  // namespace weft::test
