// The client's address behind proxies.
#include "web/web.hpp"

namespace weft::test {
namespace {

const http::ServerOptions behind_proxies{
    .trusted_proxies = {"10.0.0.0/8", "192.168.1.128/25", "fd00::/8", "::1"}};

std::string client_of(const http::ServerOptions& options, const char* peer,
                      const http::TestHeaders& headers) {
  http::Router routes;
  routes.get("/", [](http::Request& request) { return request.client_address().text(); });
  std::string found;
  in_order([&] {
    found = http::TestClient(routes, options).send({.headers = headers, .peer = {peer, 9}}).body();
  });
  return found;
}

TEST(ClientAddress, IsThePeerUnlessThePeerIsTrusted) {
  const http::TestHeaders claim{{"X-Forwarded-For", "1.2.3.4"}};
  EXPECT_EQ(client_of({}, "127.0.0.1", claim), "127.0.0.1:9");
  EXPECT_EQ(client_of(behind_proxies, "11.0.0.1", claim), "11.0.0.1:9");
  EXPECT_EQ(client_of(behind_proxies, "192.168.1.127", claim), "192.168.1.127:9");
  EXPECT_EQ(client_of(behind_proxies, "a00::1", claim), "[a00::1]:9");
  for (const char* peer : {"10.9.8.7", "192.168.1.128", "::ffff:10.0.0.1", "fd12::1", "::1"})
    EXPECT_EQ(client_of(behind_proxies, peer, claim), "1.2.3.4:0") << peer;
}

TEST(ClientAddress, IsTheLastEntryThatIsNoTrustedProxy) {
  const auto with = [](const char* list) {
    return client_of(behind_proxies, "10.0.0.1", {{"X-Forwarded-For", list}});
  };
  EXPECT_EQ(with("6.6.6.6, 1.2.3.4,10.0.0.2"), "1.2.3.4:0");
  EXPECT_EQ(with("\"6.6.6.6, 1.2.3.4:80"), "1.2.3.4:80");
  EXPECT_EQ(with("2001:db8::1"), "[2001:db8::1]:0");
  EXPECT_EQ(with("[2001:db8::1]:80"), "[2001:db8::1]:80");
  EXPECT_EQ(with("10.0.0.3, 10.0.0.2"), "10.0.0.3:0");
  EXPECT_EQ(with("6.6.6.6, unknown, 10.0.0.2"), "10.0.0.2:0");
  for (const char* bad : {"", "6.6.6.6,", "localhost", "1.2.3", "1.2.3.4:99999", "1.2.3.4:", "[", "\""})
    EXPECT_EQ(with(bad), "10.0.0.1:9") << bad;
  EXPECT_EQ(
      client_of(behind_proxies, "10.0.0.1",
                {{"X-Forwarded-For", "6.6.6.6"}, {"x-forwarded-for", "1.2.3.4"}, {"X-Forwarded-For", "::1"}}),
      "1.2.3.4:0");
}

TEST(ClientAddress, ComesOnlyFromTheHeaderThatTheProxiesWrite) {
  http::ServerOptions options = behind_proxies;
  EXPECT_EQ(client_of(options, "10.0.0.1", {{"Forwarded", "for=6.6.6.6"}}), "10.0.0.1:9");
  options.forwarded_header = "Forwarded";
  const auto with = [&](const char* list) {
    return client_of(options, "10.0.0.1", {{"Forwarded", list}, {"X-Forwarded-For", "6.6.6.6"}});
  };
  EXPECT_EQ(with("for=6.6.6.6, proto=https;For=1.2.3.4, for=10.0.0.2;by=x"), "1.2.3.4:0");
  EXPECT_EQ(with(R"(for="[2001:db8::1]:4711")"), "[2001:db8::1]:4711");
  EXPECT_EQ(with(R"(for=6.6.6.6;x=", for="1.2.3.4:_hidden")"), "1.2.3.4:0");
  EXPECT_EQ(with(R"(for=1.2.3.4;host="a\",for=6.6.6.6")"), "1.2.3.4:0");
  EXPECT_EQ(with("for=6.6.6.6, for=_hidden"), "10.0.0.1:9");
  EXPECT_EQ(with("for=6.6.6.6, proto=http"), "10.0.0.1:9");
}

TEST(ClientAddress, RefusesAMalformedNetwork) {
  for (const char* bad : {"", "10.0.0.0/", "10.0.0.0/33", "::/129", "10/8", "example.com", "10.0.0.0/-1"})
    EXPECT_THROW(http::TestClient({}, {.trusted_proxies = {bad}}), std::invalid_argument) << bad;
}

}  // namespace
}  // namespace weft::test
