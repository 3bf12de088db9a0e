// Balancing, failures and retries.
#include "proxy/rig.hpp"
#include "servers/port.hpp"

namespace weft::test {
namespace {

http::Server named(const std::string& name, std::uint16_t port = 0) {
  http::Router routes;
  routes.any("/", [name](http::Request& request) { return name + std::string(request.body()); });
  return http::listen({.port = port}, routes);
}

/// The bodies of `count` answers, or their statuses.
std::string ask(Client& client, int count, const std::string& text = request("GET /")) {
  std::string answers;
  for (int i = 0; i < count; ++i) {
    const Reply reply = client.ask(text);
    answers += reply.status == 200 ? reply.body : std::to_string(reply.status);
  }
  return answers;
}

/// Reads each request's head, and closes the connection.
struct Crashing {
  std::string url() const { return url_of(listener.address()); }

  int requests = 0;
  const tcp::Listener listener = tcp::listen();
  const Task<> task = spawn([this] {
    for (;; ++requests) listener.accept().read_until("\r\n\r\n");
  });
};

struct ProxyUpstreams : ::testing::Test {
  QuietLog quiet;
};

TEST_F(ProxyUpstreams, TakeTurnsAndOneThatHangsIsPassedOver) {
  on_loops(1, [] {
    const http::Server a = named("a");
    const http::Server b = named("b");
    const tcp::Listener hanging = tcp::listen();
    const http::Server server =
        gateway({url_of(hanging.address()), url_of(a.address()), url_of(b.address())});
    Client waiting(server);
    waiting.send(request("GET /"));
    const tcp::Stream held = hanging.accept();
    Client client(server);
    EXPECT_EQ(ask(client, 6), "ababab");
  });
}

TEST_F(ProxyUpstreams, ADeadOneIsAvoidedAndFoundAgain) {
  on_loops(1, [] {
    const ReservedPort reserved;
    const Address dead("127.0.0.1", reserved.number());
    const http::Server b = named("b");
    const std::vector<http::Url> both{url_of(dead), url_of(b.address())};
    const http::Server patient = gateway(both, {.retry_interval = 1h});
    const http::Server eager = gateway(both, {.retry_interval = 20ms});
    const http::Server alone = gateway({url_of(dead)}, {.retry_interval = 1h});
    Client to_patient(patient);
    Client to_eager(eager);
    Client to_alone(alone);
    // Nothing was sent to the dead one, so even a streamed POST goes on to the next.
    EXPECT_EQ(ask(to_patient, 2, request("POST /", "Transfer-Encoding: chunked\r\n") + "1\r\n!\r\n0\r\n\r\n"),
              "b!b!");
    EXPECT_EQ(ask(to_eager, 3), "bbb");
    EXPECT_EQ(ask(to_alone, 2), "502502");

    const http::Server a = named("a", dead.port());
    EXPECT_EQ(ask(to_patient, 4), "bbbb");
    EXPECT_EQ(ask(to_alone, 1), "a");
    await([&] { return ask(to_eager, 1) == "a"; });
    EXPECT_EQ(ask(to_eager, 4), "baba");
  });
}

TEST_F(ProxyUpstreams, ARequestThatWasSentIsRepeatedOnlyIfThatIsSafe) {
  on_loops(1, [] {
    const Crashing crashing;
    const http::Server b = named("b");
    const auto first_answer = [&](const std::string& text) {
      const http::Server server = gateway({crashing.url(), url_of(b.address())});
      Client client(server);
      return ask(client, 1, text);
    };
    EXPECT_EQ(first_answer(request("GET /")), "b");
    EXPECT_EQ(first_answer(request("PUT /", "", "!")), "b!");
    EXPECT_EQ(first_answer(request("POST /")), "502");
    EXPECT_EQ(first_answer(request("PATCH /", "", "!")), "502");
    EXPECT_EQ(first_answer(request("PUT /", "Content-Length: 2\r\n") + '!'), "502");
  });
}

TEST_F(ProxyUpstreams, ARequestOnAKeptConnectionSurvivesItsUpstream) {
  on_loops(1, [] {
    Rig rig;
    const http::Server b = named("b");
    rig.server = gateway({url_of(rig.listener.address()), url_of(b.address())});
    rig.client = Client(rig.server);
    rig.forward(request("GET /"));
    EXPECT_EQ(ask(rig.client, 1), "b");
    rig.answer("");
    rig.listener.close();
    rig.upstream.close();
    EXPECT_EQ(rig.client.receive().body, "b");
  });
}

TEST_F(ProxyUpstreams, ARequestThatKillsItsUpstreamGetsOnlyOneMore) {
  on_loops(1, [] {
    Crashing crashing;
    const http::Server server = gateway({crashing.url(), crashing.url(), crashing.url()});
    EXPECT_EQ(Client(server).ask(request("GET /")).status, 502);
    EXPECT_EQ(crashing.requests, 2);
  });
}

TEST_F(ProxyUpstreams, OneThatFailsThreeRequestsInARowIsAvoided) {
  on_loops(1, [] {
    const Crashing crashing;
    const http::Server b = named("b");
    const http::Server server = gateway({crashing.url(), url_of(b.address())}, {.retry_interval = 1h});
    Client client(server);
    EXPECT_EQ(ask(client, 9, request("POST /")), "502b502b502bbbb");
  });
}

TEST_F(ProxyUpstreams, ATimeoutIs504AndIsNotRepeated) {
  in_virtual_time([] {
    const tcp::Listener hanging = tcp::listen();
    const http::Server b = named("b");
    const http::Server server =
        gateway({url_of(hanging.address()), url_of(b.address())}, {.response_timeout = 100ms});
    EXPECT_EQ(Client(server).ask(request("GET /")).status, 504);
  });
}

TEST_F(ProxyUpstreams, AResponseThatCannotBePassedOnIs502) {
  on_loops(1, [] {
    for (const char* response : {"SSH-2.0\r\n\r\n", "HTTP/1.1 700 Odd\r\nContent-Length: 0\r\n\r\n",
                                 "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
                                 "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"}) {
      const Reply reply = Rig().answer(response).receive();
      EXPECT_EQ(std::to_string(reply.status) + ' ' + reply.body, "502 Bad Gateway\n") << response;
    }
  });
}

TEST_F(ProxyUpstreams, OverloadGets503AndServiceGoesOn) {
  on_loops(1, [] {
    Rig rig({}, {.max_requests_in_flight = 1});
    rig.answer("");
    EXPECT_EQ(Client(rig.server).ask(request("GET /")).status, 503);
    rig.upstream.write("HTTP/1.1 204 No Content\r\n\r\n");
    EXPECT_EQ(rig.client.receive().status, 204);
    rig.forward(request("GET /"));
  });
}

TEST_F(ProxyUpstreams, WhileStalledDownloadsFillTheBudgetOnlySmallOnesBegin) {
  on_loops(1, [] {
    http::Router routes;
    routes.get("/large", [large = Bytes(std::string(200 * mib, 'x'))](http::Request&) { return large; });
    routes.get("/small", [](http::Request&) { return "small"; });
    const http::Server upstream = http::listen({}, routes);
    const http::Server server = gateway({url_of(upstream.address())}, {}, {.max_buffered_bytes = 256 * kib});
    std::vector<Client> stalled;
    for (int status = 0;
         (status = stalled.emplace_back(server).send(request("GET /large")).receive(false).status) != 503;) {
      ASSERT_EQ(status, 200);
      ASSERT_LT(stalled.size(), 30);
      sleep_for(20ms);
    }
    EXPECT_EQ(Client(server).ask(request("GET /small")).body, "small");
    stalled.clear();
    await([&] { return Client(server).send(request("GET /large")).receive(false).status == 200; });
  });
}

}  // namespace
}  // namespace weft::test
