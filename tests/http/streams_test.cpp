// Streamed bodies in both directions, and server-sent events.
#include <weft/offload.hpp>
#include <weft/sync.hpp>

#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;
using http::Server;
using Emit = flow::Emitter<Bytes>;
using namespace std::string_literals;

const std::string get = request("GET /it");
const std::string chunked = request("POST /it", "Transfer-Encoding: chunked\r\n");

/// Runs `body` beside a server that has `handler` on /it, with a streamed request body, and a client of it.
void with_handler(const http::Handler& handler, ext::FunctionRef<void(Client&, const Server&)> body,
                  const http::ServerOptions& options = {}) {
  http::Router routes = usual_routes();
  routes.any("/it", handler, {.stream_body = true});
  with_server(options, routes, [&](const Server& server) {
    Client client(server);
    body(client, server);
  });
}

void with_handler(const http::Handler& handler, ext::FunctionRef<void(Client&)> body,
                  const http::ServerOptions& options = {}) {
  with_handler(handler, [&](Client& client, const Server&) { body(client); }, options);
}

Flow<Bytes> produced(const std::function<void(Emit&)>& producer) { return flow::create<Bytes>(producer); }

Flow<Bytes> letters() { return flow::of(Bytes("ab"), Bytes(), Bytes("cd")); }

Flow<Bytes> failing_after(const Flow<Bytes>& first) {
  return flow::concat(first, flow::fail<Bytes>(std::runtime_error("disk on fire")));
}

/// One item, and then nothing until it is cancelled.
Flow<Bytes> stuck(Event& ended) {
  return produced([&](Emit& emit) {
    const auto end = defer([&] { ended.set(); });
    emit(Bytes("first"));
    sleep_for(1h);
  });
}

/// Waits until `count` has stopped growing.
std::size_t settled(const std::size_t& count) {
  for (int quiet = 0; quiet < 4;) {
    const std::size_t before = count;
    sleep_for(10ms);
    quiet = count == before && count > 0 ? quiet + 1 : 0;
  }
  return count;
}

void expect_open(Client& client) { EXPECT_EQ(client.ask(request("GET /hello")).body, "hello"); }

TEST(ResponseStream, IsChunkedUnlessItHasALength) {
  const auto handler = [](Request& r) -> Response {
    if (r.query("text")) return flow::of("a"s, "b"s);
    if (r.query("empty")) return flow::empty<Bytes>();
    return r.query("length") ? Response(letters(), 4) : Response(201, letters());
  };
  with_handler(handler, [](Client& client) {
    client.send(get + request("GET /it?length") + request("GET /it?text") + request("GET /it?empty"));
    const Reply chunks = client.receive();
    EXPECT_EQ(std::pair(chunks.status, chunks.body), std::pair(201, "abcd"s));
    EXPECT_EQ(chunks.header("Content-Type"), "application/octet-stream");
    EXPECT_EQ(chunks.header("Content-Length"), "");
    const Reply measured = client.receive();
    EXPECT_EQ(measured.body, "abcd");
    EXPECT_EQ(measured.header("Transfer-Encoding"), "");
    const Reply text = client.receive();
    EXPECT_EQ(text.body, "ab");
    EXPECT_EQ(text.header("Content-Type"), "text/plain; charset=utf-8");
    EXPECT_EQ(client.receive().body, "");
    expect_open(client);
  });
}

TEST(ResponseStream, IsNotRunWhereHttpHasNoBody) {
  const auto handler = [](Request& r) {
    return Response(std::stoi(r.query("status").value_or("200")), {failing_after(letters()), 7});
  };
  with_handler(handler, [](Client& client) {
    EXPECT_EQ(client.send(request("HEAD /it")).receive(false).header("Content-Length"), "7");
    EXPECT_EQ(client.ask(request("GET /it?status=204")).header("Content-Length"), "");
    EXPECT_EQ(client.ask(request("GET /it?status=205")).header("Content-Length"), "0");
    EXPECT_EQ(client.ask(request("GET /it?status=304")).header("Content-Length"), "");
    expect_open(client);
  });
}

TEST(ResponseStream, EndsWithTheConnectionInHttp10AndResetsItIfItFails) {
  const Reports reports;
  const auto handler = [](Request& r) { return r.query("fail") ? failing_after(letters()) : letters(); };
  with_handler(handler, [](Client& client, const Server& server) {
    const std::string all =
        read_to_end(client.send("GET /it HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").stream);
    EXPECT_TRUE(all.ends_with("Connection: close\r\n\r\nabcd") && !contains(all, "chunked")) << all;
    Client other(server);
    EXPECT_THROW(read_to_end(other.send("GET /it?fail HTTP/1.0\r\n\r\n").stream), std::system_error);
  });
}

TEST(ResponseStream, AFailureBeforeTheFirstByteIsAnsweredAsTheHandlers) {
  const Reports reports;
  const auto handler = [](Request& r) {
    if (r.query("bug")) return failing_after(flow::of(Bytes()));
    return produced([](Emit&) {
      yield();
      throw http::Error(404, "no such file");
    });
  };
  with_handler(handler, [](Client& client) {
    EXPECT_EQ(client.ask(get).body, "no such file\n");
    EXPECT_EQ(client.ask(request("GET /it?bug")).status, 500);
    expect_open(client);
  });
  EXPECT_EQ(reports.lines().size(), 1);
}

TEST(ResponseStream, ALaterFailureOrAWrongLengthNeverLooksComplete) {
  const std::vector<std::pair<Response, std::string>> cases = {
      {failing_after(letters()), "disk on fire"},
      {{failing_after(letters()), 4}, "disk on fire"},
      {{letters(), 5}, "shorter than its length of 5"},
      {{letters(), 3}, "longer than its length of 3"},
      {{flow::concat(letters(), letters()), 4}, "longer than its length of 4"},
  };
  for (const auto& each : cases) {
    const Reports reports;
    with_handler([&](Request&) { return each.first; },
                 [](Client& client) {
                   const Reply reply = client.send(get + get).receive_any();
                   EXPECT_TRUE(reply.status == 200 && !reply.complete && reply.body.starts_with("ab"));
                   EXPECT_TRUE(client.is_closed());
                 });
    ASSERT_EQ(reports.lines().size(), 1);
    EXPECT_TRUE(contains(reports.lines()[0], each.second)) << reports.lines()[0];
  }
}

TEST(ResponseStream, AClientThatStopsReadingStopsTheProducer) {
  constexpr std::size_t pieces = 2000;
  const Bytes piece(noise(32 * kib));
  std::size_t made = 0;
  const auto handler = [&](Request&) {
    return flow::range(0U, pieces).map([&](auto) { return ++made, piece; });
  };
  with_handler(handler, [&](Client& client) {
    client.send(get).receive(false);
    EXPECT_LT(settled(made), pieces / 4);
    for (std::size_t i = 0; i < pieces; ++i) ASSERT_TRUE(client.receive_chunk() == piece.view());
    EXPECT_EQ(client.receive_chunk(), "");
  });
}

TEST(ResponseStream, EndsWhenItsClientLeavesOrStalls) {
  for (const bool leaves : {true, false}) {
    Event ended;
    const auto endless = [&](Emit& emit) {
      const auto end = defer([&] { ended.set(); });
      for (const Bytes piece(noise(32 * kib));;) emit(piece);
    };
    with_handler([&](Request&) { return produced(endless); },
                 [&](Client& client) {
                   client.send(get).receive(false);
                   if (leaves) client.stream = {};
                   ended.wait();
                 },
                 {.stall_timeout = leaves ? 1h : 40ms});
  }
}

TEST(ResponseStream, ASilentOneEndsWhenItsClientLeaves) {
  Event ended;
  with_handler([&](Request&) { return stuck(ended); },
               [&](Client& client) {
                 client.send(get).receive(false);
                 EXPECT_EQ(client.receive_chunk(), "first");
                 client.stream.close();
                 ended.wait();
               });
}

TEST(ResponseStream, ReachesAClientThatHasFinishedSending) {
  const auto handler = [](Request& r) {
    const auto slow = letters().throttle(1, 5ms);
    return r.query("events") ? http::events(slow) : Response(slow);
  };
  with_handler(handler, [](Client& client) {
    client.send(get + request("GET /it?events")).stream.shutdown();
    EXPECT_EQ(client.receive().body, "abcd");
    EXPECT_TRUE(client.receive().body.ends_with("data: cd\n\n"));
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(ResponseStream, RunsInsideItsRequestAndInTheContextWhereItWasMade) {
  static const ContextKey<std::string> user;
  const auto handler = [](Request&) {
    const Future<std::string> task = spawn([] { return sleep_for(2ms), " and a task"s; }).detach();
    Response response =
        user.with("ada", [&] { return Response(flow::mono([=] { return *user.get() + task.get(); })); });
    response.set_stream(flow::concat(response.stream(), Response("!").stream()));
    return response;
  };
  with_handler(handler, [](Client& client) { EXPECT_EQ(client.ask(get).body, "ada and a task!"); });
}

TEST(ResponseStream, WhatItsDestructorsStartEndsWithTheRequest) {
  Event ended;
  const auto release = [&](void* /*nothing*/) {
    spawn([note = std::shared_ptr<void>(nullptr, [&](void*) { ended.set(); })] { wait_for_ever(); }).detach();
  };
  const auto handler = [&](Request&) {
    return letters().map([lease = std::shared_ptr<void>(nullptr, release)](Bytes piece) { return piece; });
  };
  with_handler(handler, [&](Client& client) {
    EXPECT_EQ(client.ask(get).body, "abcd");
    expect_open(client);
    EXPECT_TRUE(ended.is_set());
  });
}

TEST(ResponseStream, GetsTheGraceOfAShutdownAndIsThenBrokenOff) {
  const Channel<Bytes> pieces(1);
  with_handler([&](Request&) { return flow::from(pieces); },
               [&](Client& client, const Server& server) {
                 pieces.send(Bytes("before"));
                 client.send(get).receive(false);
                 EXPECT_EQ(client.receive_chunk(), "before");
                 server.shutdown(1h);
                 sleep_for(5ms);
                 pieces.send(Bytes("during"));
                 EXPECT_EQ(client.receive_chunk(), "during");
                 server.shutdown(0s);
                 EXPECT_EQ(client.receive_chunk(), std::nullopt);
               });
}

TEST(Response, ItsBodyAndHeadersCanBeReplaced) {
  Response response = Response("text").add_header("A", "1").add_header("B", "2").add_header("a", "3");
  response.remove_header("A");
  EXPECT_EQ(response.headers().text(), "B: 2\r\n");
  EXPECT_EQ(response.length(), 4);
  response.set_stream(letters());
  EXPECT_TRUE(response.is_streamed() && response.body().empty() && !response.length());
  response.set_body(Bytes("again"));
  EXPECT_FALSE(response.is_streamed());
  EXPECT_EQ(response.stream().single(), "again");
}

TEST(RequestStream, AHandlerThatStopsReadingStopsTheClientAndNoLimitApplies) {
  const std::string block = noise(32 * kib);
  for (const bool chunks : {true, false}) {
    Event go;
    const auto handler = [&](Request& r) {
      const auto add = [&](std::size_t sum, const Bytes& piece) { return go.wait(), sum + piece.size(); };
      return std::to_string(r.body_stream().reduce(std::size_t{0}, add));
    };
    with_handler(handler, [&](Client& client) {
      const std::size_t count = 1024;
      const std::string total = std::to_string(count * block.size());
      std::size_t sent = 0;
      client.send(chunks ? chunked : request("POST /it", "Content-Length: " + total + "\r\n"));
      const Task<> sending = spawn([&] {
        for (; sent < count; ++sent) client.send(chunks ? "8000\r\n" + block + "\r\n" : block);
        if (chunks) client.send("0\r\n\r\n");
      });
      EXPECT_LT(settled(sent), count / 2);
      go.set();
      EXPECT_EQ(client.receive().body, total);
      expect_open(client);
    });
  }
}

TEST(RequestStream, IsEchoedWhileItArrives) {
  with_handler([](Request& r) { return r.body_stream(); },
               [](Client& client) {
                 client.send(chunked + "4\r\nping\r\n").receive(false);
                 EXPECT_EQ(client.receive_chunk(), "ping");
                 EXPECT_EQ(client.send("4\r\npong\r\n").receive_chunk(), "pong");
                 EXPECT_EQ(client.send("0\r\n\r\n").receive_chunk(), "");
                 const std::string large = noise(12 * mib);
                 const Task<> sending = spawn([&] { client.send(request("POST /it", "", large)); });
                 EXPECT_TRUE(client.receive().body == large);
                 client.send(chunked + "1\r\na\r\n").receive(false);
                 EXPECT_EQ(client.receive_chunk(), "a");
                 EXPECT_EQ(client.send("bad\n").receive_chunk(), std::nullopt);
               });
}

TEST(RequestStream, ContinueIsSentOnlyWhenTheBodyIsWanted) {
  const auto handler = [](Request& r) { return r.query("no") ? Response(403) : Response(r.body_stream()); };
  with_handler(handler, [](Client& client) {
    const std::string expecting = "Expect: 100-continue\r\nContent-Length: 2\r\n";
    EXPECT_EQ(client.ask(request("POST /it", expecting)).status, 100);
    EXPECT_EQ(client.ask("ab").body, "ab");
    const Reply refusal = client.ask(request("POST /it?no", expecting));
    EXPECT_EQ(std::pair(refusal.status, refusal.header("Connection")), std::pair(403, "close"s));
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(RequestStream, WhatIsLeftUnreadIsNeverTakenForARequest) {
  const std::string hidden = request("GET /target");
  for (const std::string& text :
       // NOLINTNEXTLINE(performance-inefficient-string-concatenation)
       {request("POST /it", "", hidden), chunked + "24\r\n" + hidden + "\r\n0\r\n\r\n"}) {
    with_handler([](Request&) { return "unread"; },
                 [&](Client& whole, const Server& server) {
                   EXPECT_EQ(whole.ask(text).body, "unread");
                   expect_open(whole);
                   for (std::size_t at = 0; at < text.size(); ++at) {
                     Client client(server);
                     send_split(client, text + request("GET /hello"), at);
                     const bool closes = client.receive().header("Connection") == "close";
                     EXPECT_EQ(client.receive().body, closes ? "" : "hello") << at;
                   }
                 });
  }
}

TEST(RequestStream, IsSkippedAfterAResponseThatHasNotSaidClose) {
  const std::string body(0x20000, 'x');
  with_handler([](Request&) { return letters(); },
               [&](Client& client) {
                 EXPECT_EQ(client.ask(request("POST /it", "Content-Length: 131072\r\n")).body, "abcd");
                 expect_open(client.send(body));
                 EXPECT_EQ(client.ask(request("POST /none", "Transfer-Encoding: chunked\r\n")).status, 404);
                 expect_open(client.send("20000\r\n" + body + "\r\n0\r\n\r\n"));
               });
}

TEST(RequestStream, FailsIfItIsCutShortOrStalls) {
  with_server({.stall_timeout = 30ms}, usual_routes(), [](const Server& server) {
    EXPECT_EQ(Client(server).ask(request("POST /collect", "Content-Length: 5\r\n") + "ab").status, 408);
  });
  with_server([](const Server& server) {
    for (const char* header : {"Content-Length: 9\r\n", "Transfer-Encoding: chunked\r\n"}) {
      Client client(server);
      client.send(request("POST /collect", header) + "1\r\na\r\n").stream.shutdown();
      EXPECT_EQ(client.receive().body, "the request is cut short\n");
    }
  });
}

TEST(RequestStream, CanBeReadOnceFromAnyThreadUntilTheRequestEnds) {
  on_loops(2, [] {
    std::optional<Request> kept;
    const auto handler = [&](Request& r) {
      EXPECT_TRUE(contains(thrown_by([&] { r.body(); }), "body_stream()"));
      if (r.query("keep")) return kept = r, ""s;
      const auto read = [&] { return std::string(r.body_stream().single()); };
      const std::string text = r.query("pool") ? blocking(read) : spawn_on(1, read).get();
      EXPECT_TRUE(contains(thrown_by(read), "only once"));
      return std::string(text);
    };
    const Server server = http::listen({}, http::Router().post("/it", handler, {.stream_body = true}));
    Client client(server);
    for (const char* line : {"POST /it", "POST /it?pool"}) {
      EXPECT_EQ(client.ask(request(line, "Expect: 100-continue\r\nContent-Length: 1\r\n")).status, 100);
      EXPECT_EQ(client.ask("a").body, "a");
    }
    client.ask(request("POST /it?keep", "Content-Length: 1\r\n"));
    EXPECT_TRUE(contains(thrown_by([&] { kept->body_stream().count(); }), "after its request had ended"));
  });
}

TEST(Events, TextStaysData) {
  const auto encoded = [](const http::Event& event) { return std::string(event.encode()); };
  EXPECT_EQ(encoded({}), "data: \n\n");
  EXPECT_EQ(encoded({.data = " a\n\nid: 1\r\nb\rc\n"}),
            "data:  a\ndata: \ndata: id: 1\ndata: b\ndata: c\ndata: \n\n");
  EXPECT_EQ(encoded({.data = "x", .name = "n", .id = "", .retry = 2s}),
            "event: n\nid: \nretry: 2000\ndata: x\n\n");
  EXPECT_THROW(encoded({.name = "a\ndata: b"}), std::invalid_argument);
  EXPECT_THROW(encoded({.id = "a\r"}), std::invalid_argument);
  EXPECT_THROW(encoded({.id = "a\0"s}), std::invalid_argument);
  EXPECT_THROW(encoded({.retry = -1ms}), std::invalid_argument);
}

TEST(Events, SendTheirHeadAtOnceAndKeepAlive) {
  const Channel<std::string> news(1);
  with_handler([&](Request&) { return http::events(flow::from(news), {.keep_alive = 5ms}); },
               [&](Client& client) {
                 const Reply head = client.send(get).receive(false);
                 EXPECT_EQ(head.header("Content-Type"), "text/event-stream");
                 EXPECT_EQ(head.header("Cache-Control"), "no-cache");
                 EXPECT_EQ(client.receive_chunk(), ":\n\n");
                 news.send("late");
                 std::optional<std::string> chunk;
                 while ((chunk = client.receive_chunk()) == ":\n\n") {
                 }
                 EXPECT_EQ(chunk, "data: late\n\n");
               });
}

TEST(Events, AreNeverQuietForLongerThanTheirKeepAlive) {
  const Channel<std::string> news(1);
  with_handler([&](Request&) { return http::events(flow::from(news), {.keep_alive = 100ms}); },
               [&](Client& client) {
                 news.send("first");
                 client.send(get).receive(false);
                 EXPECT_EQ(client.receive_chunk(), "data: first\n\n");
                 // The server shares this loop, so its timer comes first however late both are.
                 sleep_for(110ms);
                 pass_turn();
                 pass_turn();
                 news.send("second");
                 EXPECT_EQ(client.receive_chunk(), ":\n\n");
               });
}

TEST(Events, EndWhenTheClientLeavesOrTheServerDrains) {
  for (const bool leaves : {true, false}) {
    Event ended;
    with_handler([&](Request&) { return http::events(stuck(ended), {.keep_alive = 1h}); },
                 [&](Client& client, const Server& server) {
                   client.send(get).receive(false);
                   EXPECT_EQ(client.receive_chunk(), "data: first\n\n");
                   leaves ? client.stream.close() : server.shutdown(1h);
                   ended.wait();
                   if (leaves) return;
                   EXPECT_EQ(client.receive_chunk(), "");
                   EXPECT_TRUE(client.is_closed());
                 });
  }
}

}  // namespace
}  // namespace weft::test
