// Windows as backpressure, and fairness between streams.
#include "http2/fixture.hpp"

namespace weft::test {
namespace {

using http::Request;

TEST_F(Http2, LongResponsesHoldUpNoLaterOne) {
  const Bytes large(std::string(8 * mib, 'x'));
  routes.get("/whole", [&](Request&) { return Bytes(large); });
  routes.get("/pieces", [&](Request&) { return flow::of(large); });
  for (const char* path : {"/whole", "/pieces"}) {
    talk({}, [&](Peer& peer) {
      const std::string first = peer.head("GET", path);
      peer.send(first + peer.head("GET", "/hello"));
      EXPECT_EQ(peer.finish(3).body, "hello");
      EXPECT_LT(peer.received[1].body.size(), mib) << path;
      EXPECT_EQ(peer.finish(1).body.size(), large.size());
    });
  }
}

TEST_F(Http2, AShutWindowStopsTheProducerAndAResetEndsIt) {
  serve({}, [&](const http::Server& server) {
    Peer peer(server, preface(5000));
    const int id = peer.get("/endless");
    peer.listen_until([&] { return peer.received[id].body.size() == 5000; });
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
    peer.sync();
    EXPECT_LT(produced, 80 * kib);
    peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, big_endian(mib)));
    peer.listen_until([&] { return peer.received[id].body.size() == 5000 + mib; });
    EXPECT_LT(produced, mib + 80 * kib);
    peer.send(frame(NGHTTP2_RST_STREAM, 0, id, big_endian(NGHTTP2_CANCEL)));
    flow_ended.wait();
  });
}

TEST_F(Http2, AClientThatGrantsMuchButReadsNothingStopsTheProducer) {
  serve({}, [&](const http::Server& server) {
    {
      Peer peer(server);
      peer.get("/endless");
      for (std::size_t before = 1; std::exchange(before, produced) != produced;) sleep_for(50ms);
      EXPECT_LT(produced, 64 * mib);
    }
    flow_ended.wait();
  });
}

TEST_F(Http2, AStreamsWindowReopensOnlyAsItsHandlerReads) {
  const auto count = [this](Request& r) {
    gate.wait();
    return std::to_string(
        r.body_stream().reduce(0UL, [](auto sum, const Bytes& b) { return sum + b.size(); }));
  };
  routes.post("/count", count, {.stream_body = true});
  talk({.max_body_size = 10}, [&](Peer& peer) {
    const int id = peer.data(peer.begin_post("/count"), std::string(mib, 'x'), false);
    EXPECT_EQ(peer.finish(peer.data(peer.begin_post("/echo"), "other", true)).body, "other");
    EXPECT_EQ(peer.received[id].granted, 0);
    gate.set();
    peer.listen_until([&] { return peer.received[id].granted == mib; });
    EXPECT_EQ(peer.finish(peer.data(id, std::string(mib, 'x'), true)).body, std::to_string(2 * mib));
  });
}

}  // namespace
}  // namespace weft::test
