// Requests that the server refuses, and what that leaves of their connection.
#include <weft/io/gzip.hpp>
#include <weft/io/process.hpp>

#include "http2/fixture.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;

TEST_F(Http2, ABadRequestEndsOnlyItsOwnStream) {
  talk({.max_header_size = 1000, .max_body_size = 100}, [](Peer& peer) {
    const auto status = [&](int id) { return peer.finish(id).status(); };
    EXPECT_EQ(status(peer.get("/hello", {{"big", std::string(30 * kib, 'x')}})), 431);
    EXPECT_EQ(status(peer.get("/hello", {{"host", "other"}})), 400);
    EXPECT_EQ(status(peer.get("/%zz")), 400);
    EXPECT_EQ(status(peer.get("/hello", {{"expect", "more"}})), 417);
    EXPECT_EQ(status(peer.begin_post("/echo", {{"content-length", "101"}})), 413);
    EXPECT_EQ(status(peer.data(peer.begin_post("/echo"), std::string(101, 'x'), false)), 413);
    EXPECT_EQ(peer.finish(peer.get("/hello", {{"x", "a\r\nb: c"}})).reset, NGHTTP2_PROTOCOL_ERROR);
    EXPECT_EQ(peer.finish(peer.data(peer.begin_post("/echo"), std::string(100, 'x'), true)).body.size(), 100);
  });
}

TEST_F(Http2, AnAnsweredStreamIsResetOnlyIfItsClientDoesNotEndIt) {
  talk({.max_body_size = 100}, [](Peer& peer) {
    const int id = peer.begin_post("/echo", {{"content-length", "101"}});
    EXPECT_EQ(peer.finish(id).status(), 413);
    peer.data(id, std::string(101, 'x'), true);
    peer.sync();
    EXPECT_EQ(peer.received[id].reset, std::nullopt);
  });
  talk({.stall_timeout = 20ms}, [](Peer& peer) {
    const int id = peer.begin_post("/missing");
    peer.listen_until([&] { return peer.received[id].reset.has_value(); });
    EXPECT_EQ(peer.received[id].status(), 404);
    EXPECT_EQ(peer.received[id].reset, NGHTTP2_NO_ERROR);
  });
}

TEST_F(Http2, CurlSeesAnEarlyRefusal) {
  routes.post("/busy", [](Request&) { return Response(503); }, {.stream_body = true});
  serve({.max_body_size = mib}, [](const http::Server& server) {
    for (const auto& [path, status] : {std::pair{"/echo", "413"}, {"/busy", "503"}, {"/missing", "404"}}) {
      const auto curl =
          run_process({"curl", "-qsS", "--noproxy", "*", "--http2-prior-knowledge", "--data-binary", "@-",
                       "-o", "/dev/null", "-w", "%{http_code}", "http://" + server.address().text() + path},
                      {.input = std::string(8 * mib, 'x')});
      EXPECT_EQ(curl.output, status);
    }
  });
}

TEST_F(Http2, AHeadThatTheLibraryCannotTakeLosesNoOtherRequest) {
  const Fields one_long{{"big", std::string(70 * kib, '~')}};
  Fields many;
  for (int i = 0; i < 40; ++i) many.emplace_back("x" + std::to_string(i), std::string(10 * kib, '~'));
  for (const Fields& fields : {one_long, many}) {
    gate.reset();
    talk({.max_header_size = mib}, [&](Peer& peer) {
      const int slow = peer.get("/wait");
      const int upload = peer.begin_post("/echo");
      const int faulty = peer.get("/hello", fields);
      const int later = peer.data(peer.begin_post("/echo"), "dropped", true);
      EXPECT_EQ(peer.finish(faulty).status(), 431);
      EXPECT_EQ(peer.finish(peer.data(upload, "body", true)).body, "body");
      gate.set();
      EXPECT_EQ(peer.finish(slow).body, "through");
      while (peer.listen()) {
      }
      EXPECT_EQ(peer.goaways, (decltype(peer.goaways){{faulty, NGHTTP2_NO_ERROR}}));
      EXPECT_EQ(peer.received[later].status(), 0);
    });
  }
}

TEST_F(Http2, AHeadOfSeveralFramesMayArriveInPiecesButNotStall) {
  const Fields fields{{"a", std::string(60 * kib, '~')}, {"b", std::string(60 * kib, '~')}};
  talk({.max_header_size = mib}, [&](Peer& peer) {
    const std::string head = peer.head("GET", "/hello", fields);
    for (std::size_t at = 0; at < head.size(); at += 4099, sleep_for(100us)) peer.send(head.substr(at, 4099));
    EXPECT_EQ(peer.finish(1).body, "hello");
  });
  serve({.header_timeout = 200ms}, [&](const http::Server& server) {
    Peer peer(server, "");
    peer.send(preface() + peer.head("GET", "/hello", fields).substr(0, 20 * kib));
    EXPECT_TRUE(contains(read_to_end(peer.stream), big_endian(0) + big_endian(NGHTTP2_CANCEL)));
  });
}

TEST_F(Http2, OnlyTheMetadataOfGrpcMayHaveSpacesAroundItsValue) {
  routes.get("/show", [](Request& r) { return '[' + std::string(r.header("x").value_or("none")) + ']'; });
  talk({}, [](Peer& peer) {
    const Fields::value_type grpc{"content-type", "application/grpc"};
    EXPECT_EQ(peer.finish(peer.get("/show", {grpc, {"x", " a b "}})).body, "[a b]");
    EXPECT_EQ(peer.finish(peer.get("/show", {grpc, {"x", " "}})).body, "[]");
    EXPECT_EQ(peer.finish(peer.get("/show", {{"x", "a "}})).reset, NGHTTP2_PROTOCOL_ERROR);
    const Fields malformed{{"x", "a\r\nb: c "}, {"x y", "a "},       {"content-length", "0 "},
                           {"host", "test "},   {"upgrade", "h2c "}, {"transfer-encoding", "chunked "}};
    for (const auto& field : malformed)
      EXPECT_EQ(peer.finish(peer.get("/show", {grpc, field})).reset, NGHTTP2_PROTOCOL_ERROR) << field.first;
  });
}

TEST_F(Http2, AFilterRefusesOnTheHeadAlone) {
  routes.use([](Request& r, http::Next next) { return r.header("key") ? next() : Response(401); });
  talk({}, [](Peer& peer) {
    EXPECT_EQ(peer.finish(peer.begin_post("/echo", {{"content-length", "9999999"}})).status(), 401);
    const int id = peer.begin_post("/echo", {{"key", "1"}, {"content-encoding", "gzip"}});
    EXPECT_EQ(peer.finish(peer.data(id, gzip("text"), true)).body, "text");
  });
}

TEST_F(Http2, AHeadThatExpandsFarPastItsLimitIsNotReadToItsEnd) {
  talk({}, [](Peer& peer) {
    const Fields repeated(200, {"x", std::string(2 * kib, 'x')});
    EXPECT_EQ(peer.finish(peer.get("/hello", repeated)).reset, NGHTTP2_ENHANCE_YOUR_CALM);
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
  });
}

TEST_F(Http2, HandlersOutliveResetsUpToALimit) {
  talk({.max_streams = 2}, [&](Peer& peer) {
    for (int round = 0; round < 4; ++round) {
      const int id = peer.get("/wait");
      peer.sync();
      peer.send(frame(NGHTTP2_RST_STREAM, 0, id, big_endian(NGHTTP2_CANCEL)));
    }
    EXPECT_EQ(peer.finish(peer.get("/wait")).reset, NGHTTP2_REFUSED_STREAM);
    EXPECT_EQ(waiting, 4);
    gate.set();
    peer.sync();
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
  });
}

TEST_F(Http2, ABurstPastTheLimitInFlightGets503) {
  talk({.max_requests_in_flight = 2}, [&](Peer& peer) {
    std::string burst;
    for (int i = 0; i < 3; ++i) burst += peer.head("GET", "/wait");
    peer.send(burst);
    EXPECT_EQ(peer.finish(5).status(), 503);
    gate.set();
    EXPECT_EQ(peer.finish(1).status() + peer.finish(3).status(), 400);
  });
}

TEST_F(Http2, ALargeResponseIsInFlightUntilItHasBeenSent) {
  routes.get("/large", [](Request&) { return std::string(mib, 'x'); });
  serve({.max_requests_in_flight = 1}, [](const http::Server& server) {
    Peer peer(server, preface(100));
    const int id = peer.get("/large");
    peer.sync();
    EXPECT_EQ(peer.finish(peer.get("/large")).status(), 503);
    peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, big_endian(mib)));
    EXPECT_EQ(peer.finish(id).body.size(), mib);
    EXPECT_EQ(peer.finish(peer.get("/hello")).status(), 200);
  });
}

TEST_F(Http2, AnUploadThatWasAdmittedDoesNotCountAgainstItself) {
  talk({.max_requests_in_flight = 1}, [](Peer& peer) {
    const int id = peer.begin_post("/echo");
    peer.sync();
    EXPECT_EQ(peer.finish(peer.data(id, "kept", true)).body, "kept");
  });
}

TEST_F(Http2, UploadsThatAreDroppedAfterAnOversizedHeadLeaveRoomInTheConnectionsWindow) {
  talk({}, [](Peer& peer) {
    const int upload = peer.begin_post("/echo");
    peer.get("/hello", {{"big", std::string(70 * kib, '~')}});
    constexpr std::size_t dropped = 20;
    for (std::size_t i = 0; i < dropped; ++i)
      peer.data(peer.begin_post("/echo"), std::string(mib, 'x'), true);
    peer.sync();
    EXPECT_GT(peer.received[0].granted, (dropped + 1) * mib);
    EXPECT_EQ(peer.finish(peer.data(upload, "body", true)).body, "body");
  });
}

}  // namespace
}  // namespace weft::test
