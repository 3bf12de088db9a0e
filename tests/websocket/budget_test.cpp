// How sockets share their server's `max_buffered_bytes`.
#include <malloc.h>

#include <deque>

#include "websocket/peer.hpp"

namespace weft::test {
namespace {

const std::string no_room = "the server has no room for this message now";

TEST(Budget, APartialMessageWithNoRoomClosesItsSocketAndSmallOnesGoOn) {
  TestServer().run(
      [](const http::Server& server) {
        const Frame large{binary, noise(3 * mib)};
        const std::string bytes = large.masked();
        std::deque<Peer> stalled;
        for (int i = 0; i < 2; ++i) {
          stalled.emplace_back(server).send(bytes.substr(0, bytes.size() - 1));
          for (int turn = 0; turn < 8; ++turn) let_server_read();
        }
        EXPECT_EQ(Peer(server).ask(large), close_frame(1013, no_room));
        EXPECT_EQ(Peer(server).ask({text, "small"}), (Frame{text, "small"}));
        for (Peer& peer : stalled) EXPECT_TRUE(peer.send(bytes.substr(bytes.size() - 1)).receive() == large);
        EXPECT_TRUE(Peer(server).ask(large) == large);
      },
      {.max_buffered_bytes = 8 * mib});
}

TEST(Budget, BoundsTheQueuesOfClientsThatDoNotRead) {
  for (const std::size_t size : {kib, 16 * kib, 256 * kib}) {
    TestServer test_server;
    test_server.run(
        [&](const http::Server& server) {
          Peer peer(server);
          std::size_t queued = 0;
          while (test_server.sockets[0].send(Bytes(std::string(size, 'x')))) queued += size;
          EXPECT_TRUE(queued > mib && queued <= 2 * mib) << queued;
          Frame frame;
          while ((frame = peer.receive()).kind == binary) queued -= frame.payload.size();
          EXPECT_EQ(queued, 0);
          EXPECT_EQ(frame, close_frame(1013, no_room));
          const Frame large{binary, noise(mib)};
          EXPECT_TRUE(Peer(server).ask(large) == large);
        },
        {.max_buffered_bytes = 2 * mib});
  }
}

TEST(Budget, CountsABroadcastOnce) {
  TestServer test_server;
  test_server.run(
      [&](const http::Server& server) {
        std::deque<Peer> peers;
        for (int i = 0; i < 8; ++i) peers.emplace_back(server);
        const Bytes news(noise(mib));
        for (const ws::Socket& socket : test_server.sockets) EXPECT_TRUE(socket.send(news));
        for (Peer& peer : peers) EXPECT_TRUE(peer.receive().payload == news.view());
      },
      {.max_buffered_bytes = 2 * mib});
}

TEST(Budget, AnAnnouncedLengthTakesNoMemory) {
  if (sanitized) GTEST_SKIP() << "sanitizers have their own allocator";
  TestServer().run([](const http::Server& server) {
    const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::string start = Frame{binary, std::string(8 * mib, 'x')}.masked().substr(0, 100);
    std::deque<Peer> peers;
    const std::size_t before = allocated();
    for (int i = 0; i < 16; ++i) peers.emplace_back(server).send(start);
    let_server_read();
    EXPECT_LT(allocated(), before + 8 * mib);
  });
}

TEST(Budget, AMessageThatTricklesIsRefusedOnlyIfItKeepsOthersOut) {
  const Frame large{binary, noise(mib)};
  const std::string bytes = large.masked();
  for (const auto& [budget, answer] :
       {std::pair{mib + mib / 4, close_frame(1013, no_room)}, {64 * mib, large}}) {
    TestServer{.options = {.ping_interval = 100ms}, .simulated = true}.run(
        [&](const http::Server& server) {
          Peer peer(server);
          peer.send(bytes.substr(0, bytes.size() - 50));
          for (std::size_t at = bytes.size() - 50; at < bytes.size(); ++at, sleep_for(20ms))
            peer.send(bytes.substr(at, 1));
          Frame frame;
          while ((frame = peer.receive()).kind == ping) {
          }
          EXPECT_TRUE(frame == answer) << budget;
        },
        {.max_buffered_bytes = budget, .stall_timeout = 400ms});
  }
}

}  // namespace
}  // namespace weft::test
