// The handshake and the frames of RFC 6455.
#include "websocket/peer.hpp"

namespace weft::test {
namespace {

using http::Server;
using namespace std::string_literals;

std::string replaced(std::string whole, std::string_view part, std::string_view other) {
  return whole.replace(whole.find(part), part.size(), other);
}

TEST(Handshake, AnswersTheExampleOfTheRfc) {
  TestServer().run([](const Server& server) {
    const Peer peer(server, handshake("Sec-WebSocket-Extensions: permessage-deflate\r\n"));
    EXPECT_EQ(peer.status(), 101);
    EXPECT_PRED2(contains, peer.head, "\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n");
    EXPECT_PRED2(contains, peer.head, "\r\nUpgrade: websocket\r\n");
    EXPECT_PRED2(contains, peer.head, "\r\nConnection: Upgrade\r\n");
    for (const char* absent : {"Content-Length", "Extensions", "Protocol:"}) {
      EXPECT_FALSE(contains(peer.head, absent)) << peer.head;
    }
  });
}

TEST(Handshake, TakesHeadersAsClientsWriteThem) {
  TestServer().run([](const Server& server) {
    for (const char* connection : {"Connection: keep-alive, Upgrade", "connection:upgrade",
                                   "Connection: keep-alive\r\nConnection: UPGRADE ,"}) {
      const std::string request = replaced(handshake(), "Connection: Upgrade", connection);
      EXPECT_EQ(Peer(server, replaced(request, "websocket", "WebSocket")).status(), 101) << connection;
    }
  });
}

TEST(Handshake, SaysWhatIsWrong) {
  struct Case {
    const char* part;
    const char* other;
    int status;
    const char* cause;
  };
  TestServer test_server;
  test_server.run([](const Server& server) {
    for (const Case& wrong : {Case{"Upgrade: websocket", "A: b", 426, "Upgrade: websocket"},
                              {"websocket", "websockets", 426, "Upgrade: websocket"},
                              {"Connection: Upgrade", "A: b", 400, "Connection"},
                              {"Version: 13", "Version: 8", 426, "Sec-WebSocket-Version: 13"},
                              {"GET", "POST", 400, "GET"},
                              {"HTTP/1.1", "HTTP/1.0", 400, "HTTP/1.1"},
                              {"Sec-WebSocket-Key", "Key", 400, "Sec-WebSocket-Key"},
                              {"ZQ==", "", 400, "Sec-WebSocket-Key"},
                              {"dGhl", "!!!!", 400, "Sec-WebSocket-Key"}}) {
      const Peer peer(server, replaced(handshake(), wrong.part, wrong.other));
      ASSERT_EQ(peer.status(), wrong.status) << wrong.part;
      peer.stream.shutdown();
      EXPECT_PRED2(contains, peer.head.substr(9) + std::string(peer.stream.read_all()), wrong.cause);
    }
  });
  EXPECT_TRUE(test_server.sockets.empty());
}

TEST(Handshake, LetsInItsOwnOriginAndThoseListed) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    const auto status = [&](const std::string& origin, const std::string& host = "test") {
      return Peer(server, replaced(handshake("Origin: " + origin + "\r\n"), "test", host)).status();
    };
    EXPECT_EQ(status("http://test"), 101);
    EXPECT_EQ(status("https://TEST"), 101);
    EXPECT_EQ(status("https://test", "test:443"), 101);
    EXPECT_EQ(status("http://[::1]:81", "[::1]:81"), 101);
    for (const char* foreign : {"http://other", "http://test:81", "http://test.other", "http://atest", "null",
                                "test", "", "http://test:443"}) {
      EXPECT_EQ(status(foreign), 403) << foreign;
    }
    EXPECT_EQ(status("http://test", "test:81"), 403);
    test_server.options.origins = {"https://App.example/", "http://b.example:80"};
    EXPECT_EQ(status("https://app.example"), 101);
    EXPECT_EQ(status("http://b.example"), 101);
    EXPECT_EQ(status("http://app.example"), 403);
    EXPECT_EQ(status("http://test"), 101);
    test_server.options.origins = {"*"};
    EXPECT_EQ(status("null"), 101);
  });
}

TEST(Handshake, ChoosesTheSubprotocolThatTheServerPrefers) {
  TestServer test_server{.options = {.subprotocols = {"v2", "v1"}}};
  test_server.run([&](const Server& server) {
    const Peer both(server, handshake("Sec-WebSocket-Protocol: x, v1\r\nSec-WebSocket-Protocol: y,v2\r\n"));
    EXPECT_PRED2(contains, both.head, "\r\nSec-WebSocket-Protocol: v2\r\n");
    EXPECT_EQ(Peer(server).status(), 101);
    EXPECT_EQ(Peer(server, handshake("Sec-WebSocket-Protocol: V1, v3\r\n")).status(), 400);
  });
  EXPECT_EQ(test_server.sockets.at(0).subprotocol(), "v2");
  EXPECT_EQ(test_server.sockets.at(1).subprotocol(), "");
}

TEST(Frames, EveryKindOfLengthIsEchoed) {
  TestServer().run([](const Server& server) {
    Peer peer(server);
    for (const std::size_t size : {0, 1, 3, 4, 63, 125, 126, 4000, 4001, 65'535, 65'536, 1'000'003}) {
      for (const Frame& frame : {Frame{binary, noise(size)}, Frame{text, std::string(size, 'x')}}) {
        EXPECT_EQ(peer.ask(frame), frame);
      }
    }
  });
}

TEST(Frames, MayBeSplitAtAnyByte) {
  // The fragments part inside a character.
  const std::vector<Frame> frames = {
      {1, "gr\xc3"},   {ping, "p"},          {0, ""},    {pong, "unasked"},
      {last, "\xbcn"}, {binary, noise(130)}, {text, ""}, close_frame(4000, "bye")};
  const std::vector<Frame> answers = {{pong, "p"}, {text, "gr\xc3\xbcn"},    {binary, noise(130)},
                                      {text, ""},  close_frame(4000, "bye"), {}};
  std::string bytes;
  for (const Frame& frame : frames) bytes += frame.masked();
  TestServer test_server;
  test_server.run([&](const Server& server) {
    for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
      Peer peer(server, handshake() + bytes.substr(0, cut));
      let_server_read();
      peer.send(bytes.substr(cut));
      for (const Frame& answer : answers) ASSERT_EQ(peer.receive(), answer) << "cut at " << cut;
    }
    Peer peer(server);
    for (const char byte : bytes) {
      peer.send(std::string(1, byte));
      let_server_read();
    }
    for (const Frame& answer : answers) EXPECT_EQ(peer.receive(), answer);

    const Frame large{binary, noise(65'536)};
    const std::string masked = large.masked();
    Peer other(server);
    for (std::size_t cut = 1; cut < 20; ++cut) {
      other.send(masked.substr(0, cut));
      let_server_read();
      EXPECT_EQ(other.send(masked.substr(cut)).receive(), large);
    }
  });
  for (std::size_t i = 0; i <= bytes.size(); ++i) EXPECT_EQ(test_server.closes.at(i), "4000 bye");
}

TEST(Frames, EachViolationHasItsCloseCode) {
  struct Case {
    std::string bytes;
    int code;
    std::string reason;
  };
  const auto masked = [](int kind, const std::string& payload = "") { return Frame{kind, payload}.masked(); };
  std::vector<Case> cases = {
      {"\x81\x01x", 1002, "a frame is not masked"},
      {masked(9), 1002, "a control frame is fragmented"},
      {masked(ping, noise(126)), 1002, "a control frame is longer than 125 bytes"},
      {masked(last), 1002, "a fragment continues no message"},
      {masked(1) + masked(text), 1002, "a message begins inside another"},
      {"\x82\xfe\0\x7dmask"s, 1002, "a frame's length is malformed"},
      {"\x82\xff\0\0\0\0\0\0\xff\xffmask"s, 1002, "a frame's length is malformed"},
      {"\x82\xff\x80\0\0\0\0\0\0\0mask"s, 1002, "a frame's length is malformed"},
      {masked(closing, "x"), 1002, "a close frame's code is invalid"},
      {close_frame(1000, "\xff").masked(), 1007, "a close frame's reason is not UTF-8"},
      {masked(binary, noise(201)), 1009, "a message is larger than 200 bytes"},
      {masked(2, noise(200)) + masked(last, "x"), 1009, "a message is larger than 200 bytes"},
      {"\x82\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask", 1009, "a message is larger than 200 bytes"},
  };
  for (const int bit : {0x10, 0x20, 0x40})
    cases.push_back({masked(text | bit), 1002, "a frame has a reserved bit set"});
  for (const int opcode : {3, 7, 11, 15})
    cases.push_back({masked(last | opcode), 1002, "a frame's opcode is unknown"});
  for (const int code : {0, 999, 1004, 1005, 1006, 1015, 2999, 5000}) {
    cases.push_back({close_frame(code).masked(), 1002, "a close frame's code is invalid"});
  }
  for (const char* wrong : {"\xff", "a\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    cases.push_back({masked(text, wrong), 1007, "a text message is not UTF-8"});
  }
  TestServer test_server{.options = {.max_message_size = 200}};
  test_server.run([&](const Server& server) {
    for (const Case& wrong : cases) {
      const Frame before{binary, noise(200)};
      Peer peer(server);
      EXPECT_EQ(peer.send(before.masked() + wrong.bytes + masked(text, "after")).receive(), before);
      EXPECT_EQ(peer.receive(), close_frame(wrong.code, wrong.reason));
      EXPECT_EQ(peer.receive(), Frame());
      peer.stream.close();
      EXPECT_EQ(test_server.await_close(), std::to_string(wrong.code) + ' ' + wrong.reason + " (unclean)");
      test_server.closes.clear();
      test_server.sockets.clear();
    }
  });
}

TEST(Frames, AClientThatIsStillSendingLearnsWhyItIsRefused) {
  TestServer{.options = {.max_message_size = 10}}.run([](const Server& server) {
    EXPECT_EQ(Peer(server).ask({binary, noise(8 * mib)}),
              close_frame(1009, "a message is larger than 10 bytes"));
  });
}

TEST(Frames, WithNoLimitAMessageThatCannotFitIsStillTooBig) {
  if (sanitized) GTEST_SKIP() << "sanitizers end the process when an allocation fails";
  TestServer{.options = {.max_message_size = SIZE_MAX}}.run([](const Server& server) {
    EXPECT_EQ(Peer(server).send("\x82\xff\x40\0\0\0\0\0\0\0mask"s).receive(),
              close_frame(1009, "a message is too large for the server's memory"));
  });
}

TEST(Closing, TheClientsCodeIsEchoed) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    for (const Frame& frame :
         {Frame{closing}, close_frame(1000), close_frame(1014), close_frame(4999, "x")}) {
      Peer peer(server);
      EXPECT_EQ(peer.send(frame.masked() + Frame{text, "after"}.masked()).receive(), frame);
      EXPECT_EQ(peer.receive(), Frame());
    }
  });
  EXPECT_EQ(test_server.closes, (std::vector<std::string>{"1005 ", "1000 ", "1014 ", "4999 x"}));
}

TEST(Closing, TheServerSendsWhatIsQueuedAndHandlesNothingMore) {
  TestServer test_server;
  int handled = 0;
  test_server.on_message = [&](const ws::Socket& socket, const ws::Message&) {
    ++handled;
    socket.send(Bytes(noise(8 * mib)));
    socket.close(4001, "go");
    socket.close(4002, "ignored");
    EXPECT_FALSE(socket.is_open() || socket.send("late"));
  };
  test_server.run([&](const Server& server) {
    Peer peer(server);
    EXPECT_EQ(peer.send(Frame{text}.masked() + Frame{text}.masked()).receive(),
              (Frame{binary, noise(8 * mib)}));
    EXPECT_EQ(peer.receive(), close_frame(4001, "go"));
    EXPECT_TRUE(test_server.closes.empty());
    EXPECT_EQ(peer.ask(close_frame(1000)), Frame());
    EXPECT_EQ(test_server.await_close(), "4001 go");
  });
  EXPECT_EQ(handled, 1);
}

TEST(Closing, ALongReasonIsCutBetweenCharacters) {
  TestServer test_server{.options = {.answer_timeout = 1ms}};
  const std::string start(122, 'x');
  test_server.on_open = [&](const ws::Socket& socket) { socket.close(1000, start + "\xc3\xbc"); };
  test_server.run([&](const Server& server) {
    Peer silent(server);
    EXPECT_EQ(silent.receive(), close_frame(1000, start));
    EXPECT_EQ(test_server.await_close(), "1000 " + start + "\xc3\xbc (unclean)");
  });
}

TEST(Closing, WhatCannotBeSentIsRefused) {
  const ws::Socket none;
  EXPECT_PRED2(contains, thrown_by([&] { none.close(1006); }), "the code 1006");
  EXPECT_PRED2(contains, thrown_by([&] { none.close(65'536 + 1000); }), "the code 66536");
  EXPECT_PRED2(contains, thrown_by([&] { none.close(1000, "\xff"); }), "UTF-8");
  EXPECT_PRED2(contains, thrown_by([&] { none.send("\xff"); }), "UTF-8");
  EXPECT_FALSE(none.send("text") || none.is_open() || none.wait_for_room());
}

TEST(Closing, AConnectionThatJustEndsIsLostAfterItsMessages) {
  TestServer test_server;
  test_server.run([&](const Server& server) {
    Peer peer(server);
    peer.send(Frame{text, "whole"}.masked() + Frame{text, "cut short"}.masked().substr(0, 9))
        .stream.shutdown();
    EXPECT_EQ(peer.receive(), (Frame{text, "whole"}));
    EXPECT_EQ(peer.receive(), Frame());
    EXPECT_EQ(test_server.await_close(), "1006 the connection has ended (unclean)");
  });
}

TEST(Pings, AClientThatAnswersStaysAndOneThatStopsIsDropped) {
  TestServer test_server{.options = {.ping_interval = 1ms, .answer_timeout = 1h}};
  test_server.run([&](const Server& server) {
    Peer alive(server);
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(alive.receive(), Frame{ping});
      alive.send(Frame{pong});
    }
    test_server.options.answer_timeout = 1ms;
    const Peer dead(server);
    EXPECT_EQ(test_server.await_close(), "1006 the client does not answer pings (unclean)");
    EXPECT_TRUE(test_server.sockets.at(0).is_open());
  });
}

}  // namespace
}  // namespace weft::test
