// Proxies that carry a connection: CONNECT, with and without TLS of its own, and SOCKS.
#include <cstdlib>

#include <weft/http.hpp>
#include <weft/io/tls.hpp>

#include "client/proxies.hpp"
#include "peer.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Client;
using namespace std::string_literals;

/// Lets `greet` talk to one client, and then joins that client to `server`. Returns the response's body.
std::string through(const http::Server& server, const std::function<void(tcp::Stream&)>& greet,
                    ext::FunctionRef<Bytes(const std::string& proxy)> ask) {
  const tcp::Listener listener = tcp::listen();
  const Task<> proxy = spawn([&] {
    tcp::Stream near = listener.accept();
    greet(near);
    const tcp::Stream far = tcp::connect(server.address());
    const auto copy = [](const tcp::Stream& from, const tcp::Stream& to) {
      try {
        to.write(from.chunks());
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client hangs up
      }
    };
    const Task<> back = spawn([&] { copy(far, near); });
    copy(near, far);
  });
  return std::string(ask(listener.address().text()));
}

http::Router echo() {
  http::Router routes;
  routes.post("/", [](http::Request& request) { return request.body(); });
  return routes;
}

TEST(Tunnel, CarriesTlsAlsoInsideTheProxysOwn) {
  on_loop([] {
    const Authority authority;
    const http::Server server = http::listen({.tls = authority.issue({"far.invalid"}).credentials()}, echo());
    const std::string text(2'000'000, 'x');
    for (const std::string scheme : {"", "http://", "https://"}) {
      std::string head;
      const auto greet = [&](tcp::Stream& stream) {
        if (scheme == "https://") stream = tls::accept(std::move(stream), authority.issue().credentials());
        head = stream.read_until("\r\n\r\n");
        stream.write("HTTP/1.0 200 Connection established\r\n\r\n");
      };
      const std::string start = scheme + "me:p%40ss@";
      const auto post = [&](const std::string& url) {
        return through(server, greet, [&](const std::string& proxy) {
          return Client({.trust = authority.trust(), .proxy = start + proxy}).post(url, text).body();
        });
      };
      EXPECT_TRUE(post("https://far.invalid") == text) << scheme;
      EXPECT_EQ(head,
                "CONNECT far.invalid:443 HTTP/1.1\r\nHost: far.invalid:443\r\nProxy-Authorization: Basic "
                "bWU6cEBzcw==\r\n\r\n");
      EXPECT_TRUE(fails(Cause::tls, "name", [&] { post("https://other.invalid"); })) << scheme;
    }
  });
}

TEST(Tunnel, SpeaksSocks) {
  on_loop([] {
    const http::Server server = http::listen({}, echo());
    using Dialogue = std::vector<std::pair<std::string, std::string>>;
    const auto post = [&](const std::string& start, const std::string& url, const Dialogue& dialogue) {
      const auto greet = [&](const tcp::Stream& stream) {
        for (const auto& [question, answer] : dialogue) {
          EXPECT_EQ(stream.read_exactly(question.size()).view(), question);
          stream.write(answer);
        }
      };
      return through(server, greet, [&](const std::string& proxy) {
        return Client({.proxy = start + proxy}).post(url, "x").body();
      });
    };
    const std::string granted4 = "\0\x5a\0\0\0\0\0\0"s;
    EXPECT_EQ(post("socks4://me@", "http://localhost", {{"\4\1\0\x50\x7f\0\0\1me\0"s, granted4}}), "x");
    EXPECT_EQ(post("socks4a://", "http://x.invalid", {{"\4\1\0\x50\0\0\0\1\0x.invalid\0"s, granted4}}), "x");
    EXPECT_EQ(post("socks5://", "http://localhost:258",
                   {{"\5\1\0"s, "\5\0"s}, {"\5\1\0\1\x7f\0\0\1\1\2"s, "\5\0\0\1\0\0\0\0\0\0"s}}),
              "x");
    EXPECT_EQ(post("socks5h://me:p%40@", "http://x.invalid",
                   {{"\5\2\0\2"s, "\5\2"},
                    {"\1\2me\2p@", "\1\0"s},
                    {"\5\1\0\3\x09x.invalid\0\x50"s, "\5\0\0\3\2me\0\0"s}}),
              "x");
    EXPECT_TRUE(fails(Cause::connect, "password",
                      [&] { post("socks5h://", "http://x.invalid", {{"\5\1\0"s, "\5\xff"}}); }));
  });
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile
TEST(Tunnel, NoProxyNamesDomainsAndNetworks) {
  setenv("all_proxy", "proxy.invalid", 1);
  setenv("no_proxy", "10.1.0.0/17, .Inner.invalid", 1);
  const http::client::Proxies proxies(std::nullopt);
  for (const char* host :
       {"inner.invalid", "a.inner.invalid:81", "10.1.127.9", "127.0.0.9", "[::1]", "a.localhost"})
    EXPECT_EQ(proxies.of("http://"s + host), "") << host;
  for (const char* host : {"winner.invalid", "10.1.128.1", "[::2]", "localhost.invalid"})
    EXPECT_EQ(proxies.of("https://"s + host), "proxy.invalid") << host;
  unsetenv("all_proxy");
  unsetenv("no_proxy");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace weft::test
