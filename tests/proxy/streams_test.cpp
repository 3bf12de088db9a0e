// Bodies and WebSockets on their way through the proxy.
#include "proxy/rig.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

const std::string chunked = "Transfer-Encoding: chunked\r\n";
const std::string chunked_ok = "HTTP/1.1 200 OK\r\n" + chunked + "\r\n";
const std::string upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

/// Echoes a body as it arrives, and then its trailers. Its header says which HTTP it has spoken.
http::Router echo_routes() {
  http::Router routes;
  const auto echo = [](http::Request& request) {
    return http::Response(request.body_stream())
        .add_header("Version", request.version() == http::Version::http2 ? "2" : "1")
        .add_header("Scheme", request.header("X-Forwarded-Proto").value_or(""))
        .set_trailers([request] {
          return http::Fields{{"Sum", std::string(request.trailers().find("Sum").value_or(""))}};
        })
        .flush_head();
  };
  routes.post("/", echo, {.stream_body = true});
  return routes;
}

/// Each piece of the request is sent only when the one before it has come back.
void expect_conversation(const http::Client& client, const std::string& url, const char* version) {
  const std::vector<std::string> pieces{"one", noise(3 * mib), "three"};
  std::string expected;
  std::string received;
  const auto speak = flow::from(pieces).map([&](const std::string& piece) {
    await([&] { return received.size() == expected.size(); });
    expected += piece;
    return piece;
  });
  const http::ClientStream response = client.open_duplex(
      {.method = "POST", .url = url, .body = speak, .trailers = [] { return http::Fields{{"Sum", "6"}}; }});
  response.body().for_each([&](const Bytes& piece) { received += piece; });
  EXPECT_TRUE(received == pieces[0] + pieces[1] + pieces[2]);
  EXPECT_EQ(response.trailers().find("Sum"), "6");
  EXPECT_EQ(response.header("Version"), version);
  EXPECT_EQ(response.header("Scheme"), url.substr(0, url.find(':')));
}

TEST(ProxyStreams, BothBodiesFlowAtOnceInEveryPairOfVersions) {
  on_loops(2, [] {
    const http::Server upstream = http::listen({}, echo_routes());
    for (const bool back : {false, true}) {
      const http::Server server =
          gateway({url_of(upstream.address())}, {.cleartext_http2 = back}, {.max_body_size = 100});
      for (const bool front : {false, true})
        expect_conversation(http::Client({.cleartext_http2 = front}), url_of(server.address()),
                            back ? "2" : "1");
    }
  });
}

TEST(ProxyStreams, BothSidesMaySpeakTls) {
  const Authority authority;
  const QuietLog quiet;
  on_loops(1, [&] {
    const http::ServerOptions secure{.tls = authority.issue().credentials()};
    const http::Server upstream = http::listen(secure, echo_routes());
    const std::string url = "https://" + upstream.address().text();
    const http::Server server = gateway({url}, {.trust = authority.trust()}, secure);
    expect_conversation(http::Client({.trust = authority.trust()}), "https://" + server.address().text(),
                        "2");
    EXPECT_EQ(Client(gateway({url})).ask(request("POST /")).status, 502);
  });
}

TEST(ProxyStreams, TheHeadAndEachEventArePassedAtOnceAndOutlastTheResponseTimeout) {
  in_virtual_time([] {
    Rig rig({.response_timeout = 300ms});
    EXPECT_EQ(rig.answer("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").receive(false).status,
              200);
    for (const std::string event : {"data: 1\n\n", "da", "ta: 2\n\n"}) {
      sleep_for(150ms);
      rig.upstream.write(event);
      EXPECT_EQ(rig.client.receive_chunk(), event);
    }
    rig.upstream.close();
    EXPECT_EQ(rig.client.receive_chunk(), "");
  });
}

TEST(ProxyStreams, ASlowUploadOutlastsTheResponseTimeout) {
  in_virtual_time([] {
    Rig rig({.response_timeout = 300ms});
    rig.client.send(request("POST /", "Content-Length: 4\r\n") + "ab");
    rig.receive_head();
    sleep_for(450ms);
    rig.client.send("cd");
    EXPECT_EQ(rig.upstream.read_exactly(4), "abcd");
    EXPECT_EQ(rig.client.receive().status, 504);
  });
}

TEST(ProxyStreams, ASideThatDoesNotReadHoldsTheOtherBack) {
  on_loops(1, [] {
    Rig rig;
    const std::string endless = "Content-Length: 1000000000000\r\n";
    rig.client.send(request("POST /", endless));
    rig.receive_head();
    rig.upstream.write("HTTP/1.1 200 OK\r\n" + endless + "\r\n");
    rig.client.receive(false);
    const std::size_t up = fill(rig.client.stream);
    const std::size_t down = fill(rig.upstream);
    EXPECT_LT(std::max(up, down), 128 * mib);  // The kernel may buffer tens of megabytes for each socket.
    EXPECT_EQ(rig.client.stream.read_exactly(down).size(), down);
    EXPECT_EQ(rig.upstream.read_exactly(up).size(), up);
  });
}

TEST(ProxyStreams, TheUpstreamDecidesWhetherAnExpectedBodyIsSent) {
  in_virtual_time([] {
    const std::string head = request("PUT /", "Expect: 100-continue\r\nContent-Length: 4\r\n");
    Rig rig;
    for (const std::string interim :
         {"HTTP/1.1 100 Continue\r\n\r\n", ""}) {  // Some upstreams never send it.
      rig.client.send(head);
      EXPECT_PRED2(contains, rig.receive_head(), "Expect: 100-continue");
      rig.upstream.write(interim);
      EXPECT_EQ(rig.client.receive(false).status, 100);
      rig.client.send("body");
      EXPECT_EQ(rig.upstream.read_exactly(4), "body");
      rig.upstream.write("HTTP/1.1 204 No Content\r\n\r\n");
      EXPECT_EQ(rig.client.receive().status, 204);
    }
    rig.client.send(head);
    rig.receive_head();
    rig.upstream.write("HTTP/1.1 401 Unauthorized\r\nContent-Length: 2\r\n\r\nno");
    EXPECT_EQ(rig.client.receive().status, 401);
  });
}

TEST(ProxyStreams, AResponseThatBreaksOffNeverLooksComplete) {
  in_virtual_time([] {
    for (const std::string& start : {chunked_ok + "2\r\nab\r\n", chunked_ok + "2\r\nab\r\nzz\r\n",
                                     std::string("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab")}) {
      Rig rig;
      Client& client = rig.answer(start);
      rig.upstream.close();
      const Reply reply = client.receive_any();
      EXPECT_TRUE(!reply.complete || reply.status == 502) << start;

      const http::Client http2({.cleartext_http2 = true});
      const Task<int> asking = spawn([&] { return http2.get(url_of(rig.server.address())).status(); });
      rig.upstream = {};
      rig.receive_head();
      rig.upstream.write(start);
      rig.upstream.close();
      EXPECT_THROW(asking.get(), http::ClientError) << start;
    }
    Rig stalling({.stall_timeout = 200ms});
    EXPECT_FALSE(stalling.answer(chunked_ok + "2\r\nab\r\n").receive_any().complete);
  });
}

TEST(ProxyStreams, ARequestThatBreaksOffNeverLooksComplete) {
  on_loops(1, [] {
    Rig left;
    left.client.send(request("POST /", chunked) + "2\r\nab\r\n");
    left.receive_head();
    EXPECT_EQ(left.upstream.read_exactly(7), "2\r\nab\r\n");
    left.client.stream.close();
    EXPECT_EQ(read_to_end(left.upstream), "");

    Rig malformed;
    malformed.client.send(request("POST /", chunked));
    malformed.receive_head();
    EXPECT_EQ(malformed.client.ask("zz\r\n").status, 400);
    EXPECT_EQ(read_to_end(malformed.upstream), "");
  });
}

TEST(ProxyStreams, ARouteMayLimitAnUpload) {
  on_loops(1, [] {
    Rig rig;
    http::Router routes;
    routes.any("/", http::proxy({url_of(rig.listener.address())}), {.max_body_size = 3});
    const http::Server server = http::listen({}, routes);
    EXPECT_EQ(Client(server).ask(request("POST /", "", "four")).status, 413);
    Client client(server);
    client.send(request("POST /", chunked));
    rig.receive_head();
    EXPECT_EQ(client.ask("4\r\nfour\r\n0\r\n\r\n").status, 413);
    EXPECT_EQ(read_to_end(rig.upstream), "");
  });
}

TEST(ProxyStreams, AClientThatLeavesCancelsItsUpstreamRequest) {
  on_loops(1, [] {
    for (const std::string& sent : {std::string(), chunked_ok}) {
      Rig rig;
      rig.answer(sent);
      if (!sent.empty()) rig.client.receive(false);
      rig.client.stream.close();
      EXPECT_EQ(read_to_end(rig.upstream), "");

      const http::Client http2({.cleartext_http2 = true});
      const Task<> asking = spawn([&] { http2.get(url_of(rig.server.address())); });
      rig.upstream = {};
      rig.receive_head();
      rig.upstream.write(sent);
      asking.cancel();
      thrown_by([&] { read_to_end(rig.upstream); });  // It may be reset.
    }
  });
}

/// Bytes that follow either head at once are not lost.
void open_tunnel(Rig& rig) {
  rig.client.send(request("GET /", upgrade) + "early");
  EXPECT_EQ(rig.receive_head(), request("GET /", upgrade + forwarded));
  rig.upstream.write("HTTP/1.1 101 Switching Protocols\r\n" + upgrade +
                     "Sec-WebSocket-Accept: x\r\n\r\nhello");
  EXPECT_PRED2(contains, std::string(rig.client.stream.read_until("\r\n\r\n")), "Sec-WebSocket-Accept: x");
  EXPECT_EQ(rig.client.stream.read_exactly(5), "hello");
  EXPECT_EQ(rig.upstream.read_exactly(5), "early");
}

TEST(ProxyTunnel, PassesBytesUnderBackpressureAndThenEachEnd) {
  on_loops(1, [] {
    Rig rig;
    open_tunnel(rig);
    const std::size_t up = fill(rig.client.stream);
    const std::size_t down = fill(rig.upstream);
    EXPECT_LT(std::max(up, down), 128 * mib);  // The kernel may buffer tens of megabytes for each socket.
    const Task<> ending = spawn([&] { rig.client.stream.shutdown(); });
    EXPECT_EQ(read_to_end(rig.upstream).size(), up);
    const Task<> answering = spawn([&] {
      rig.upstream.write("bye");
      rig.upstream.close();
    });
    EXPECT_EQ(read_to_end(rig.client.stream).size(), down + 3);
    rig.server.shutdown(1h);
    rig.server.join();
  });
}

TEST(ProxyTunnel, OutlastsEveryTimeoutButNotAPeerThatHasGone) {
  in_virtual_time([] {
    Rig rig({.response_timeout = 200ms, .stall_timeout = 200ms},
            {.stall_timeout = 200ms, .idle_timeout = 200ms});
    open_tunnel(rig);
    sleep_for(500ms);
    rig.client.send("still here");
    rig.client.stream.close();
    EXPECT_EQ(read_to_end(rig.upstream), "still here");
    rig.server.shutdown(1h);
    rig.server.join();  // The upstream has not closed.
  });
}

TEST(ProxyTunnel, EndsWithTheGracePeriod) {
  on_loops(1, [] {
    Rig rig;
    open_tunnel(rig);
    rig.server.shutdown(1h);
    rig.client.send("draining");
    EXPECT_EQ(rig.upstream.read_exactly(8), "draining");
    rig.server.shutdown(0s);
    EXPECT_EQ(read_to_end(rig.upstream) + read_to_end(rig.client.stream), "");
  });
}

TEST(ProxyTunnel, JoinsWeftsClientAndServerOverTls) {
  const Authority authority;
  on_loops(2, [&] {
    http::Router routes;
    routes.get("/", [](http::Request& request) {
      const auto answer = [](const ws::Socket& socket, const ws::Message& message) {
        socket.close(4000, message.view());
      };
      return ws::upgrade(request, answer, {.subprotocols = {"chat"}});
    });
    const http::ServerOptions secure{.tls = authority.issue().credentials()};
    const http::Server upstream = http::listen(secure, routes);
    const http::Server server =
        gateway({"https://" + upstream.address().text()}, {.trust = authority.trust()}, secure);
    const ws::Connection connection =
        ws::connect("wss://" + server.address().text(), [](const ws::Socket&, const ws::Message&) {},
                    {.headers = {{"Origin", "https://" + server.address().text()}},
                     .subprotocols = {"chat"},
                     .client = http::Client({.trust = authority.trust()})});
    EXPECT_EQ(connection.socket().subprotocol(), "chat");
    connection.socket().send("hello");
    EXPECT_EQ(connection.join().reason, "hello");
    EXPECT_TRUE(connection.join().clean);
  });
}

}  // namespace
}  // namespace weft::test
