// Sockets over TLS, and with a real client.
#include "io/pair.hpp"
#include "support/certificates.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;

TEST(RealClient, TheWsPackageIsServedInTheClearAndOverTls) {
  const Authority authority;
  TestServer test_server{.options = {.subprotocols = {"echo"}, .ping_interval = 5ms}};
  test_server.run([&](const Server& clear) {
    const Server secure = http::listen({.tls = authority.issue().credentials()}, test_server.routes());
    run_process({"node", WEFT_CLIENT, authority.pem(), "ws://" + clear.address().text() + "/ws",
                 "wss://" + secure.address().text() + "/ws"},
                {.environment = {{"NODE_PATH", "/usr/share/nodejs"}}});
  });
  EXPECT_EQ(test_server.closes, std::vector<std::string>(2, "4000 done"));
}

TEST(Tls, AViolationAndAShutdownBothEndWithACloseFrame) {
  const Authority authority;
  TestServer().run(
      [&](const Server& server) {
        const auto connect = [&] {
          return tls::connect("127.0.0.1", server.port(), {.trust = authority.trust()});
        };
        Peer wrong(connect(), handshake());
        EXPECT_EQ(wrong.ask({text, "\xff"}), close_frame(1007, "a text message is not UTF-8"));
        EXPECT_EQ(wrong.receive(), Frame());
        Peer idle(connect(), handshake());
        server.shutdown(0s);
        EXPECT_EQ(idle.receive(), close_frame(1001, "the server is shutting down"));
        EXPECT_EQ(idle.receive(), Frame());
      },
      {.tls = authority.issue().credentials()});
}

TEST(Tls, APageThatCameInTheClearIsAnotherOrigin) {
  const Authority authority;
  TestServer().run(
      [&](const Server& server) {
        const auto status = [&](const std::string& origin) {
          return Peer(tls::connect("127.0.0.1", server.port(), {.trust = authority.trust()}),
                      handshake("Origin: " + origin + "\r\n"))
              .status();
        };
        EXPECT_EQ(status("https://test"), 101);
        EXPECT_EQ(status("http://test"), 403);
      },
      {.tls = authority.issue().credentials()});
}

}  // namespace
}  // namespace weft::test
