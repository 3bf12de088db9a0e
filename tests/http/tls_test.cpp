// The server behind TLS.
#include <unistd.h>

#include <weft/io/fs.hpp>
#include <weft/io/tls.hpp>

#include "http/client.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Server;

Client connect(const Server& server, const Authority& authority) {
  return Client(tls::connect("127.0.0.1", server.port(), {.trust = authority.trust(), .alpn = {"http/1.1"}}));
}

void with_tls(http::ServerOptions options, ext::FunctionRef<void(const Server&, const Authority&)> body) {
  const Authority authority;
  http::Router routes = usual_routes();
  routes.get("/secure", [](Request& r) { return r.is_secure() ? "yes" : "no"; });
  routes.post("/relay", [](Request& r) { return r.body_stream(); }, {.stream_body = true});
  routes.get("/broken", [](Request&) {
    return flow::concat(flow::of(Bytes("part")), flow::fail<Bytes>(http::Error(500, "broken")));
  });
  on_loops(1, [&] {
    options.tls = authority.issue().credentials();
    body(http::listen(options, routes), authority);
  });
}

TEST(Tls, ShowsTheHandlerTheClientsCertificate) {
  const Authority authority;
  std::vector<Request> kept;
  http::Router routes;
  routes.get("/", [&](Request& request) {
    kept.push_back(request);
    const tls::Certificate* certificate = request.client_certificate();
    if (certificate == nullptr) throw http::Error(403, "show a certificate");
    return certificate->subject;
  });
  on_loops(1, [&] {
    const tls::Credentials credentials({.certificates = {authority.issue().identity()},
                                        .client_roots = tls::Pem::text(authority.pem()),
                                        .require_client_certificate = false});
    const Server server = http::listen({.tls = credentials}, routes);
    const auto as = [&](const Issued& issued) {
      const tls::Trust trust({.roots = tls::Pem::text(authority.pem()), .identity = issued.identity()});
      return Client(tls::connect("127.0.0.1", server.port(), {.trust = trust}));
    };
    Client alice =
        as(authority.issue({"alice", "10.1.2.3", "fd00::1", "a@example.com", "spiffe://example/a"}));
    for (int i = 0; i < 2; ++i) EXPECT_EQ(alice.ask(request("GET /")).body, "CN=alice");
    EXPECT_EQ(connect(server, authority).ask(request("GET /")).status, 403);
    EXPECT_THROW(as(Authority().issue({"alice"})).ask(request("GET /")), std::system_error);
  });
  ASSERT_EQ(kept.size(), 3);
  using Names = std::vector<std::string>;
  const tls::Certificate& alice = *kept[0].client_certificate();
  EXPECT_EQ(alice.dns_names, Names{"alice"});
  EXPECT_EQ(alice.ip_addresses, (Names{"10.1.2.3", "fd00::1"}));
  EXPECT_EQ(alice.emails, Names{"a@example.com"});
  EXPECT_EQ(alice.uris, Names{"spiffe://example/a"});
}

TEST(Tls, CarriesEveryKindOfRequest) {
  with_tls({}, [](const Server& server, const Authority& authority) {
    Client client = connect(server, authority);
    const std::string text = request("GET /secure") + request("POST /collect", "", "body");
    for (std::size_t at = 0; at < text.size(); ++at) {
      send_split(client, text, at);
      EXPECT_EQ(client.receive().body, "yes");
      EXPECT_EQ(client.receive().body, "body");
    }
    const std::string large = noise(3 * mib);
    for (const char* line : {"POST /echo", "POST /relay"}) {
      const Task<> sending = spawn([&] { client.send(request(line, "", large)); });
      EXPECT_TRUE(client.receive().body == large);
    }
    client.send(request("GET /hello")).stream.shutdown();
    EXPECT_EQ(client.receive().body, "hello");
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(Tls, OnlyAWholeResponseEndsWithCloseNotify) {
  with_tls({}, [](const Server& server, const Authority& authority) {
    const auto fetch = [&](const std::string& line) {
      return read_to_end(connect(server, authority).send(line + " HTTP/1.0\r\n\r\n").stream);
    };
    EXPECT_TRUE(fetch("GET /hello").ends_with("hello"));
    EXPECT_THROW(fetch("GET /broken"), std::system_error);
  });
}

TEST(Tls, AClientThatSpeaksPlainHttpIsToldSo) {
  with_tls({}, [](const Server& server, const Authority& authority) {
    Client client(server);
    EXPECT_EQ(client.ask(request("GET /hello")).body, "this port speaks TLS: use https\n");
    EXPECT_TRUE(client.is_closed());
    EXPECT_THROW(connect(server, Authority()), tls::Error);
    EXPECT_EQ(connect(server, authority).ask(request("GET /hello")).status, 200);
  });
}

TEST(Tls, AHandshakeEndsWithTheHeaderTimeoutOrAShutdown) {
  for (const bool times_out : {true, false}) {
    with_tls({.header_timeout = times_out ? 20ms : 1h}, [&](const Server& server, const Authority&) {
      Client client(server);
      client.send("\x16\x03\x01");
      sleep_for(5ms);
      if (!times_out) {
        server.shutdown(1h);
        server.join();
      }
      thrown_by([&] { client.is_closed(); });  // An end or a reset.
      EXPECT_FALSE(this_task::cancelled());
    });
  }
}

TEST(Tls, AReloadServesNewConnectionsAndKeepsOldOnes) {
  const Authority old_root;
  const Authority new_root;
  const std::string path = ::testing::TempDir() + "weft-reload-" + std::to_string(getpid()) + ".pem";
  on_loops(2, [&] {
    const auto install = [&](const Issued& issued) { fs::write(path, issued.chain + issued.key); };
    install(old_root.issue());
    const auto remove = defer([&] { fs::remove(path); });
    const tls::Credentials credentials({.certificates = {{tls::Pem::file(path), tls::Pem::file(path)}}});
    const Server server = http::listen({.tls = credentials}, usual_routes());
    Client early = connect(server, old_root);

    fs::write(path, "half written");
    EXPECT_THROW(credentials.reload(), tls::Error);
    EXPECT_EQ(connect(server, old_root).ask(request("GET /hello")).status, 200);

    install(new_root.issue());
    credentials.reload();
    for (int i = 0; i < 2; ++i) EXPECT_EQ(connect(server, new_root).ask(request("GET /hello")).status, 200);
    EXPECT_EQ(early.ask(request("GET /hello")).status, 200);
  });
}

}  // namespace
}  // namespace weft::test
