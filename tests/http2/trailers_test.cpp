// Trailers in both directions.
#include "http2/fixture.hpp"

namespace weft::test {
namespace {

/// A last frame with `count` literal fields.
std::string trailers(int stream, const std::string& name, int count = 1) {
  std::string block;
  for (int i = 0; i < count; ++i)
    block += std::string{'\0', static_cast<char>(name.size())} + name +
             "\1"
             "7";
  return frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM, stream, block);
}

TEST_F(Http2, PassesTrailersToTheHandler) {
  routes.post("/sum",
              [](http::Request& r) { return std::string(r.body()) + std::string(r.trailers().text()); });
  talk({.max_header_size = 300}, [](Peer& peer) {
    const std::string head = peer.head("POST", "/sum", {}, false);
    peer.send(head + frame(NGHTTP2_DATA, 0, peer.last, "ab") + trailers(peer.last, "sum"));
    EXPECT_EQ(peer.finish(peer.last).body, "absum: 7\r\n");

    peer.data(peer.begin_post("/sum"), "cd", false);
    peer.sync();
    peer.send(trailers(peer.last, "sum"));
    EXPECT_EQ(peer.finish(peer.last).body, "cdsum: 7\r\n");

    peer.send(trailers(peer.begin_post("/sum"), "sum", 100));
    EXPECT_EQ(peer.finish(peer.last).status(), 431);
    peer.send(trailers(peer.begin_post("/sum"), ":path"));
    EXPECT_EQ(peer.finish(peer.last).reset, NGHTTP2_PROTOCOL_ERROR);
  });
}

TEST_F(Http2, StreamsBothWaysAtOnceAndEndsWithTrailers) {
  const auto relay = [](http::Request& request) {
    return http::Response(request.body_stream()).flush_head().set_trailers([request] {
      return http::Fields{{"Sum", std::string(request.trailers().find("sum").value_or("none"))}};
    });
  };
  routes.post("/duplex", relay, {.stream_body = true});
  talk({}, [](Peer& peer) {
    const int id = peer.begin_post("/duplex");
    const Received& got = peer.received[id];
    peer.listen_until([&] { return got.status() == 200; });
    peer.data(id, "ab", false);
    peer.listen_until([&] { return got.body == "ab"; });
    EXPECT_FALSE(got.fields.contains("sum"));
    peer.send(trailers(id, "sum"));
    EXPECT_EQ(peer.finish(id).fields.at("sum"), "7");
    EXPECT_FALSE(got.reset);

    const std::string large = noise(300'000);
    const Received& long_one = peer.finish(peer.data(peer.begin_post("/duplex"), large, true));
    EXPECT_TRUE(long_one.body == large);
    EXPECT_EQ(long_one.fields.at("sum"), "none");
  });
}

}  // namespace
}  // namespace weft::test
