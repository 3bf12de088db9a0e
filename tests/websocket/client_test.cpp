// The client, against weft's server, Node's `ws`, and a server that sends exactly the bytes that it is given.
#include <deque>
#include <set>

#include <weft/io/detail/sha1.hpp>

#include "io/pair.hpp"
#include "support/certificates.hpp"
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using namespace std::string_literals;

/// What a client's handlers have seen.
struct Inbox {
  auto handler() {
    return [this](const ws::Socket&, const ws::Message& message) { messages.emplace_back(message.view()); };
  }

  std::string next() {
    await([&] { return !messages.empty(); });
    std::string first = std::move(messages.front());
    messages.pop_front();
    return first;
  }

  std::deque<std::string> messages;
};

std::string text_of(const ws::Close& close) {
  return std::to_string(close.code) + ' ' + close.reason + (close.clean ? "" : " (unclean)");
}

std::string url_of(const Server& server) { return "ws://" + server.address().text() + "/ws"; }

void expect_echoes(const ws::Socket& socket, Inbox& inbox) {
  for (const std::size_t size : {0, 1, 125, 126, 4001, 65'535, 65'536, 3'000'001}) {
    for (const std::string& message : {noise(size), std::string(size, 'a')}) {
      socket.send(Bytes(message));
      EXPECT_TRUE(inbox.next() == message) << size;
    }
  }
}

/// Answers one handshake, with `{}` in `answer` replaced by the right `Sec-WebSocket-Accept`.
struct RawServer {
  static constexpr const char* usual =
      "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {}\r\n";

  ws::Connection connect(const ws::ConnectOptions& options = {}, std::string answer = usual,
                         const std::string& frames = "") {
    const Task<> answering = spawn([&] {
      stream = listener.accept();
      const std::string head(stream.read_until("\r\n\r\n"));
      const std::string key = head.substr(head.find("Key: ") + 5, 24);
      if (const std::size_t at = answer.find("{}"); at != std::string::npos)
        answer.replace(at, 2, to_base64(crypto::sha1(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
      stream.write("HTTP/1.1 101 Switching Protocols\r\n" + answer + "\r\n" + frames);
    });
    return ws::connect("ws://" + listener.address().text(), inbox.handler(), options);
  }

  /// A short frame.
  Frame receive() {
    const std::string head(stream.read_exactly(6));
    EXPECT_NE(head.at(1) & 0x80, 0) << "a client masks";
    masks.insert(head.substr(2));
    std::string payload(stream.read_exactly(head[1] & 0x7f));
    for (std::size_t i = 0; i < payload.size(); ++i)
      payload[i] = static_cast<char>(payload[i] ^ head[2 + i % 4]);
    return {static_cast<unsigned char>(head[0]), payload};
  }

  tcp::Listener listener = tcp::listen();
  tcp::Stream stream;
  Inbox inbox;
  std::set<std::string> masks;
};

TEST(WebSocketClient, TalksToWeftsServerInTheClearAndOverTls) {
  const Authority authority;
  TestServer test_server{.options = {.subprotocols = {"echo"}, .compress = true}};
  test_server.run([&](const Server& clear) {
    const Server secure = http::listen({.tls = authority.issue().credentials()}, test_server.routes());
    const std::string secure_url = "wss://" + secure.address().text() + "/ws";
    const http::Client client({.trust = authority.trust()});
    Inbox inbox;
    for (const std::string& url : {url_of(clear), secure_url}) {
      const ws::Connection connection =
          ws::connect(url, inbox.handler(),
                      {.subprotocols = {"old", "echo"}, .compress = url == secure_url, .client = client});
      EXPECT_EQ(connection.socket().subprotocol(), "echo");
      expect_echoes(connection.socket(), inbox);
      connection.socket().close(4000, "done");
      EXPECT_EQ(text_of(connection.join()), "4000 done");
      EXPECT_FALSE(connection.socket().send("late"));
    }
    await([&] { return test_server.closes.size() == 2; });
    EXPECT_THROW((void)ws::connect(secure_url, inbox.handler()), http::ClientError);
  });
  EXPECT_EQ(test_server.closes, std::vector<std::string>(2, "4000 done"));
}

TEST(WebSocketClient, TalksToNode) {
  on_loops(1, [] {
    const Process node({"node", WEFT_SERVER},
                       {.environment = {{"NODE_PATH", "/usr/share/nodejs"}}, .output = Redirect::pipe()});
    const std::string url =
        "ws://127.0.0.1:" + std::string(node.output().read_line().value_or(Bytes())) + "/a?b";
    for (const bool compress : {false, true}) {
      Inbox inbox;
      const ws::Connection connection = ws::connect(
          url, inbox.handler(),
          {.headers = {{"Authorization", "key"}}, .subprotocols = {"old", "echo"}, .compress = compress});
      const ws::Socket& socket = connection.socket();
      EXPECT_EQ(inbox.next(), "/a?b key "s + (compress ? "permessage-deflate" : ""));
      EXPECT_EQ(socket.subprotocol(), "echo");
      expect_echoes(socket, inbox);
      socket.send("ping");
      EXPECT_EQ(inbox.next(), "pong hello");
      socket.send("fragments");
      EXPECT_EQ(inbox.next(), "grüße");
      EXPECT_EQ(inbox.next(), "pong between");
      socket.send("close");
      EXPECT_EQ(text_of(connection.join()), "4001 asked to");
    }
  });
}

TEST(WebSocketClient, ReadsWhileItsQueueIsFull) {
  TestServer().run([](const Server& server) {
    int echoes = 0;
    const ws::Connection connection =
        ws::connect(url_of(server), [&](const ws::Socket&, const ws::Message&) { ++echoes; },
                    {.max_send_queue = 64 * mib});
    for (int i = 0; i < 48; ++i) ASSERT_TRUE(connection.socket().send(Bytes(std::string(mib, 'x'))));
    await([&] { return echoes == 48; });
  });
}

TEST(WebSocketClient, MasksEachFrameWithANewKey) {
  on_loops(1, [] {
    RawServer server;
    const ws::Connection connection = server.connect({}, RawServer::usual, "\x81\x05start");
    EXPECT_EQ(server.inbox.next(), "start");  // It came with the head.
    for (int i = 0; i < 600; ++i) {
      connection.socket().send("hello");
      ASSERT_EQ(server.receive(), (Frame{text, "hello"}));
    }
    EXPECT_GE(server.masks.size(), 598);
    server.stream.close();
    EXPECT_EQ(connection.join().code, ws::Close::lost);
  });
}

TEST(WebSocketClient, RefusesAWrongHandshake) {
  on_loops(1, [] {
    const std::string usual = RawServer::usual;
    const std::vector<std::pair<std::string, std::string>> cases{
        {"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: AAAA\r\n", "Accept is wrong"},
        {"Upgrade: h2c\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {}\r\n", "another protocol"},
        {"Upgrade: websocket\r\nSec-WebSocket-Accept: {}\r\n", "another protocol"},
        {usual + "Sec-WebSocket-Protocol: other\r\n", "a subprotocol that was not offered"},
        {usual + "Sec-WebSocket-Extensions: other\r\n", "an extension that was not offered"},
        {usual + "Sec-WebSocket-Extensions: permessage-deflate\r\n", "an extension that was not offered"}};
    for (const auto& test_case : cases) {
      RawServer server;
      const auto connect = [&] {
        (void)server.connect({.subprotocols = {"echo"}, .compress = true}, test_case.first);
      };
      EXPECT_PRED2(contains, thrown_by(connect), test_case.second);
      EXPECT_EQ(read_to_end(server.stream), "");
    }
  });
}

TEST(WebSocketClient, ShowsARefusalAndRejectsBadArguments) {
  TestServer().run([](const Server& server) {
    Inbox inbox;
    const auto connect = [&](const std::string& url, const ws::ConnectOptions& options) {
      (void)ws::connect(url, inbox.handler(), options);
    };
    try {
      connect(url_of(server), {.headers = {{"Origin", "https://other.example"}}});
      ADD_FAILURE();
    } catch (const ws::HandshakeRefused& refusal) {
      EXPECT_EQ(refusal.response().status(), 403);
    }
    EXPECT_THROW(connect("http://" + server.address().text(), {}), std::invalid_argument);
    EXPECT_THROW(connect(url_of(server), {.subprotocols = {"a, b"}}), std::invalid_argument);
    EXPECT_THROW(connect(url_of(server), {.headers = {{"sec-websocket-key", "x"}}}), std::invalid_argument);
  });
}

TEST(WebSocketClient, ClosesAtAViolation) {
  on_loops(1, [] {
    const std::vector<std::pair<std::string, Frame>> cases{
        {Frame{text, "hi"}.masked(), close_frame(1002, "a frame is masked")},
        {"\xc1\x01x", close_frame(1002, "a frame has a reserved bit set")},
        {"\x81\x01\xff", close_frame(1007, "a text message is not UTF-8")},
        {"\x82\x65", close_frame(1009, "a message is larger than 100 bytes")}};
    for (const auto& [frames, close] : cases) {
      RawServer server;
      const ws::Connection connection = server.connect({.max_message_size = 100}, RawServer::usual, frames);
      EXPECT_EQ(server.receive(), close);
      server.stream.close();
      EXPECT_FALSE(connection.join().clean);
      EXPECT_TRUE(server.inbox.messages.empty());
    }
  });
}

TEST(WebSocketClient, GivesUpOnAServerThatIsSilentOrDoesNotRead) {
  on_loops(1, [] {
    RawServer silent;
    const ws::Connection pinging = silent.connect({.ping_interval = 5ms, .answer_timeout = 20ms});
    EXPECT_EQ(silent.receive(), Frame{ping});
    EXPECT_EQ(text_of(pinging.join()), "1006 the server does not answer pings (unclean)");

    RawServer full;
    const ws::Connection stalled = full.connect({.stall_timeout = 50ms});
    while (stalled.socket().wait_for_room()) stalled.socket().send(Bytes(std::string(mib, 'x')));
    EXPECT_EQ(stalled.join().code, ws::Close::lost);

    // The answers to its pings pile up.
    RawServer flooding;
    const ws::Connection flooded = flooding.connect({.max_send_queue = 100 * kib, .answer_timeout = 20ms});
    const Task<> pings = spawn([&] {
      thrown_by([&] {
        while (flooded.socket().is_open()) flooding.stream.write("\x89\x7d" + std::string(125, 'x'));
      });
      thrown_by([&] { flooding.stream.close(); });
    });
    EXPECT_EQ(flooded.join().code, ws::Close::policy_violation);
    pings.wait();
  });
}

TEST(WebSocketClient, DroppingTheConnectionSendsWhatIsQueuedAndCloses) {
  std::size_t received = 0;
  TestServer test_server{.on_message = [&](const ws::Socket&, const ws::Message& message) {
    received += message.view().size();
  }};
  test_server.run([&](const Server& server) {
    Inbox inbox;
    ws::connect(url_of(server), inbox.handler()).socket().send(Bytes(noise(100 * kib)));
    EXPECT_EQ(test_server.await_close(), "1001 ");
    EXPECT_EQ(received, 100 * kib);
  });
}

TEST(WebSocketClient, DroppingTheConnectionEndsAHandlerThatWaits) {
  struct Sleeper {
    std::string* events;
    void on_open(const ws::Socket&) const { *events += "open "; }
    void on_message(const ws::Socket&, const ws::Message&) const {
      *events += "message ";
      sleep_for(1h);
    }
    void on_close(const ws::Socket&, const ws::Close&) const { *events += "close"; }
  };
  TestServer{.simulated = true}.run([](const Server& server) {
    std::string events;
    {
      const ws::Connection connection = ws::connect(url_of(server), Sleeper{&events});
      connection.socket().send("hello");
      await([&] { return contains(events, "message"); });
    }
    EXPECT_EQ(events, "open message close");
  });
}

TEST(WebSocketClient, AHandlerMayDropItsConnectionButNotJoinIt) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    std::optional<ws::Connection> connection;
    connection = ws::connect(url_of(server), [&](const ws::Socket&, const ws::Message&) {
      EXPECT_THROW(connection.value().join(), std::logic_error);
      connection.reset();
    });
    connection.value().socket().send("hello");
    EXPECT_EQ(test_server.await_close(), "1001 ");
  });
}

TEST(WebSocketClient, AnyThreadMaySendAndJoin) {
  on_loops(2, [&] {
    http::Router routes;
    routes.get("/ws", [](http::Request& request) {
      return ws::upgrade(request,
                         [](const ws::Socket& socket, const ws::Message& message) { socket.send(message); });
    });
    const Server server = http::listen({}, routes);
    const ws::Connection connection = ws::connect(
        url_of(server),
        [](const ws::Socket& socket, const ws::Message& message) { socket.close(4000, message.view()); });
    const ws::Close close = blocking([&] {
      connection.socket().send("from a thread");
      return connection.join();
    });
    EXPECT_EQ(text_of(close), "4000 from a thread");
  });
}

}  // namespace
}  // namespace weft::test
