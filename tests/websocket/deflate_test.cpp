// permessage-deflate.
#include "io/pair.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using namespace std::string_literals;

constexpr int compressed = 0x40;
const std::string terms = "permessage-deflate; server_no_context_takeover; client_no_context_takeover";

std::string offer(const std::string& parameters = "") {
  return handshake("Sec-WebSocket-Extensions: permessage-deflate" + parameters + "\r\n");
}

/// As RFC 7692 has it for a sender whose blocks end with a final one.
std::string packed(const std::string& message) {
  return std::string(compress(Compression::raw, message)) + '\0';
}

TEST(Deflate, IsAgreedOnlyIfBothSidesWantIt) {
  TestServer().run([](const Server& server) {
    Peer peer(server, offer());
    EXPECT_FALSE(contains(peer.head, "Extensions"));
    EXPECT_EQ(peer.ask({text | compressed, packed("a")}),
              close_frame(1002, "a frame has a reserved bit set"));
  });
  TestServer{.options = {.compress = true}}.run([](const Server& server) {
    EXPECT_FALSE(contains(Peer(server).head, "Extensions"));
    for (const char* good :
         {"", "; client_max_window_bits", ";server_no_context_takeover", "; x, permessage-deflate"})
      EXPECT_TRUE(contains(Peer(server, offer(good)).head, terms + "\r\n")) << good;
    for (const char* bad : {"2", "; x", "; server_max_window_bits", "; server_max_window_bits=7",
                            "; client_max_window_bits=016", "; client_no_context_takeover=1",
                            "; client_max_window_bits; client_max_window_bits"}) {
      const Peer peer(server, offer(bad));
      EXPECT_EQ(peer.status(), 101);
      EXPECT_FALSE(contains(peer.head, "Extensions")) << bad;
    }
  });
}

TEST(Deflate, ReadsTheExamplesOfTheRfc) {
  TestServer{.options = {.compress = true}}.run([](const Server& server) {
    Peer peer(server, offer());
    for (const std::string& hello :
         {"\xf2\x48\xcd\xc9\xc9\x07\0"s, "\0\5\0\xfa\xffHello\0"s, "\xf3\x48\xcd\xc9\xc9\x07\0\0"s,
          "\xf2\x48\5\0\0\0\xff\xff\xca\xc9\xc9\x07\0"s}) {
      EXPECT_EQ(peer.ask({text | compressed, hello}), (Frame{text, "Hello"}));
    }
    EXPECT_EQ(peer.send({1 | compressed, "\xf2\x48\xcd"}).ask({ping}), Frame{pong});
    EXPECT_EQ(peer.ask({last, "\xc9\xc9\x07\0"s}), (Frame{text, "Hello"}));
    EXPECT_EQ(peer.ask({binary | compressed, "\0"s}), Frame{binary});
    EXPECT_EQ(peer.ask({text, "plain"}), (Frame{text, "plain"}));
  });
}

TEST(Deflate, CompressesWhatGainsAndFitsTheClientsWindow) {
  TestServer{.options = {.compress = true}}.run([](const Server& server) {
    Peer peer(server, offer("; server_max_window_bits=\"10\""));
    EXPECT_TRUE(contains(peer.head, terms + "; server_max_window_bits=10\r\n"));
    for (int round = 0; round < 2; ++round) {
      const Frame echo = peer.ask({text, std::string(1024, 'x')});
      EXPECT_EQ(echo.kind, text | compressed);
      EXPECT_EQ(decompress(Compression::raw, echo.payload + "\0\0\xff\xff\3\0"s).view(),
                std::string(1024, 'x'));
    }
    for (const std::string& plain : {std::string(255, 'x'), std::string(1025, 'x'), noise(1000)})
      EXPECT_EQ(peer.ask({binary, plain}), (Frame{binary, plain}));
  });
}

TEST(Deflate, ClosesOnBadFramesAndOnBombs) {
  TestServer{.options = {.max_message_size = 100'000, .compress = true}}.run([](const Server& server) {
    const auto answer = [&](const Frame& frame) { return Peer(server, offer()).ask(frame); };
    for (const int kind : {ping | compressed, last | compressed, text | 0x60})
      EXPECT_EQ(answer({kind}), close_frame(1002, "a frame has a reserved bit set"));
    for (const std::string& bad : {"\xff\xff"s, "\0\x20\0\xdf\xffshort"s, "\xf2\0\x11\0\0"s})
      EXPECT_EQ(answer({binary | compressed, bad}), close_frame(1007, "a compressed message is corrupt"));
    EXPECT_EQ(answer({text | compressed, packed("\xff")}), close_frame(1007, "a text message is not UTF-8"));
    EXPECT_EQ(answer({text | compressed, packed(std::string(100'000, 'x'))}).kind, text | compressed);
    EXPECT_EQ(answer({text | compressed, packed(std::string(100'001, 'x'))}),
              close_frame(1009, "a message is larger than 100000 bytes"));
  });
}

TEST(Deflate, CountsWhatAMessageExpandsToInTheBudget) {
  TestServer{.options = {.compress = true}}.run(
      [](const Server& server) {
        const Frame bomb{binary | compressed, packed(std::string(3 * mib, 'x'))};
        Peer hoarder(server, offer());
        hoarder.send(Frame{2, noise(3 * mib)}).ask({ping});
        EXPECT_EQ(Peer(server, offer()).ask(bomb),
                  close_frame(1013, "the server has no room for this message now"));
      },
      {.max_buffered_bytes = 5 * mib});
}

TEST(RealClient, TheWsPackageIsServedWithCompression) {
  TestServer test_server{.options = {.subprotocols = {"echo"}, .ping_interval = 5ms, .compress = true}};
  test_server.run([&](const Server& server) {
    run_process({"node", WEFT_CLIENT, "", "ws://" + server.address().text() + "/ws"},
                {.environment = {{"NODE_PATH", "/usr/share/nodejs"}, {"EXTENSIONS", "permessage-deflate"}}});
  });
  EXPECT_EQ(test_server.closes, std::vector<std::string>{"4000 done"});
}

}  // namespace
}  // namespace weft::test
