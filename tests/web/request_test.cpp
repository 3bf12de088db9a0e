// What a request's path and encoded body mean.
#include <weft/flow.hpp>
#include <weft/http/events.hpp>
#include <weft/http/url.hpp>
#include <weft/io/gzip.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

using http::Request, http::Response, http::Router, http::TestClient;

TEST(Path, NoSpellingPassesAGuardAndThenReachesItThroughAUrl) {
  Router routes;
  routes.get("/admin/{*rest}", [](Request&) { return Response(401); });
  routes.get("/{*rest}", [](Request& r) {
    return std::string(http::Url("http://inner" + std::string(r.target())).path());
  });
  with_client(routes, [](const TestClient& client) {
    for (const char* path :
         {"/public/../admin/x", "/./admin/x", "/public/%2e%2E/admin/x", "/public/.%2e/admin/x",
          "/public/..%2Fadmin/x", "/public%5C..%5Cadmin/x", "/public\\..\\admin/x", "/admin\\x",
          "/admin/x/..", "http://outer/a/../admin/x"}) {
      EXPECT_EQ(client.get(path).status(), 400) << path;
    }
    for (const std::string path : {"/a..b/...", "/.well-known/a.", "/a%2Fb%5Cc", "/%252e%252e/admin"})
      EXPECT_EQ(shown(client.get(path + "?q=/../\\")), "200 " + path);
  });
}

TEST(Path, AUrlRefusesEscapedDots) {
  for (const std::string dots : {"%2e%2e", "%2E.", ".%2e", "%2e"}) {
    EXPECT_THROW(http::Url("http://a/public/" + dots + "/admin"), std::invalid_argument) << dots;
    EXPECT_THROW(http::Url("http://a/b/c").resolve(dots), std::invalid_argument) << dots;
    EXPECT_EQ(http::Url(("http://a/b" + dots).append("?/").append(dots)).path(), "/b" + dots);
  }
}

Response post(const TestClient& client, const char* path, const char* coding, std::string_view body) {
  return client.send({"POST",
                      path,
                      {{"Content-Type", "application/json"}, {"Content-Encoding", coding}},
                      std::string(body)});
}

TEST(EncodedBody, ReachesTheHandlerDecodedWithHeadersToMatch) {
  Router routes;
  routes.post("/json", [](Request& r) { return r.json(); });
  routes.post("/head", [](Request& r) {
    return std::string(r.method()) + ' ' + std::string(r.host()) + ' ' + std::string(r.headers().text());
  });
  routes.post("/raw", [](Request& r) { return gunzip(r.body()); }, {.decode_body = false});
  with_client(routes, [](const TestClient& client) {
    const std::string text = R"({"a":1})";
    EXPECT_EQ(post(client, "/json", "gzip", gzip(text)).body(), text);
    EXPECT_EQ(post(client, "/json", "Deflate", compress(Compression::zlib, text)).body(), text);
    EXPECT_EQ(post(client, "/raw", "gzip", gzip(text)).body(), text);
    EXPECT_EQ(post(client, "/head", "gzip", gzip(text)).body().view(),
              "POST localhost Content-Type: application/json\r\nHost: localhost\r\nContent-Length: 7\r\n");
    EXPECT_EQ(post(client, "/json", "gzip, gzip", gzip(gzip(text))).status(), 415);
    EXPECT_EQ(post(client, "/json", "gzip", text).status(), 400);
    EXPECT_EQ(post(client, "/json", "gzip", gzip(text).view().substr(0, 15)).status(), 400);
  });
}

TEST(EncodedBody, IsLimitedByItsDecodedSize) {
  Router routes;
  routes.post("/", [](Request& r) { return std::to_string(r.body().size()); }, {.max_body_size = 100'000});
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(post(client, "/", "gzip", gzip(std::string(100'000, 'x')))), "200 100000");
    EXPECT_EQ(shown(post(client, "/", "gzip", gzip(std::string(100'001, 'x')))),
              "413 the decoded body is longer than 100000 bytes");
  });
}

TEST(Event, ARetryTimeAloneIsNoMessage) {
  EXPECT_EQ(http::Event{.retry = 2s}.encode().view(), "retry: 2000\n\n");
  EXPECT_EQ((http::Event{.name = "a", .retry = 2s}).encode().view(), "event: a\nretry: 2000\ndata: \n\n");
  EXPECT_EQ(http::Event{}.encode().view(), "data: \n\n");
}

}  // namespace
}  // namespace weft::test
