// What goes over the wire.
#include <ctime>
#include <iomanip>
#include <sstream>
#include <vector>

#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Server;
using namespace std::string_literals;

const std::string chunked = request("POST /echo", "Transfer-Encoding: chunked\r\n");
const std::string streamed = request("POST /collect", "Transfer-Encoding: chunked\r\n");

struct Case {
  std::string request;
  int status;
  std::string body{};  ///< Checked if the status is 200.
};

const std::vector<Case> good = {
    {request("GET /hello"), 200, "hello"},
    {"\r\n" + request("GET /hello"), 200, "hello"},
    {"\n\r\n\n" + request("GET /hello"), 200, "hello"},
    {"GET /target?q=1 HTTP/1.1\nEmpty:\nHost: typed\n\n", 200, "typed|/target|1"},
    {"POST /echo HTTP/1.1\nHost: test\nContent-Length: 6\n\n\r\na\n\nb\n", 200, "\r\na\n\nb"},
    {"POST /echo HTTP/1.1\nHost: test\nTransfer-Encoding: chunked\n\n1\r\n\n\r\n0\r\n\r\n", 200, "\n"},
    {"GET /hello HTTP/1.1\r\nhOsT:test \r\nEmpty:\r\nText: caf\xc3\xa9\r\n\r\n", 200, "hello"},
    {"GET /hello HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", 200, "hello"},
    {request("GET /hello", "Connection: Upgrade\r\nUpgrade: h2c\r\n"), 200, "hello"},
    {request("POST /echo", "", "a\r\n\r\nb\0c"s), 200, "a\r\n\r\nb\0c"s},
    {request("POST /echo", "", "body") + "\r\n", 200, "body"},
    {request("POST /echo", "Content-Length: 0\r\n"), 200, ""},
    {request("PURGE /echo", "Content-Length: 2\r\n", "ab"), 200, "ab"},
    {chunked + "0\r\n\r\n", 200, ""},
    {chunked + "3\r\nabc\r\n00A;x=\"y\"\r\n0123456789\r\n0\r\nTrailer: t\r\n\r\n", 200, "abc0123456789"},
    {request("POST /echo", "Transfer-Encoding: Chunked\r\n") + "1\r\na\r\n000\r\n\r\n", 200, "a"},
    {request("GET /t%61rget?a&q=x+y%26z&q=2"), 200, "test|/target|x y&z"},
    {request("GET /target?bad%=1&q=caf\xc3\xa9"), 200, "test|/target|caf\xc3\xa9"},
    {request("GET http://other:81/target?q"), 200, "other:81|/target|"},
    {"GET /target HTTP/1.1\r\nHost: [::1]:80\r\n\r\n", 200, "[::1]:80|/target|none"},
    {request("GET /target?q=100%+%zz%2"), 200, "test|/target|100% %zz%2"},
    {request("POST /collect"), 200, ""},
    {request("POST /collect", "", "a\r\n\r\nb"), 200, "a\r\n\r\nb"},
    {streamed + "0\r\n\r\n", 200, ""},
    {streamed + "3\r\nabc\r\n00A;x=\"y\"\r\n0123456789\r\n0\r\nTrailer: t\r\n\r\n", 200, "abc0123456789"},
    {request("OPTIONS *"), 204},
    {request("POST /nowhere", "", "unread"), 404},
    {request("GET /hello/"), 404},
    {request("PUT /hello", "Transfer-Encoding: chunked\r\n") + "1\r\na\r\n0\r\n\r\n", 405},
};

const std::vector<Case> bad = {
    {"nonsense\r\n\r\n", 400},
    {"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"s, 400},
    {"GET /hello\r\n\r\n", 400},
    {"GET  /hello HTTP/1.1\r\nHost: test\r\n\r\n", 400},
    {"nonsense\n\n", 400},
    {"GET /hello HTTP/1.1\n\n", 400},
    {"GET /hello HTTP/2.0\nHost: test\n\n", 505},
    {"GET /hello HTTP/1.1\nHost: test\nName: folded\n more\n\n", 400},
    {"GET /hello HTTP/1.1\nHost: test\nName: a\r\r\n\n", 400},
    {"\x16\x03\x01\n\x00\x01"s, 400},
    {request("POST /echo", "Name: a\nContent-Length: 1\r\n") + "a", 400},
    {request("POST /echo", "Name: a\nTransfer-Encoding: chunked\r\n") + "0\r\n\r\n", 400},
    {request("POST /echo", "Content-Length: 5\r\n\n") + "abc", 400},
    {request("POST /echo", "No colon\r\n", "a\n\nb"), 400},
    {"GET /hello HTTP/1.1\r\n\r\n", 400},
    {"GET /hello HTTP/1.1\r\nHost: a b\r\n\r\n", 400},
    {"GET /hello HTTP/2.0\r\nHost: test\r\n\r\n", 505},
    {"PRI * HTTP/2.0\r\n\r\nXX\r\n\r\n", 505},
    {request("GET hello"), 400},
    {request("GET /a%0"), 400},
    {request("GET /a%00"), 400},
    {request("GET /hello#part"), 400},
    {request("CONNECT test:443"), 501},
    {request("GET /hello", "Host: again\r\n"), 400},
    {request("GET /hello", "Name : value\r\n"), 400},
    {request("GET /hello", "No colon\r\n"), 400},
    {request("GET /hello", ": value\r\n"), 400},
    {request("GET /hello", "Name: a\rb\r\n"), 400},
    {request("GET /hello", "Name: a\0b\r\n"s), 400},
    {request("GET /hello", "Name: folded\r\n more\r\n"), 400},
    {request("GET /hello", "Name:\r\n folded\r\n"), 400},
    {request("GET /hello", "Name: folded\r\n \r\n"), 400},
    {request("GET /hello", "Expect: a miracle\r\n"), 417},
    {request("POST /echo", "Content-Length: -1\r\n"), 400},
    {request("POST /echo", "Content-Length: +1\r\n"), 400},
    {request("POST /echo", "Content-Length: 1x\r\n"), 400},
    {request("POST /echo", "Content-Length:\r\n"), 400},
    {request("POST /echo", "Content-Length: 99999999999999999999999\r\n"), 400},
    {request("POST /echo", "Content-Length: 16777217\r\n"), 413},
    {request("POST /echo", "Content-Length: 1\r\n", "ab"), 400},
    {request("POST /echo", "Transfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400},
    {request("POST /echo", "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n") + "0\r\n\r\n", 400},
    {request("POST /echo", "Transfer-Encoding: gzip\r\n"), 400},
    {request("POST /echo", "Transfer-Encoding: chunked, gzip\r\n"), 400},
    {request("POST /echo", "Transfer-Encoding: gzip, chunked\r\n"), 501},
    {"POST /echo HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
    {chunked + "x\r\n", 400},
    {chunked + "-1\r\n", 400},
    {chunked + "0\n\n", 400},
    {chunked + "0\r\n\n", 400},
    {chunked + "1\na\n0\n\n", 400},
    {chunked + "1\r\nabc\r\n0\r\n\r\n", 400},
    {chunked + "1;a\nb\r\na\r\n0\r\n\r\n", 400},
    {chunked + "fffffffffffffffff\r\n", 400},
    {streamed + "x\r\n", 400},
    {streamed + "1\na\n0\n\n", 400},
    {streamed + "1\r\nabc\r\n0\r\n\r\n", 400},
    {streamed + "1\r\na\r\n0\r\nbad trailer\r\n\r\n", 400},
    {chunked + "1000001\r\n", 413},
    {chunked + "0\r\nbad trailer\r\n\r\n", 400},
};

void expect_reply(Client& client, const Case& expected, std::size_t split) {
  const Reply reply = client.receive();
  EXPECT_EQ(reply.status, expected.status) << expected.request << " at " << split << ": " << reply.body;
  EXPECT_TRUE(expected.status != 200 || reply.body == expected.body) << expected.request << reply.body;
}

TEST(Protocol, GoodRequestsSplitAtEveryByte) {
  with_server([](const Server& server) {
    Client client(server);
    for (const Case& each : good) {
      for (std::size_t at = 0; at < each.request.size() && !::testing::Test::HasFailure(); ++at) {
        send_split(client, each.request, at);
        expect_reply(client, each, at);
      }
    }
  });
}

TEST(Protocol, GoodRequestsPipelinedInPiecesOfEverySize) {
  with_server([](const Server& server) {
    std::string all;
    for (const Case& each : good) all += each.request;
    Client client(server);
    for (const std::size_t size : {1UL, 2UL, 3UL, 5UL, 17UL, 64UL, all.size()}) {
      for (std::size_t at = 0; at < all.size(); at += size) client.send(all.substr(at, size));
      for (const Case& each : good) expect_reply(client, each, size);
    }
  });
}

TEST(Protocol, BadRequestsSplitAtEveryByteEndOnlyTheirOwnConnection) {
  with_server([](const Server& server) {
    Client bystander(server);
    for (const Case& each : bad) {
      // Sanitizers make a connection slow.
      for (std::size_t at = 0; at < each.request.size(); at += sanitized ? 7 : 1) {
        Client client(server);
        send_split(client, each.request, at);
        Reply reply;
        finishes_in(5s, [&] { reply = client.receive(); });
        EXPECT_EQ(reply.status, each.status) << each.request << " at " << at << ": " << reply.body;
        if (reply.status != each.status) break;
        EXPECT_EQ(reply.header("Connection"), "close");
        EXPECT_TRUE(client.is_closed());
      }
      ASSERT_EQ(bystander.ask(request("GET /hello")).body, "hello");
    }
  });
}

TEST(Protocol, DamagedRequestsGetWellFormedAnswers) {
  with_server([](const Server& server) {
    std::minstd_rand random(1);
    for (int round = 0; round < (sanitized ? 500 : 2000); ++round) {
      std::string text = good[random() % good.size()].request + good[random() % good.size()].request;
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        text.replace(random() % text.size(), random() % 3, random() % 2, "\r\n :;%0f/\0\xff"[random() % 11]);
      }
      Client client(server);
      client.send(text).stream.shutdown();
      Reply reply;
      while ((reply = client.receive()).status != 0) EXPECT_NE(reply.status, 500) << text;
      EXPECT_EQ(reply.head, "") << text;
    }
  });
}

TEST(Protocol, AResponseHasItsDateTypeAndLength) {
  with_server([](const Server& server) {
    const Reply reply = Client(server).ask(request("GET /hello"));
    EXPECT_EQ(reply.head, "HTTP/1.1 200 OK\r\nDate: " + reply.header("Date") +
                              "\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 5");
    std::tm parts{};
    EXPECT_TRUE(std::istringstream(reply.header("Date")) >> std::get_time(&parts, "%a, %d %b %Y %T GMT"));
    const int weekday = parts.tm_wday;
    EXPECT_LT(std::abs(timegm(&parts) - std::time(nullptr)), 30);
    EXPECT_EQ(parts.tm_wday, weekday);
  });
}

TEST(Protocol, HeadHasTheLengthAndNoBody) {
  with_server([](const Server& server) {
    Client client(server);
    client.send(request("HEAD /hello") + request("HEAD /nowhere") + request("GET /hello"));
    EXPECT_EQ(client.receive(false).header("Content-Length"), "5");
    EXPECT_EQ(client.receive(false).status, 404);
    EXPECT_EQ(client.receive().body, "hello");
  });
}

TEST(Protocol, TheConnectionEndsWhenTheClientSaysSo) {
  with_server([](const Server& server) {
    for (const std::string& last :
         {request("GET /hello", "Connection: close\r\n"), "GET /hello HTTP/1.0\r\n\r\n"s}) {
      Client client(server);
      EXPECT_EQ(client.ask(last + request("GET /hello")).header("Connection"), "close");
      EXPECT_TRUE(client.is_closed());
    }
    const Reply kept = Client(server).ask("GET /hello HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    EXPECT_EQ(kept.header("Connection"), "keep-alive");
  });
}

TEST(Protocol, AHeadWithBothKindsOfLineEndIsTheLastOfItsConnection) {
  with_server([](const Server& server) {
    // The first is what `echo -e` makes. A proxy could take the second for one request or for two.
    for (const std::string& mixed : {"GET /hello HTTP/1.1\r\nHost: test\r\n\n"s,
                                     request("GET /hello", "Name: a\n\n" + request("GET /hello"))}) {
      for (std::size_t at = 0; at < mixed.size(); ++at) {
        Client client(server);
        send_split(client, mixed, at);
        const Reply reply = client.receive();
        EXPECT_EQ(reply.body, "hello");
        ASSERT_EQ(reply.header("Connection"), "close");
        EXPECT_TRUE(client.is_closed());
      }
    }
  });
}

TEST(Protocol, HeadersAreTheSameWithEitherLineEnd) {
  http::Router routes;
  routes.get("/", [](http::Request& r) { return r.headers().text(); });
  with_server({}, routes, [](const Server& server) {
    EXPECT_EQ(Client(server).ask("GET / HTTP/1.0\nA: 1\nB: 2\n\n").body, "A: 1\r\nB: 2\r\n");
  });
}

TEST(Protocol, AClientThatHasFinishedSendingGetsItsAnswers) {
  with_server([](const Server& server) {
    Client client(server);
    client.send(request("GET /hello") + request("GET /hello") + "GET /hel").stream.shutdown();
    EXPECT_EQ(client.receive().status, 200);
    EXPECT_EQ(client.receive().status, 200);
    EXPECT_EQ(client.receive().body, "the request is cut short\n");
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(Protocol, ExpectContinueIsAnsweredBeforeTheBody) {
  with_server([](const Server& server) {
    const std::string expect = "Expect: 100-Continue\r\nContent-Length: ";
    Client client(server);
    EXPECT_EQ(client.ask(request("POST /echo", expect + "4\r\n")).status, 100);
    EXPECT_EQ(client.ask("body").body, "body");
    EXPECT_EQ(client.ask(request("POST /echo", expect + "4\r\n") + "soon").body, "soon");
    EXPECT_EQ(Client(server).ask(request("POST /echo", expect + "99999999\r\n")).status, 413);
    EXPECT_EQ(client.ask(request("POST /nowhere", expect + "4\r\n")).status, 404);
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(Protocol, LargeBodiesComeBackWhole) {
  with_server([](const Server& server) {
    const std::string body = noise(16 * mib);
    Client client(server);
    EXPECT_TRUE(client.ask(request("POST /echo", "", body)).body == body);
    client.send(chunked);
    for (std::size_t at = 0; at < 2 * mib; at += 0x8000)
      client.send("8000\r\n" + body.substr(at, 0x8000) + "\r\n");
    EXPECT_TRUE(client.ask("0\r\n\r\n").body == body.substr(0, 2 * mib));
  });
}

TEST(Protocol, PipelinedAnswersKeepTheirOrderWhenHandlersWait) {
  http::Router routes;
  routes.post("/", [](http::Request& r) {
    if (r.body().view().ends_with("00")) sleep_for(1ms);
    if (r.body().view().ends_with('7')) yield();
    return r.body();
  });
  with_server({}, routes, [](const Server& server) {
    constexpr int count = 5000;
    Client client(server);
    const Task<> sender = spawn([&] {
      for (int i = 0; i < count; ++i) client.stream.write(request("POST /", "", std::to_string(i)));
    });
    for (int i = 0; i < count; ++i) ASSERT_EQ(client.receive().body, std::to_string(i));
  });
}

}  // namespace
}  // namespace weft::test
