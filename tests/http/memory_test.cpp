// What clients can make a server buffer.
#include <deque>
#include <optional>

#include <weft/io/gzip.hpp>

#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;
using http::Server;

std::string announce(std::string_view line, std::size_t length, const std::string& headers = "") {
  return request(line, headers + "Content-Length: " + std::to_string(length) + "\r\n");
}

/// Asks, without sending it, whether the server would take a body of this size.
bool would_take(const Server& server, std::size_t length) {
  return Client(server).ask(announce("POST /echo", length, "Expect: 100-continue\r\n")).status == 100;
}

Response guard(Request& request, http::Next next) { return request.header("Key") ? next() : Response(401); }

TEST(Head, IsEnoughForARefusal) {
  http::Router routes = usual_routes();
  routes.group("/guarded",
               [](http::Router& group) { group.use(guard).post("/", [](Request& r) { return r.body(); }); });
  with_server({}, routes, [](const Server& server) {
    for (const auto& [line, status] :
         {std::pair{"POST /none", 404}, {"POST /hello", 405}, {"POST /guarded", 401}}) {
      EXPECT_EQ(Client(server).ask(announce(line, 15 * mib)).status, status);
      EXPECT_EQ(Client(server).ask(announce(line, 15 * mib, "Expect: 100-continue\r\n")).status, status);
      EXPECT_EQ(Client(server).ask(request(line, "Transfer-Encoding: chunked\r\n")).status, status);
      EXPECT_EQ(Client(server).ask(request(line, "", std::string(15 * mib, 'x'))).status, status);

      // A short body that comes late is skipped, and is not taken for a request.
      Client client(server);
      const std::string body = request("GET /none");
      EXPECT_EQ(client.ask(announce(line, body.size())).status, status);
      EXPECT_EQ(client.ask(body + request("GET /hello")).body, "hello");
    }
    EXPECT_TRUE(Client(server).ask(request("POST /guarded", "Key: 1\r\n", noise(mib))).body == noise(mib));
  });
}

TEST(Head, AFilterThatReadsTheBodyWaitsForIt) {
  std::optional<Request> early_copy;
  http::Router routes = usual_routes();
  routes.use([&](Request& r, http::Next next) {
    early_copy = r;
    const Bytes body = spawn_on(1 - this_loop::index(), [&] { return r.body(); }).take();
    return next().add_header("Seen", body).add_header("Pieces", std::to_string(r.body_stream().count()));
  });
  on_loops(2, [&] {
    const Server server = http::listen({}, routes);
    Client client(server);
    EXPECT_EQ(client.ask(announce("POST /echo", 4, "Expect: 100-continue\r\n")).status, 100);
    const Reply reply = client.ask("body");
    EXPECT_EQ(reply.header("Seen") + reply.header("Pieces") + reply.body, "body1body");
  });
  if (!IsSkipped()) {
    EXPECT_EQ(early_copy->body().view(), "body");
  }
}

TEST(RouteLimit, ReplacesTheServers) {
  const auto size = [](Request& r) {
    return std::to_string(
        r.body_stream().reduce(0UL, [](auto sum, const Bytes& b) { return sum + b.size(); }));
  };
  http::Router routes;
  routes.post("/less", size, {.max_body_size = 2}).post("/more", size, {.max_body_size = 8});
  routes.post("/streamed", size, {.stream_body = true, .max_body_size = 8});
  with_server({.max_body_size = 4}, routes, [](const Server& server) {
    for (const auto& [line, limit] :
         {std::pair{"POST /less", 2UL}, {"POST /more", 8}, {"POST /streamed", 8}}) {
      const std::string chunked = request(line, "Transfer-Encoding: chunked\r\n");
      EXPECT_EQ(Client(server).ask(request(line, "", std::string(limit, 'x'))).body, std::to_string(limit));
      EXPECT_EQ(Client(server).ask(announce(line, limit + 1)).status, 413) << line;
      EXPECT_EQ(Client(server).ask(chunked + std::to_string(limit + 1) + "\r\n").status, 413) << line;
    }
  });
}

TEST(Budget, RefusesLargeUploadsAndServesSmallOnesUntilThereIsRoom) {
  EXPECT_EQ(http::ServerOptions().max_buffered_bytes, 256 * mib);
  with_server({.max_buffered_bytes = 8 * mib}, usual_routes(), [](const Server& server) {
    const std::string body = noise(3 * mib);
    std::deque<Client> stalled;
    for (int i = 0; i < 2; ++i)
      stalled.emplace_back(server).send(announce("POST /echo", body.size() + 1) + body);
    await([&] { return !would_take(server, body.size()); });

    const Reply refusal = Client(server).ask(request("POST /echo", "", body));
    EXPECT_EQ(refusal.status, 503);
    EXPECT_EQ(refusal.header("Retry-After"), "1");
    const std::string chunked = request("POST /echo", "Transfer-Encoding: chunked\r\n");
    EXPECT_EQ(Client(server).ask(chunked + "300000\r\n" + body).status, 503);
    EXPECT_EQ(Client(server).ask(request("POST /echo", "Content-Encoding: gzip\r\n", gzip(body))).status,
              503);

    Client small(server);
    send_split(small, request("POST /echo", "", body.substr(0, 60 * kib)), 30 * kib);
    EXPECT_EQ(small.receive().body.size(), 60 * kib);

    EXPECT_TRUE(stalled[0].ask("!").body == body + '!');
    stalled.clear();
    await([&] { return would_take(server, 16 * mib); });
  });
}

TEST(Budget, BoundsSmallBodiesThatStall) {
  with_server({.max_buffered_bytes = 256 * kib}, usual_routes(), [](const Server& server) {
    std::deque<Client> clients;
    for (int i = 0; i < 5; ++i) {
      clients.emplace_back(server).send(announce("POST /echo", 61 * kib) + std::string(60 * kib, 'x'));
      for (int turn = 0; turn < 8; ++turn) pass_turn();
    }
    EXPECT_EQ(clients.back().receive().status, 503);
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", "whole")).body, "whole");
  });
}

TEST(Budget, AnnouncedLengthsTakeNoneOfItAndOneBodyMayExceedIt) {
  with_server({.max_buffered_bytes = mib}, usual_routes(), [](const Server& server) {
    std::deque<Client> idle;
    for (int i = 0; i < 4; ++i) idle.emplace_back(server).send(announce("POST /echo", 15 * mib) + "little");
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", noise(4 * mib))).body.size(), 4 * mib);
  });
}

TEST(Budget, ABodyThatTricklesTimesOutOnlyIfItKeepsOthersOut) {
  for (const auto& [budget, status] : {std::pair{mib + mib / 4, 408}, {64 * mib, 200}}) {
    const http::ServerOptions options{.max_buffered_bytes = budget, .stall_timeout = 400ms};
    with_simulated_server(options, usual_routes(), [&](const Server& server) {
      Client client(server);
      client.send(announce("POST /echo", mib) + std::string(mib - 50, 'x'));
      for (int i = 0; i < 50; ++i, sleep_for(20ms)) client.send("x");
      EXPECT_EQ(client.receive().status, status);
    });
  }
}

/// Too large for the kernel's buffers.
constexpr std::size_t page_size = 24 * mib;

TEST(Budget, CoversResponsesThatAreNotRead) {
  int orders = 0;
  http::Router routes = usual_routes();
  routes.get("/page", [](Request&) { return std::string(page_size, 'x'); });
  routes.get("/stream", [](Request&) { return flow::of(Bytes(std::string(page_size, 'x'))); });
  routes.post("/order", [&](Request&) { return std::to_string(++orders) + std::string(page_size, 'x'); });
  with_server({.max_buffered_bytes = 32 * mib}, routes, [&](const Server& server) {
    std::optional<Client> unread(server);
    EXPECT_EQ(unread->send(request("GET /page")).receive(false).status, 200);
    EXPECT_EQ(Client(server).ask(request("GET /page")).status, 503);
    EXPECT_EQ(Client(server).ask(request("GET /stream")).status, 503);

    // What has had its effect is answered. The next is refused before it has one.
    Client ordering(server);
    EXPECT_EQ(ordering.send(request("POST /order")).receive(false).status, 200);
    EXPECT_EQ(Client(server).ask(request("POST /order")).status, 503);
    EXPECT_EQ(orders, 1);
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", "small")).body, "small");

    unread.reset();
    ordering.stream.close();
    await([&] { return Client(server).send(request("GET /page")).receive(false).status == 200; });
  });
}

TEST(Budget, CountsBytesThatResponsesShareOnce) {
  http::Router routes;
  routes.get("/", [page = Bytes(std::string(page_size, 'x'))](Request&) { return page; });
  with_server({.max_buffered_bytes = 32 * mib}, routes, [](const Server& server) {
    std::deque<Client> unread;
    for (int i = 0; i < 4; ++i)
      EXPECT_EQ(unread.emplace_back(server).send(request("GET /")).receive(false).status, 200);
  });
}

TEST(Memory, GoesBackToTheSystemAfterASpike) {
  if (sanitized) GTEST_SKIP() << "sanitizers keep what is freed";
  std::deque<std::string> small;
  http::Router routes;
  routes.post("/", [](Request&) {});
  with_server({}, routes, [&](const Server& server) {
    const std::string block(4 * mib, 'x');
    const std::size_t before = resident_bytes();
    for (int round = 0; round < 2; ++round) {
      std::deque<Client> clients;
      for (int i = 0; i < 24; ++i) {
        clients.emplace_back(server).send(announce("POST /", block.size() + 1)).send(block);
        small.emplace_back(50 * kib, 'x');  // It keeps `malloc` from shrinking its heap.
      }
      for (Client& client : clients) EXPECT_EQ(client.ask("!").status, 204);
    }
    await([&] { return resident_bytes() < before + 24 * mib; });
  });
}

}  // namespace
}  // namespace weft::test
