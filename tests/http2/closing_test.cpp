// Timeouts, shutdown and broken connections.
#include "http2/fixture.hpp"

namespace weft::test {
namespace {

using http::Request;

TEST_F(Http2, EachWaitForTheClientHasItsLimit) {
  simulated = true;
  serve({.stall_timeout = 50ms}, [&](const http::Server& server) {
    Peer peer(server, preface(100));
    EXPECT_EQ(peer.finish(peer.begin_post("/echo")).status(), 408);
    EXPECT_EQ(peer.finish(peer.begin_post("/relay")).status(), 408);
    EXPECT_EQ(peer.finish(peer.get("/endless")).reset, NGHTTP2_CANCEL);
    flow_ended.wait();
  });
  serve({.header_timeout = 200ms}, [](const http::Server& server) {
    Peer peer(server, "");
    peer.send(preface() + peer.head("GET", "/hello").substr(0, 12));
    peer.answers_pings = false;
    while (!peer.stream.read().empty()) {
    }
  });
  talk({.idle_timeout = 300ms}, [&](Peer& peer) {
    const int id = peer.get("/wait");
    sleep_for(400ms);
    gate.set();
    EXPECT_EQ(peer.finish(id).body, "through");
    EXPECT_TRUE(peer.goaways.empty());
    while (peer.listen()) {
    }
    EXPECT_EQ(peer.goaways, (decltype(peer.goaways){{1, NGHTTP2_NO_ERROR}}));
  });
}

TEST_F(Http2, AShutdownAnswersWhatWasSentBeforeItsWarningArrived) {
  routes.get("/events",
             [](Request&) { return http::events(flow::interval(1h).map([](auto) { return "tick"; })); });
  serve({}, [&](const http::Server& server) {
    {
      Peer peer(server);
      const int slow = peer.get("/wait");
      const int events = peer.get("/events");
      peer.sync();
      server.shutdown(100s);
      peer.listen_until([&] { return !peer.goaways.empty(); });
      EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
      EXPECT_TRUE(peer.finish(events).ended);
      peer.listen_until([&] { return peer.goaways.size() == 2; });
      EXPECT_EQ(peer.goaways[1].first, peer.last);
      gate.set();
      EXPECT_EQ(peer.finish(slow).body, "through");
      EXPECT_FALSE(peer.listen());
    }
    server.join();
  });
}

TEST_F(Http2, ManyResetsRetireTheConnectionAndLoseNoRequest) {
  int handled = 0;
  routes.get("/count", [&](Request&) { return std::to_string(++handled); });
  talk({}, [&](Peer& peer) {
    const int slow = peer.get("/wait");
    for (int round = 1; peer.goaways.empty(); ++round) {
      ASSERT_LT(round, 100);
      std::string frames;
      for (int i = 0; i < 60; ++i) {
        frames += peer.head("GET", "/hello");
        frames += frame(NGHTTP2_RST_STREAM, 0, peer.last, big_endian(NGHTTP2_CANCEL));
      }
      peer.send(frames + peer.head("GET", "/count"));
      peer.sync();
      EXPECT_EQ(handled, round);
      EXPECT_EQ(peer.received[peer.last].body, std::to_string(round));
    }
    EXPECT_EQ(peer.goaways.back(), (std::pair<std::uint32_t, std::uint32_t>(peer.last, NGHTTP2_NO_ERROR)));
    gate.set();
    EXPECT_EQ(peer.finish(slow).body, "through");
  });
}

TEST_F(Http2, ARequestThatTheLastGoawayLeavesOutNeverRuns) {
  serve({}, [&](const http::Server& server) {
    Peer peer(server);
    peer.answers_pings = false;
    const int slow = peer.get("/wait");
    peer.sync();
    server.shutdown(100s);
    peer.listen_until([&] { return !peer.goaways.empty(); });
    peer.send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, std::string(8, '\0')) + peer.head("GET", "/wait"));
    peer.sync();
    EXPECT_EQ(peer.goaways.back().first, slow);
    EXPECT_EQ(waiting, 1);
    gate.set();
    EXPECT_EQ(peer.finish(slow).body, "through");
  });
}

TEST_F(Http2, TheEndOfTheGraceCancelsHandlers) {
  serve({}, [&](const http::Server& server) {
    Peer peer(server);
    peer.get("/wait");
    peer.get("/endless");
    peer.begin_post("/echo");
    peer.listen_until([&] { return waiting == 1 && produced > 0; });
    server.shutdown(10ms);
    server.join();
    EXPECT_TRUE(flow_ended.is_set());
  });
}

TEST_F(Http2, ABrokenFrameEndsTheConnectionWithItsCause) {
  talk({}, [](Peer& peer) {
    peer.send(frame(NGHTTP2_DATA, 0, 0, "x"));
    while (peer.listen()) {
    }
    EXPECT_EQ(peer.goaways, (decltype(peer.goaways){{0, NGHTTP2_PROTOCOL_ERROR}}));
  });
}

}  // namespace
}  // namespace weft::test
