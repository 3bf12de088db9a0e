// TLS against weft's own server side, and HTTP/2 against Node's.
#include <random>

#include <weft/flow/sources.hpp>
#include <weft/io/process.hpp>
#include <weft/io/tls.hpp>
#include <weft/map_concurrent.hpp>

#include "peer.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Client;

/// Serves one connection over TLS, and returns the subject of the client's certificate as the client got it.
std::string serve(const tls::Credentials& credentials, ext::FunctionRef<Bytes(const std::string& url)> ask) {
  const tcp::Listener listener = tcp::listen();
  const Task<> server = spawn([&] {
    try {
      const tls::Stream stream = tls::accept(listener.accept(), credentials);
      if (stream.read_until("\r\n\r\n").empty()) return;
      stream.write(reply("I see " + stream.agreement().peer_subject));
      shield([&] { stream.close(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client says what went wrong
    }
  });
  return std::string(ask("https://" + listener.address().text()));
}

std::string fetch(const Client& client, const tls::Credentials& credentials) {
  return serve(credentials, [&](const std::string& url) { return client.get(url).body(); });
}

TEST(Tls, AProxyIsVerifiedAsAServerIs) {
  on_loop([] {
    const Authority authority;
    const auto through = [&](const tls::Trust& trust) {
      return serve(authority.issue().credentials(), [&](const std::string& url) {
        return Client({.trust = trust, .proxy = url}).get("http://far.invalid/").body();
      });
    };
    EXPECT_EQ(through(authority.trust()), "I see ");
    EXPECT_TRUE(fails(Cause::tls, "issuer", [&] { through(Authority().trust()); }));
  });
}

TEST(Tls, TheCertificateAndItsNameAreVerified) {
  on_loop([] {
    const Authority authority;
    const Client client({.trust = authority.trust()});
    const tls::Credentials good = authority.intermediate().issue().credentials();
    const tls::Credentials misnamed = authority.issue({"other.invalid"}).credentials();
    const tls::Credentials expired = authority.issue({"127.0.0.1"}, {.valid_days = -1}).credentials();
    EXPECT_EQ(fetch(client, good), "I see ");
    EXPECT_TRUE(fails(Cause::tls, "name", [&] { fetch(client, misnamed); }));
    EXPECT_TRUE(fails(Cause::tls, "expired", [&] { fetch(client, expired); }));
    EXPECT_TRUE(fails(Cause::tls, "issuer", [&] { fetch(Client(), good); }));
    EXPECT_TRUE(fails(Cause::tls, "issuer", [&] { fetch(Client({.trust = Authority().trust()}), good); }));
    EXPECT_EQ(fetch(Client({.trust = tls::Trust({.verify = false})}), misnamed), "I see ");
  });
}

TEST(Tls, TheClientCanProveWhoItIs) {
  on_loop([] {
    const Authority authority;
    const tls::Pem roots = tls::Pem::text(authority.pem());
    const tls::Credentials server({.certificates = {authority.issue().identity()}, .client_roots = roots});
    const tls::Trust alice(
        {.roots = roots, .identity = authority.intermediate().issue({"alice"}).identity()});
    EXPECT_EQ(fetch(Client({.trust = alice}), server), "I see CN=alice");
    EXPECT_THROW(fetch(Client({.trust = authority.trust()}), server), http::ClientError);
  });
}

void check_http2(const Client& client, const std::string& site) {
  const auto number = [&](const char* path) {
    return std::stoul(std::string(client.get(site + path).body()));
  };
  map_concurrent(std::vector<int>(20), 20, [&](int) {
    const auto response = client.get(site + "/together");
    EXPECT_EQ(response.version(), 2);
    EXPECT_EQ(response.body().view(), "together");
  });
  EXPECT_EQ(number("/sessions"), 1);

  const std::string text(1'000'000, 'x');
  map_concurrent(std::vector<int>(4), 4, [&](int) {
    EXPECT_TRUE(client.post(site + "/echo", text).body() == text);
    EXPECT_TRUE(client.post(site + "/echo", flow::of(text, text)).body() == text + text);
  });
  EXPECT_TRUE(fails(Cause::closed, "/cut", [&] { client.get(site + "/cut"); }));
  EXPECT_THROW(with_timeout(10ms, [&] { client.get(site + "/never"); }), TimedOut);

  std::mt19937 random(1);
  map_concurrent(std::vector<int>(64), 16, [&](int) {
    const std::string body(random() % (std::size_t{2} << random() % 18), static_cast<char>(random()));
    const auto response = client.open({.method = "POST", .url = site + "/echo", .body = body});
    if (random() % 4 == 0) return;
    std::string echoed;
    response.body().for_each([&](const Bytes& piece) { echoed += piece; });
    EXPECT_TRUE(echoed == body);
  });

  // A stream that nobody reads is held back, and holds up no other.
  const auto large = client.open({.url = site + "/large"});
  std::size_t written = 0;
  for (std::size_t latest = 0; (latest = number("/written")) != written; sleep_for(30ms)) written = latest;
  EXPECT_LT(written, 40 << 20);
  EXPECT_EQ(
      large.body().reduce(std::size_t{0}, [](auto sum, const Bytes& piece) { return sum + piece.size(); }),
      48 << 20);
}

TEST(Http2, CarriesManyRequestsOnOneConnection) {
  on_loop([] {
    const Authority authority;
    const Issued issued = authority.issue();
    const Process node({"node", HTTP2_SERVER, issued.key, issued.chain},
                       {.input = Redirect::pipe(), .output = Redirect::pipe()});
    const std::string secure = "https://127.0.0.1:" + std::string(node.output().read_line().value());
    check_http2(Client({.trust = authority.trust()}), secure);
    const Client hasty({.stall_timeout = 20ms, .trust = authority.trust()});
    const Client old({.http2 = false, .trust = authority.trust()});
    const auto before = old.get(secure + "/sessions");
    EXPECT_EQ(before.version(), 1);
    // A connection that has stalled is not used again.
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(fails(Cause::timeout, "stalled", [&] { hasty.get(secure + "/never"); }));
    wait_until([&] { return old.get(secure + "/sessions").json<int>() == before.json<int>() + 2; });
  });
}

}  // namespace
}  // namespace weft::test
