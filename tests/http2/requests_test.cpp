// Requests and responses, from single frames up to real clients.
#include <weft/io/process.hpp>

#include "http2/fixture.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;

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
    Received reply = peer.finish(id);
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
    EXPECT_EQ(peer.received[1].fields["content-length"], "5");
    EXPECT_EQ(peer.finish(peer.get("/none")).status(), 204);
    EXPECT_FALSE(peer.received[3].fields.contains("content-length"));
    EXPECT_EQ(peer.finish(peer.get("/missing")).status(), 404);
  });
}

TEST_F(Http2, AConversationMayBeSplitAtEveryByte) {
  serve({}, [](const http::Server& server) {
    for (std::size_t cut = 1, size = 2; cut < size; ++cut) {
      Peer peer(server, "");
      std::string all = preface() + peer.head("POST", "/echo", {{"content-length", "4"}}, false);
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
    EXPECT_EQ(peer.received[slow].status(), 0);
    gate.set();
    EXPECT_EQ(peer.finish(slow).body, "through");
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
      peer.listen_until([&] { return peer.received[id].status() == 100; });
      EXPECT_EQ(peer.finish(peer.data(id, "now", true)).body, "now");
    }
    EXPECT_EQ(peer.finish(peer.begin_post("/missing", {{"expect", "100-continue"}})).statuses,
              std::vector{404});
  });
}

TEST_F(Http2, AFlowThatFailsLateNeverLooksComplete) {
  routes.get("/fail", [](Request&) {
    return Response(flow::range(0, 2).map(
        [](int n) { return n == 0 ? std::string("part") : throw std::runtime_error("oops"); }));
  });
  const Reports reports;
  talk({}, [](Peer& peer) {
    const Received& reply = peer.finish(peer.get("/fail"));
    EXPECT_TRUE(reply.body == "part" && !reply.ended);
    EXPECT_EQ(reply.reset, NGHTTP2_INTERNAL_ERROR);
  });
  EXPECT_EQ(reports.lines().size(), 1);
}

TEST_F(Http2, ItCanBeTurnedOff) {
  serve({.http2 = false}, [](const http::Server& server) {
    const tcp::Stream stream = tcp::connect(server.address());
    stream.write(preface());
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
