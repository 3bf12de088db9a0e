// What becomes of a request's and a response's head.
#include "proxy/rig.hpp"

namespace weft::test {
namespace {

TEST(ProxyHeads, TheTargetAndRepeatedHeadersArePassedAsTheyAre) {
  on_loops(1, [] {
    Rig rig;
    const std::string kept = "b: 1\r\nA: 2\r\nB: 3\r\nEmpty: \r\nAccept-Encoding: br\r\n";
    for (const std::string line : {"GET /a%2fb//%7E;c=d/?x=%20&&y=+?", "PROPFIND /?", "GET /gr\xc3\xbc"})
      EXPECT_EQ(rig.forward(request(line, kept)), request(line, kept + forwarded));

    const std::string headers =
        "Date: then\r\nSet-Cookie: a=1\r\nContent-Encoding: gzip\r\nset-cookie: b=2\r\nLocation: /x";
    const Reply reply =
        rig.answer("HTTP/1.1 302 Found\r\nContent-Length: 3\r\n" + headers + "\r\n\r\nraw").receive();
    EXPECT_EQ(reply.head, "HTTP/1.1 302 Found\r\nContent-Length: 3\r\n" + headers);
    EXPECT_EQ(reply.body, "raw");
  });
}

TEST(ProxyHeads, HopByHopHeadersStayBehind) {
  on_loops(1, [] {
    Rig rig;
    const std::string hop =
        "Connection: keep-alive, Secret\r\nsecret: 1\r\nConnection: x-forwarded-for,other\r\nOther: 2\r\n"
        "Keep-Alive: timeout=5\r\nProxy-Authorization: a\r\nProxy-Authenticate: b\r\nProxy-Connection: "
        "c\r\nTE: gzip\r\n";
    EXPECT_EQ(rig.forward(request("GET /", hop)), request("GET /", forwarded));
    EXPECT_EQ(rig.answer("HTTP/1.1 204 No Content\r\nDate: then\r\n" + hop + "\r\n").receive().head,
              "HTTP/1.1 204 No Content\r\nDate: then");
    EXPECT_EQ(rig.forward(request("GET /", "TE: gzip, trailers\r\n")),
              request("GET /", forwarded + "TE: trailers\r\n"));
  });
}

TEST(ProxyHeads, OnlyATrustedPeerSaysWhoTheClientIs) {
  const std::string claims =
      "X-Forwarded-For: 10.0.0.1\r\nx-forwarded-for: 10.0.0.2\r\nX_Forwarded_For: 10.0.0.3\r\n";
  const std::string more =
      "X-Forwarded-Proto: https\r\nX-Forwarded-Host: site\r\nX-Real-IP: 10.0.0.1\r\nForwarded: for=x\r\n";
  on_loops(1, [&] {
    EXPECT_EQ(Rig().forward(request("GET /", claims + more)), request("GET /", forwarded));
    EXPECT_EQ(Rig({}, {.trusted_proxies = {"10.0.0.0/8"}}).forward(request("GET /", claims + more)),
              request("GET /", forwarded));
    Rig trusting({}, {.trusted_proxies = {"127.0.0.1"}});
    EXPECT_EQ(trusting.forward(request("GET /a//b", claims + more)),
              request("GET /a//b", more + "X-Forwarded-For: 10.0.0.1, 10.0.0.2, 127.0.0.1\r\n"));
    EXPECT_EQ(trusting.forward(request("GET /", more)),
              request("GET /", more + "X-Forwarded-For: 127.0.0.1\r\n"));
  });
}

TEST(ProxyHeads, AnAbsoluteTargetBecomesAPathAndAHost) {
  on_loops(1, [] {
    Rig rig;
    for (const auto& [rest, target] : {std::pair("/a?b", "/a?b"), {"", "/"}, {"?b=/c", "/?b=/c"}}) {
      EXPECT_EQ(rig.forward(std::string("GET http://test") + rest + " HTTP/1.1\r\nHost: other\r\n\r\n"),
                request(std::string("GET ") + target, forwarded));
    }
  });
}

TEST(ProxyHeads, OptionsChangeTheHostThePathAndTheHeaders) {
  on_loops(1, [] {
    Rig rig;
    const auto rewrite = [](const http::Request& incoming, http::ClientRequest& outgoing) {
      outgoing.headers.push_back({"X-Route", std::string(incoming.route())});
    };
    rig.server =
        gateway({url_of(rig.listener.address()) + "/base/"}, {.keep_host = false, .rewrite = rewrite});
    rig.client = Client(rig.server);
    EXPECT_EQ(rig.forward(request("GET /a")),
              "GET /base/a HTTP/1.1\r\nHost: " + rig.listener.address().text() + "\r\n" + forwarded +
                  "X-Route: /{*path}\r\n\r\n");
    EXPECT_THROW(http::proxy({}), std::invalid_argument);
    EXPECT_THROW(http::proxy({"http://user:word@host"}), std::invalid_argument);
  });
}

TEST(ProxyHeads, AHeadRequestKeepsTheLengthAndHasNoBody) {
  on_loops(1, [] {
    Rig rig;
    for (const std::string length : {"1234", ""}) {
      rig.client.send(request("HEAD /"));
      rig.receive_head();
      rig.upstream.write("HTTP/1.1 200 OK\r\n" +
                         (length.empty() ? "" : "Content-Length: " + length + "\r\n") + "\r\n");
      EXPECT_EQ(rig.client.receive(false).header("Content-Length"), length);
    }
    EXPECT_EQ(rig.answer("HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n").receive().status, 304);
    EXPECT_EQ(rig.forward(request("HEAD /", "", "body")), request("HEAD /", forwarded));
  });
}

TEST(ProxyHeads, InterimResponsesArePassedOn) {
  on_loops(1, [] {
    Rig rig;
    EXPECT_EQ(
        rig.answer("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\nKeep-Alive: 1\r\n\r\n").receive(false).head,
        "HTTP/1.1 103 Early Hints\r\nLink: </a>");
    rig.upstream.write("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n");
    EXPECT_EQ(rig.client.receive().status, 204);

    Task<ProcessResult> over_http2 =
        spawn([&] { return run_process({"nghttp", "-v", url_of(rig.server.address())}); });
    rig.receive_head();
    rig.upstream.write("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n");
    const std::string frames(over_http2.get().output);
    EXPECT_TRUE(contains(frames, ":status: 103") && contains(frames, "link: </a>") &&
                contains(frames, ":status: 204"))
        << frames;

    rig.client.send("GET / HTTP/1.0\r\n\r\n");
    rig.receive_head();
    rig.upstream.write("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n");
    EXPECT_EQ(rig.client.receive().status, 204);
  });
}

TEST(ProxySmuggling, TheUpstreamGetsOneFramingOfTheProxysOwn) {
  on_loops(1, [] {
    Rig rig;
    const std::string inner = request("GET /admin");
    const std::string head = rig.forward(request(
        "GET /", "Connection: Content-Length\r\nContent_Length: 0\r\nTransfer_Encoding: chunked\r\n", inner));
    EXPECT_EQ(head + std::string(rig.upstream.read_exactly(inner.size())),
              request("GET /", forwarded, inner));

    rig.client.send(request("POST /", "Transfer-Encoding: chunked\r\nConnection: Transfer-Encoding\r\n") +
                    "003;ext=\"x\"\r\nabc\r\n0\r\nHost: other\r\nX-Forwarded-For: 1.2.3.4\r\nSum: 6\r\n\r\n");
    EXPECT_EQ(rig.receive_head(), request("POST /", forwarded + "Transfer-Encoding: chunked\r\n"));
    EXPECT_EQ(rig.upstream.read_until("\r\n\r\n"), "3\r\nabc\r\n0\r\nSum: 6\r\n\r\n");
  });
}

TEST(ProxySmuggling, ADoubtfulRequestReachesNoUpstream) {
  on_loops(1, [] {
    const Rig rig;
    for (const char* framing :
         {"Content-Length: 5\r\nTransfer-Encoding: chunked", "Content-Length: 5\r\nContent-Length: 0",
          "Transfer-Encoding : chunked", "Transfer-Encoding:\r\n chunked", "Content-Length: +5",
          "Transfer-Encoding: xchunked", "A: b\rContent-Length: 5", "A: b\nContent-Length: 5"}) {
      EXPECT_EQ(Client(rig.server).ask(request("POST /", framing + std::string("\r\n")) + "0\r\n\r\n").status,
                400)
          << framing;
    }
    EXPECT_FALSE(finishes_in(20ms, [&] { rig.listener.accept(); }));
  });
}

TEST(ProxySmuggling, OnlyAWebSocketIsUpgraded) {
  on_loops(1, [] {
    Rig rig;
    const std::string h2c = "Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n";
    EXPECT_EQ(rig.forward(request("GET /", h2c)), request("GET /", forwarded));
    EXPECT_EQ(rig.answer("HTTP/1.1 101 Switching Protocols\r\n" + h2c + "\r\n").receive().status, 502);

    const std::string websocket = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
    rig.upstream = {};
    rig.client.send(request("GET /", "Connection: Upgrade\r\nUpgrade: h2c, websocket\r\n"));
    EXPECT_EQ(rig.receive_head(), request("GET /", websocket + forwarded));
    rig.upstream.write("HTTP/1.1 101 Switching Protocols\r\n" + h2c + "\r\n");
    EXPECT_EQ(rig.client.receive().status, 502);

    // After a refusal, the connection still speaks HTTP to the proxy.
    rig.upstream = {};
    rig.client.send(request("GET /", websocket) + request("GET /a/../admin"));
    rig.receive_head();
    rig.upstream.write("HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\n\r\n");
    EXPECT_EQ(rig.client.receive().status, 426);
    EXPECT_EQ(rig.client.receive().status, 400);
  });
}

TEST(ProxySmuggling, WhatFollowsAResponseReachesNoClient) {
  on_loops(1, [] {
    Rig rig;
    const std::string ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n";
    EXPECT_EQ(rig.answer(ok + "no" + ok + "xx").receive().body, "no");
    EXPECT_EQ(read_to_end(std::exchange(rig.upstream, {})), "");
    EXPECT_EQ(rig.answer(ok + "ok").receive().body, "ok");
    const Reply both = rig.answer(
                              "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: "
                              "chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n")
                           .receive();
    EXPECT_EQ(both.body, "ab");
  });
}

}  // namespace
}  // namespace weft::test
