// What a test client can do beyond plain requests.
#include <weft/flow.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

TEST(TestClient, CarriesTrailersAndACertificate) {
  http::Router routes;
  routes.use(http::compression()).post("/", [](http::Request& request) {
    return http::Response(request.client_certificate()->subject).set_trailers([request] {
      return http::Fields{{"Sum", std::string(*request.trailers().find("sum"))}};
    });
  });
  with_client(routes, [](const http::TestClient& client) {
    http::TestHeaders trailers;
    const http::Response response =
        client.send({.method = "POST",
                     .headers = {{"Accept-Encoding", "gzip"}},
                     .trailers = {{"Sum", "7"}},
                     .client_certificate = tls::Certificate{.subject = "CN=alice"}},
                    trailers);
    EXPECT_EQ(header(response, "Content-Encoding"), "gzip");
    EXPECT_EQ(trailers, (http::TestHeaders{{"Sum", "7"}}));
  });
}

TEST(Response, QuotesAnyTextInAJsonError) {
  in_order([] {
    const json::Object quote{{"error", std::string("\xff")}};
    EXPECT_EQ(http::Response(400, quote).body(), "{\"error\":\"\xef\xbf\xbd\"}");
    EXPECT_THROW(http::Response(201, quote), json::WriteError);
  });
}

struct TestSockets : ::testing::Test {
  struct Echo {
    static void on_open(const ws::Socket& socket) { socket.send("hello"); }
    static void on_message(const ws::Socket& socket, const ws::Message& message) {
      if (message.view() == "throw") throw std::runtime_error("thrown");
      if (message.view() == "leave") socket.close(4000, "bye");
      sleep_for(1h);
      socket.send(message);
    }
    void on_close(const ws::Socket& /*socket*/, const ws::Close& close) const {
      closes.push_back(close.code);
    }
    std::vector<int>& closes;
  };

  TestSockets() {
    routes.get("/ws", [this](http::Request& request) {
      return ws::upgrade(request, Echo{closes}, {.max_message_size = 100'000});
    });
  }

  http::Router routes;
  std::vector<int> closes;
};

TEST_F(TestSockets, TalkInVirtualTime) {
  with_client(routes, [](const http::TestClient& client) {
    const http::TestSocket socket = client.websocket({.target = "/ws"});
    socket.send("ping");
    EXPECT_EQ(socket.receive()->view(), "hello");
    EXPECT_EQ(socket.receive()->view(), "ping");
    for (const std::size_t size : {0, 126, 70'000}) {
      socket.send(ws::Message::binary(Bytes(std::string(size, '\xff'))));
      EXPECT_EQ(socket.receive()->view(), std::string(size, '\xff'));
    }
    socket.send("last");
    EXPECT_TRUE(socket.close(4001).clean);
    EXPECT_EQ(socket.receive()->view(), "last");
    EXPECT_FALSE(socket.receive());
  });
  EXPECT_EQ(closes, std::vector{4001});
}

TEST_F(TestSockets, EndInEveryWay) {
  const Reports reports;
  with_client(routes, [](const http::TestClient& client) {
    for (const std::string& text : {std::string("leave"), std::string("throw"), std::string(100'001, 'x')}) {
      const http::TestSocket socket = client.websocket({.target = "/ws"});
      socket.send(text);
      EXPECT_EQ(socket.receive()->view(), "hello");
      EXPECT_FALSE(socket.receive());
    }
    EXPECT_EQ(client.websocket({.target = "/ws"}).receive()->view(), "hello");
    client.websocket({.target = "/ws"}).send("dropped at once");
    const http::TestSocket refused =
        client.websocket({.target = "/ws", .headers = {{"Origin", "https://a.test"}}});
    EXPECT_EQ(refused.response().status(), 403);
    EXPECT_FALSE(refused.receive());
  });
  EXPECT_EQ(closes, (std::vector{4000, 1011, 1009, 1006, 1006}));
  EXPECT_EQ(reports.lines().size(), 1);
}

}  // namespace
}  // namespace weft::test
