// What clients can make a server buffer.
#include "http2/fixture.hpp"

namespace weft::test {
namespace {

using http::Request;

TEST_F(Http2, TheUploadsOfOneConnectionShareTheBudget) {
  talk({.max_buffered_bytes = 4 * mib}, [](Peer& peer) {
    const std::string part(512 * kib, 'x');
    for (int i = 0; i < 32; ++i) {
      peer.data(peer.begin_post("/echo", {{"content-length", std::to_string(2 * part.size())}}), part, false);
      peer.sync();
      EXPECT_EQ(peer.heard[peer.last].status(), i < 3 ? 0 : 503) << i;
    }
    EXPECT_EQ(peer.finish(peer.data(peer.begin_post("/echo"), "small", true)).body, "small");
    EXPECT_EQ(peer.finish(peer.data(1, part, true)).body.size(), mib);
  });
}

TEST_F(Http2, WhatAHandlerHasNotReadCountsTowardsTheBudget) {
  const auto late = [this](Request& r) {
    gate.wait();
    r.body_stream().count();
  };
  routes.post("/late", late, {.stream_body = true});
  talk({.max_buffered_bytes = 2 * mib}, [&](Peer& peer) {
    for (int i = 0; i < 3; ++i) peer.data(peer.begin_post("/late"), std::string(800 * kib, 'x'), true);
    peer.sync();
    gate.set();
    EXPECT_EQ(peer.finish(1).status() + peer.finish(3).status(), 2 * 204);
    EXPECT_EQ(peer.finish(5).status(), 503);
  });
}

TEST_F(Http2, UnreadResponsesOfAnySizeCountTowardsTheBudget) {
  routes.get("/page", [](Request& r) { return std::string(r.query<std::size_t>("size"), 'x'); });
  for (const std::size_t size : {50 * kib, 200 * kib}) {
    serve({.max_buffered_bytes = mib}, [&](const http::Server& server) {
      Peer peer(server, greeting(100));
      std::size_t accepted = 0;
      for (int i = 0; i < 40; ++i) {
        peer.get("/page?size=" + std::to_string(size));
        peer.sync();
        accepted += peer.heard[peer.last].status() == 200 ? size : 0;
      }
      EXPECT_TRUE(accepted > mib / 2 && accepted <= mib) << accepted;
      Peer other(server);
      EXPECT_EQ(other.finish(other.get("/hello")).body, "hello");
    });
  }
}

TEST_F(Http2, AnAnnouncedLengthTakesNoMemory) {
  talk({.max_body_size = SIZE_MAX}, [](Peer& peer) {
    const int id = peer.begin_post("/echo", {{"content-length", std::to_string(1ULL << 60)}});
    peer.data(id, "little", false);
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
  });
}

}  // namespace
}  // namespace weft::test
