// What clients can make a server buffer.
#include <deque>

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
      EXPECT_EQ(peer.received[peer.last].status(), i < 3 ? 0 : 503) << i;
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
      Peer peer(server, preface(100));
      std::size_t accepted = 0;
      for (int i = 0; i < 40; ++i) {
        peer.get("/page?size=" + std::to_string(size));
        peer.sync();
        accepted += peer.received[peer.last].status() == 200 ? size : 0;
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

TEST_F(Http2, UnreadStreamedResponsesCountTowardsTheBudget) {
  serve({.max_buffered_bytes = mib}, [&](const http::Server& server) {
    Peer peer(server, preface(100));
    for (int i = 0; i < 100; ++i) {
      peer.get("/endless");
      peer.sync();
    }
    EXPECT_LT(produced, mib + 64 * kib);
    EXPECT_EQ(peer.received[peer.last].status(), 503);

    // A stream that was admitted goes on at its client's pace.
    peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, 1, big_endian(mib)));
    peer.listen_until([&] { return peer.received[1].body.size() == 100 + mib; });
  });
}

TEST_F(Http2, StreamsThatFillUpAfterTheyWereAdmittedStopAtTheBudget) {
  routes.get("/later", [this](Request&) {
    gate.wait();
    return flow::range(0, 1000).map([this](int) {
      produced += 1000;
      return std::string(1000, 'x');
    });
  });
  serve({.max_buffered_bytes = mib}, [&](const http::Server& server) {
    Peer peer(server, preface(100));
    for (int i = 0; i < 100; ++i) peer.get("/later");
    peer.sync();
    gate.set();
    peer.listen_until([&] { return peer.received[peer.last].status() == 200; });
    for (std::size_t before = 0; std::exchange(before, produced) != produced;) peer.sync();
    EXPECT_LT(produced, mib + 100 * 2000);
  });
}

TEST_F(Http2, AClosedConnectionReturnsItsBudgetWhileAHandlerRunsOn) {
  routes.get("/page", [](Request& r) { return std::string(r.query<std::size_t>("size"), 'x'); });
  serve({.max_buffered_bytes = mib}, [&](const http::Server& server) {
    Peer other(server);
    const auto status = [&] { return other.finish(other.get("/page?size=400000")).status(); };
    {
      Peer peer(server, preface(100));
      peer.get("/wait");
      for (int i = 0; i < 12; ++i) peer.get("/page?size=65536");
      peer.sync();
      EXPECT_EQ(status(), 503);
    }
    EXPECT_TRUE(finishes_in(10s, [&] { await([&] { return status() == 200; }); }));
    gate.set();
  });
}

TEST_F(Http2, AnUnreadResponseDoesNotKeepItsRequestsHead) {
  if (sanitized) GTEST_SKIP() << "sanitizers keep what is freed";
  serve({}, [](const http::Server& server) {
    // Header compression sends each repeated field in one byte.
    for (const char* name : {"x", "cookie"}) {
      const Fields fields(7, {name, std::string(2 * kib, 'x')});
      std::deque<Peer> peers;
      const std::size_t before = resident_bytes();
      while (peers.size() < 32) {
        Peer& peer = peers.emplace_back(server, preface(0));
        for (int i = 0; i < 128; ++i) peer.get("/hello", fields);
        peer.sync();
      }
      EXPECT_LT(resident_bytes(), before + 24 * mib) << name;
    }
  });
}

TEST_F(Http2, MemoryThatIsReservedForABodyCountsWhileAFilterWaits) {
  routes.use([this](Request& r, http::Next next) {
    if (r.header("slow")) gate.wait();
    return next();
  });
  talk({.max_buffered_bytes = 4 * mib}, [&](Peer& peer) {
    const std::string length = std::to_string(mib);
    for (int i = 0; i < 3; ++i) {
      const int id = peer.begin_post("/echo", {{"content-length", length}, {"slow", "1"}});
      peer.data(id, std::string(80 * kib, 'x'), false);
    }
    const int id = peer.begin_post("/echo", {{"content-length", length}, {"expect", "100-continue"}});
    peer.listen_until([&] { return peer.received[id].status() != 0; });
    EXPECT_EQ(peer.received[id].status(), 503);
    gate.set();
  });
}

TEST_F(Http2, ABodyThatTricklesTimesOutOnlyIfItKeepsOthersOut) {
  simulated = true;
  for (const auto& [budget, status] : {std::pair{mib + mib / 4, 408}, {64 * mib, 200}}) {
    talk({.max_buffered_bytes = budget, .stall_timeout = 400ms}, [&](Peer& peer) {
      const int id = peer.begin_post("/echo", {{"content-length", std::to_string(mib)}});
      peer.data(id, std::string(mib - 50, 'x'), false);
      for (int i = 1; i <= 50; ++i, sleep_for(20ms)) peer.data(id, "x", i == 50);
      EXPECT_EQ(peer.finish(id).status(), status);
    });
  }
}

TEST_F(Http2, AResponseThatIsReadByteByByteIsResetOnlyIfItKeepsOthersOut) {
  simulated = true;
  routes.get("/large", [](Request&) { return std::string(mib, 'x'); });
  for (const std::size_t budget : {mib + mib / 4, 64 * mib}) {
    serve({.max_buffered_bytes = budget, .stall_timeout = 300ms}, [&](const http::Server& server) {
      Peer peer(server, preface(100));
      const int id = peer.get("/large");
      for (int i = 0; i < 60; ++i, sleep_for(20ms))
        peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, big_endian(1)));
      peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, big_endian(mib)));
      EXPECT_EQ(peer.finish(id).reset == NGHTTP2_CANCEL, budget < 2 * mib);
    });
  }
}

}  // namespace
}  // namespace weft::test
