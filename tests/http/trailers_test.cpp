// Trailers in both directions, and bodies that stream both ways at once.
#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;

std::string chunked(const std::string& path) {
  return request("POST " + path, "Transfer-Encoding: chunked\r\n");
}

http::Router routes() {
  http::Router routes = usual_routes();
  routes.post("/whole", [](Request& r) {
    EXPECT_FALSE(r.header("Sum"));
    return std::string(r.body()) + '|' + std::string(r.trailers().text());
  });
  const auto relay = [](Request& request) {
    return Response(request.body_stream()).flush_head().set_trailers([request] {
      return http::Fields{{"Sum", std::string(request.trailers().find("Sum").value_or("none"))}};
    });
  };
  routes.post("/relay", relay, {.stream_body = true});
  routes.get("/text", [](Request& r) {
    return Response("text").set_trailers(
        [name = r.query("name", "Sum")] { return http::Fields{{name, "1"}}; });
  });
  return routes;
}

TEST(Trailers, FollowAWholeBodyHoweverItIsSplit) {
  with_server({}, routes(), [](const http::Server& server) {
    Client client(server);
    const std::string text = chunked("/whole") + "2\r\nab\r\n0\r\nSum: 7\r\nMore:  x \r\n\r\n";
    for (std::size_t at = 0; at < text.size(); ++at) {
      send_split(client, text, at);
      EXPECT_EQ(client.receive().body, "ab|Sum: 7\r\nMore: x\r\n") << at;
    }
    EXPECT_EQ(client.ask(chunked("/whole") + "0\r\n\r\n").body, "|");
    EXPECT_EQ(client.ask(request("POST /whole", "", "ab")).body, "ab|");
  });
}

TEST(Trailers, AreLimitedAsAHeadIs) {
  with_server({.max_header_size = 200}, routes(), [](const http::Server& server) {
    std::string many;
    for (int i = 0; i < 50; ++i) many += "Name: value\r\n";
    EXPECT_EQ(Client(server).ask(chunked("/whole") + "0\r\n" + many + "\r\n").status, 431);
    EXPECT_EQ(Client(server).ask(chunked("/whole") + "0\r\nSum: a\x01\r\n\r\n").status, 400);
  });
}

TEST(Trailers, EndBodiesThatStreamBothWaysAtOnce) {
  with_server({}, routes(), [](const http::Server& server) {
    const tcp::Stream stream = tcp::connect(server.address());
    const auto answer = [&](const std::string& text, std::string_view end) {
      stream.write(text);
      std::string got;
      while (!got.ends_with(end)) got += stream.read_exactly(1);
      return got;
    };
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(contains(answer(chunked("/relay"), "\r\n\r\n"), "Transfer-Encoding: chunked"));
      EXPECT_EQ(answer("2\r\nab\r\n", "ab\r\n"), "2\r\nab\r\n");
      EXPECT_EQ(answer("2\r\ncd\r\n", "cd\r\n"), "2\r\ncd\r\n");
      EXPECT_EQ(answer("0\r\nSum: 7\r\n\r\n", "\r\n\r\n"), "0\r\nSum: 7\r\n\r\n");
    }
  });
}

TEST(Trailers, AreLeftOutForHttp10) {
  with_server({}, routes(), [](const http::Server& server) {
    EXPECT_TRUE(
        Client(server).send("GET /text HTTP/1.0\r\n\r\n").stream.read_all().view().ends_with("\r\n\r\ntext"));
  });
}

TEST(Trailers, BreakOffTheResponseIfTheyWouldChangeItsFraming) {
  const Reports reports;
  with_server({}, routes(), [](const http::Server& server) {
    for (const std::string name : {"Content-Length", "a%0D%0Ab"})
      EXPECT_FALSE(Client(server).send(request("GET /text?name=" + name)).receive_any().complete);
  });
  EXPECT_EQ(reports.lines().size(), 2);
}

}  // namespace
}  // namespace weft::test
