#include <algorithm>
#include <string>

#include <weft/event.hpp>
#include <weft/flow.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/process.hpp>

#include "http2/peer.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;

/// The routes that most tests use, and what their handlers have seen.
struct Http2 : ::testing::Test {
  Http2() {
    routes.get("/hello", [](Request&) { return "hello"; });
    routes.any("/echo", [](Request& r) { return r.body(); });
    routes.post("/relay", [](Request& r) { return Response(r.body_stream()); }, {.stream_body = true});
    routes.get("/wait", [this](Request&) {
      ++waiting;
      gate.wait();
      return "through";
    });
    routes.get("/endless", [this](Request&) {
      return Response(flow::generate([this] {
        return Generator<std::string>([this](Yield<std::string>& give) {
          const auto note = defer([this] { flow_ended.set(); });
          for (;; produced += 1000) give(std::string(1000, 'x'));
        });
      }));
    });
  }

  void serve(const http::ServerOptions& options, ext::FunctionRef<void(const http::Server&)> body) {
    on_loops(1, [&] { body(http::listen(options, routes)); });
  }
  void talk(const http::ServerOptions& options, ext::FunctionRef<void(Peer&)> body) {
    serve(options, [&](const http::Server& server) {
      Peer peer(server);
      body(peer);
    });
  }

  http::Router routes;
  Event gate;
  Event flow_ended;
  int waiting = 0;
  std::size_t produced = 0;
};

TEST_F(Http2, HandlersSeeTheRequestThatHttp11WouldGiveThem) {
  routes.get("/a b", [](Request& r) {
    EXPECT_EQ(r.version(), http::Version::http2);
    return Response(std::string(r.host()) + '|' + *r.query("q") + '|' + std::string(r.headers().text()))
        .add_header("X-Mixed-Case", "Kept")
        .add_header("Keep-Alive", "timeout=5")
        .add_header("X-Long", std::string(60 * kib, 'l'))
        .add_header("X-Longer", std::string(60 * kib, 'm'));
  });
  talk({}, [](Peer& peer) {
    const int id = peer.get("/a%20b?q=1", {{"cookie", "a=1"}, {"x", "y"}, {"cookie", "b=2"}});
    Heard reply = peer.finish(id);
    EXPECT_EQ(reply.body, "test|1|x: y\r\ncookie: a=1; b=2\r\nhost: test\r\n");
    EXPECT_EQ(reply.fields["x-mixed-case"], "Kept");
    EXPECT_EQ(reply.fields["x-longer"].size(), 60 * kib);
    EXPECT_EQ(reply.fields["content-length"], std::to_string(reply.body.size()));
    EXPECT_TRUE(reply.fields.contains("date") && !reply.fields.contains("keep-alive"));
  });
}

TEST_F(Http2, HeadAndEmptyStatusesHaveNoBody) {
  routes.get("/none", [](Request&) {});
  talk({}, [](Peer& peer) {
    peer.send(peer.head("HEAD", "/hello"));
    EXPECT_EQ(peer.finish(1).body, "");
    EXPECT_EQ(peer.heard[1].fields["content-length"], "5");
    EXPECT_EQ(peer.finish(peer.get("/none")).status(), 204);
    EXPECT_FALSE(peer.heard[3].fields.contains("content-length"));
    EXPECT_EQ(peer.finish(peer.get("/missing")).status(), 404);
  });
}

TEST_F(Http2, AConversationMayBeSplitAtEveryByte) {
  serve({}, [](const http::Server& server) {
    for (std::size_t cut = 1, size = 2; cut < size; ++cut) {
      Peer peer(server, "");
      std::string all = greeting() + peer.head("POST", "/echo", {{"content-length", "4"}}, false);
      all += frame(NGHTTP2_DATA, 0, 1, "bo") + frame(NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, 1, "dy");
      size = all.size();
      peer.send(all.substr(0, cut));
      sleep_for(200us);
      peer.send(all.substr(cut));
      ASSERT_EQ(peer.finish(1).body, "body") << cut;
    }
  });
}

TEST_F(Http2, AWaitingHandlerHoldsUpNoOtherRequest) {
  talk({}, [&](Peer& peer) {
    const int slow = peer.get("/wait");
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
    EXPECT_EQ(peer.heard[slow].status(), 0);
    gate.set();
    EXPECT_EQ(peer.finish(slow).body, "through");
  });
}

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
    EXPECT_EQ(peer.heard[id].reset, std::nullopt);
  });
  talk({.stall_timeout = 20ms}, [](Peer& peer) {
    const int id = peer.begin_post("/missing");
    peer.listen_until([&] { return peer.heard[id].reset.has_value(); });
    EXPECT_EQ(peer.heard[id].status(), 404);
    EXPECT_EQ(peer.heard[id].reset, NGHTTP2_NO_ERROR);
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
      EXPECT_EQ(peer.heard[later].status(), 0);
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
    peer.send(greeting() + peer.head("GET", "/hello", fields).substr(0, 20 * kib));
    EXPECT_TRUE(contains(read_to_end(peer.stream), big_endian(0) + big_endian(NGHTTP2_CANCEL)));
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

TEST_F(Http2, AHeadThatExpandsFarPastItsLimitIsNotReadToItsEnd) {
  talk({}, [](Peer& peer) {
    const Fields repeated(200, {"x", std::string(2 * kib, 'x')});
    EXPECT_EQ(peer.finish(peer.get("/hello", repeated)).reset, NGHTTP2_ENHANCE_YOUR_CALM);
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
  });
}

TEST_F(Http2, AnAnnouncedLengthTakesNoMemory) {
  talk({.max_body_size = SIZE_MAX}, [](Peer& peer) {
    const int id = peer.begin_post("/echo", {{"content-length", std::to_string(1ULL << 60)}});
    peer.data(id, "little", false);
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
  });
}

TEST_F(Http2, LongResponsesHoldUpNoLaterOne) {
  const Bytes large(std::string(8 * mib, 'x'));
  routes.get("/whole", [&](Request&) { return Bytes(large); });
  routes.get("/pieces", [&](Request&) { return flow::of(large); });
  for (const char* path : {"/whole", "/pieces"}) {
    talk({}, [&](Peer& peer) {
      const std::string first = peer.head("GET", path);
      peer.send(first + peer.head("GET", "/hello"));
      EXPECT_EQ(peer.finish(3).body, "hello");
      EXPECT_LT(peer.heard[1].body.size(), mib) << path;
      EXPECT_EQ(peer.finish(1).body.size(), large.size());
    });
  }
}

TEST_F(Http2, ALargeResponseIsInFlightUntilItHasBeenSent) {
  routes.get("/large", [](Request&) { return std::string(mib, 'x'); });
  serve({.max_requests_in_flight = 1}, [](const http::Server& server) {
    Peer peer(server, greeting(100));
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

TEST_F(Http2, ABodyThatContradictsItsLengthNeverReachesTheHandler) {
  routes.post("/never", [](Request&) { ADD_FAILURE(); });
  talk({}, [](Peer& peer) {
    const int id = peer.data(peer.begin_post("/never", {{"content-length", "9"}}), "short", true);
    EXPECT_EQ(peer.finish(id).reset, NGHTTP2_PROTOCOL_ERROR);
  });
}

TEST_F(Http2, ABodyIsInvitedOnlyIfItWillBeRead) {
  talk({}, [](Peer& peer) {
    for (const char* path : {"/echo", "/relay"}) {
      const int id = peer.begin_post(path, {{"expect", "100-continue"}});
      peer.listen_until([&] { return peer.heard[id].status() == 100; });
      EXPECT_EQ(peer.finish(peer.data(id, "now", true)).body, "now");
    }
    EXPECT_EQ(peer.finish(peer.begin_post("/missing", {{"expect", "100-continue"}})).statuses,
              std::vector{404});
  });
}

TEST_F(Http2, AShutWindowStopsTheProducerAndAResetEndsIt) {
  serve({}, [&](const http::Server& server) {
    Peer peer(server, greeting(5000));
    const int id = peer.get("/endless");
    peer.listen_until([&] { return peer.heard[id].body.size() == 5000; });
    EXPECT_EQ(peer.finish(peer.get("/hello")).body, "hello");
    peer.sync();
    EXPECT_LT(produced, 80 * kib);
    peer.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, big_endian(mib)));
    peer.listen_until([&] { return peer.heard[id].body.size() == 5000 + mib; });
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
    EXPECT_EQ(peer.heard[id].granted, 0);
    gate.set();
    peer.listen_until([&] { return peer.heard[id].granted == mib; });
    EXPECT_EQ(peer.finish(peer.data(id, std::string(mib, 'x'), true)).body, std::to_string(2 * mib));
  });
}

TEST_F(Http2, AFlowThatFailsLateNeverLooksComplete) {
  routes.get("/fail", [](Request&) {
    return Response(flow::range(0, 2).map(
        [](int n) { return n == 0 ? std::string("part") : throw std::runtime_error("oops"); }));
  });
  const Reports reports;
  talk({}, [](Peer& peer) {
    const Heard& reply = peer.finish(peer.get("/fail"));
    EXPECT_TRUE(reply.body == "part" && !reply.ended);
    EXPECT_EQ(reply.reset, NGHTTP2_INTERNAL_ERROR);
  });
  EXPECT_EQ(reports.lines().size(), 1);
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

TEST_F(Http2, EachWaitForTheClientHasItsLimit) {
  serve({.stall_timeout = 50ms}, [&](const http::Server& server) {
    Peer peer(server, greeting(100));
    EXPECT_EQ(peer.finish(peer.begin_post("/echo")).status(), 408);
    EXPECT_EQ(peer.finish(peer.begin_post("/relay")).status(), 408);
    EXPECT_EQ(peer.finish(peer.get("/endless")).reset, NGHTTP2_CANCEL);
    flow_ended.wait();
  });
  serve({.header_timeout = 200ms}, [](const http::Server& server) {
    Peer peer(server, "");
    peer.send(greeting() + peer.head("GET", "/hello").substr(0, 12));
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

TEST_F(Http2, ItCanBeTurnedOff) {
  serve({.http2 = false}, [](const http::Server& server) {
    const tcp::Stream stream = tcp::connect(server.address());
    stream.write(greeting());
    EXPECT_EQ(stream.read_exactly(12), "HTTP/1.1 505");
  });
}

TEST_F(Http2, RealClientsSpeakItInClearText) {
  serve({}, [](const http::Server& server) {
    const std::string origin = "http://" + server.address().text();
    std::string body;
    for (int n = 0; body.size() < 3 * mib; ++n) body += std::to_string(n);
    for (const char* path : {"/echo", "/relay"}) {
      const std::vector<std::string> curl{
          "curl", "-qsS", "--noproxy", "*", "--http2-prior-knowledge", "--data-binary", "@-", origin + path};
      EXPECT_TRUE(run_process(curl, {.input = body}).output == body) << path;
    }
    EXPECT_EQ(run_process({"nghttp", "-w2", origin + "/hello"}).output, "hello");
    const std::string report(run_process({"h2load", "-n2000", "-c4", "-m50", origin + "/hello"}).output);
    EXPECT_TRUE(contains(report, "2000 succeeded, 0 failed")) << report;
  });
}

TEST_F(Http2, AlpnChoosesItOverTls) {
  routes.get("/secure", [](Request& r) { return r.is_secure() ? "yes" : "no"; });
  const Authority authority;
  const auto identity = authority.issue({"127.0.0.1"});
  const tls::Credentials credentials(
      {.certificates = {{.chain = tls::Pem::text(identity.chain), .key = tls::Pem::text(identity.key)}}});
  for (const bool allowed : {true, false}) {
    serve({.tls = credentials, .http2 = allowed}, [&](const http::Server& server) {
      const std::string url = "https://" + server.address().text() + "/secure";
      const auto curl = run_process(
          {"curl", "-qsS", "--noproxy", "*", "--cacert", "/dev/stdin", "-w", " %{http_version}", url},
          {.input = authority.pem()});
      EXPECT_EQ(curl.output, allowed ? "yes 2" : "yes 1.1");
    });
  }
}

}  // namespace
}  // namespace weft::test
