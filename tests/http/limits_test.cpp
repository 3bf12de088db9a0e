// What a server allows its clients.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>
#include <vector>

#include <weft/event.hpp>

#include "http/client.hpp"

namespace weft::test {
namespace {

using http::Server;

/// A request whose head has exactly this size.
std::string head_of(std::size_t size) {
  const std::size_t least = request("GET /hello", "Pad: \r\n").size();
  return request("GET /hello", "Pad: " + std::string(size - least, 'x') + "\r\n");
}

TEST(Limits, TheDefaultsAreTheDocumentedOnes) {
  const http::ServerOptions options;
  EXPECT_EQ(options.host, "127.0.0.1");
  EXPECT_EQ(options.max_requests_in_flight, 10'000);
  EXPECT_EQ(options.max_connections, 100'000);
  EXPECT_EQ(options.header_timeout.length(), 10s);
  EXPECT_EQ(options.stall_timeout.length(), 30s);
  EXPECT_EQ(options.idle_timeout.length(), 75s);
}

TEST(Limits, AHeadMayHave16KiB) {
  with_server([](const Server& server) {
    EXPECT_EQ(Client(server).ask(head_of(16 * kib)).status, 200);
    EXPECT_EQ(Client(server).ask(head_of(16 * kib + 1)).status, 431);
    const std::string typed = "GET /hello HTTP/1.0\nPad: ";
    const std::string pad(16 * kib - typed.size() - 2, 'x');
    EXPECT_EQ(Client(server).ask(typed + pad + "\n\n").status, 200);
    EXPECT_EQ(Client(server).ask(typed + pad + "x\n\n").status, 431);
    EXPECT_EQ(Client(server).ask(request("GET /" + std::string(16 * kib, 'x'))).status, 414);
    EXPECT_EQ(
        Client(server).ask(request("GET /hello", "A: b\r\n " + std::string(8 * kib, 'x') + "\r\n")).status,
        400);
  });
}

TEST(Limits, TheLimitOfAHeadCanBeRaised) {
  with_server({.max_header_size = 200 * kib}, usual_routes(), [](const Server& server) {
    std::string headers;
    for (int i = 0; i < 4; ++i) headers += "Pad: " + std::string(45 * kib, 'x') + "\r\n";
    EXPECT_EQ(Client(server).ask(request("GET /hello", headers)).status, 200);
    EXPECT_EQ(Client(server).ask(head_of(201 * kib)).status, 431);
  });
}

TEST(Limits, ABodyIsRefusedOneByteOverInEitherFraming) {
  with_server({.max_body_size = 4}, usual_routes(), [](const Server& server) {
    const std::string chunked = request("POST /echo", "Transfer-Encoding: chunked\r\n") + "2\r\nab\r\n";
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", "abcd")).body, "abcd");
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", "abcde")).body,
              "the body is longer than 4 bytes\n");
    EXPECT_EQ(Client(server).ask(chunked + "2\r\ncd\r\n0\r\n\r\n").body, "abcd");
    EXPECT_EQ(Client(server).ask(chunked + "3\r\n").status, 413);
    EXPECT_EQ(Client(server).ask(chunked + "1;" + std::string(20 * kib, 'x')).status, 431);
    EXPECT_EQ(Client(server).ask(chunked + "0\r\nTrailer: " + std::string(20 * kib, 'x')).status, 431);
  });
}

TEST(Limits, AClientThatIsStillSendingGetsItsRefusal) {
  with_server([](const Server& server) {
    EXPECT_EQ(Client(server).ask(request("POST /echo", "", std::string(17 * mib, 'x'))).status, 413);
  });
}

TEST(Limits, AClientThatSendsSlowlyAndReadsLastGetsItsRefusal) {
  // The time that a client may be silent for is the lesser of this and 5 s.
  with_simulated_server({.stall_timeout = 400ms}, usual_routes(), [](const Server& server) {
    Client client(server);
    client.send(request("POST /echo", "Content-Length: 20000000\r\n"));
    for (int i = 0; i < 100; ++i, sleep_for(10ms)) client.send(std::string(200'000, 'x'));
    EXPECT_EQ(client.receive().status, 413);
  });
}

TEST(Limits, RequestsPastTheLimitInFlightGet503) {
  Event release;
  int waiting = 0;
  http::Router routes = usual_routes();
  routes.get("/wait", [&](http::Request&) {
    ++waiting;
    release.wait();
  });
  with_server({.max_requests_in_flight = 2}, routes, [&](const Server& server) {
    Client handled(server);
    Client uploading(server);
    Client late(server);
    handled.send(request("GET /wait"));
    await([&] { return waiting == 1; });
    EXPECT_EQ(uploading.ask(request("POST /echo", "Expect: 100-continue\r\nContent-Length: 1\r\n")).status,
              100);
    const Reply refusal = late.ask(request("GET /hello"));
    EXPECT_EQ(refusal.status, 503);
    EXPECT_EQ(refusal.header("Retry-After"), "1");
    // A 413 would tell the client of a route that streams never to try again.
    EXPECT_EQ(Client(server).ask(request("POST /collect", "Content-Length: 99999999\r\n")).status, 503);
    const std::string chunked = request("POST /echo", "Transfer-Encoding: chunked\r\n");
    EXPECT_EQ(late.ask(chunked + "1\r\nx\r\n0\r\n\r\n").status, 503);
    EXPECT_EQ(uploading.ask("x").status, 200);
    EXPECT_EQ(late.ask(request("GET /hello")).status, 200);
    release.set();
    EXPECT_EQ(handled.receive().status, 204);
  });
}

TEST(Limits, RequestsInFlightAreCountedExactlyOverAllLoops) {
  constexpr int limit = 100;
  Event release;
  std::atomic<int> waiting = 0;
  http::Router routes = usual_routes();
  routes.get("/wait", [&](http::Request&) {
    const Task<> counted = spawn([&] { ++waiting; });
    release.wait();
  });
  on_loops(3, [&] {
    const Server server = http::listen({.max_requests_in_flight = limit}, routes);
    std::deque<Client> clients;
    for (int i = 1; i <= limit; ++i) {
      clients.emplace_back(server).send(request("GET /wait"));
      await([&] { return waiting == i; });
    }
    EXPECT_EQ(Client(server).ask(request("GET /hello")).status, 503);
    release.set();
    for (Client& client : clients) EXPECT_EQ(client.receive().status, 204);
    EXPECT_EQ(Client(server).ask(request("GET /hello")).status, 200);
  });
}

TEST(Limits, ClientsPastTheLimitOfConnectionsWaitForOneToClose) {
  const Reports reports;
  with_simulated_server({.max_connections = 2}, usual_routes(), [&](const Server& server) {
    Client first(server);
    Client second(server);
    Client third(server);
    EXPECT_EQ(second.ask(request("GET /hello")).status, 200);
    third.send(request("GET /hello"));
    EXPECT_FALSE(finishes_in(50ms, [&] { third.receive(); }));
    first.stream.close();
    EXPECT_EQ(third.receive().status, 200);
    EXPECT_TRUE(contains(reports.lines().at(0), "max_connections is 2"));
  });
}

TEST(Timeouts, HeadersThatTrickleGet408) {
  with_simulated_server({.header_timeout = 250ms}, usual_routes(), [](const Server& server) {
    const Stopwatch watch;
    Client silent(server);
    Client slow(server);
    slow.send("GET /hello HTTP/1.1\r\nSlow: ");
    const Task<> trickle = spawn([&] {
      try {
        for (;; sleep_for(5ms)) slow.send("x");
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the server has hung up
      }
    });
    EXPECT_EQ(slow.receive().status, 408);
    EXPECT_EQ(watch.ms(), 250);
    EXPECT_TRUE(silent.is_closed());
  });
}

TEST(Timeouts, AnIdleConnectionIsClosedWithoutAWord) {
  with_simulated_server({.idle_timeout = 50ms}, usual_routes(), [](const Server& server) {
    Client client(server);
    const Stopwatch watch;
    EXPECT_EQ(client.ask(request("GET /hello")).status, 200);
    EXPECT_TRUE(client.is_closed());
    EXPECT_EQ(watch.ms(), 50);
  });
}

TEST(Timeouts, ABodyMayBeSlowButNotStall) {
  with_simulated_server({.stall_timeout = 500ms}, usual_routes(), [](const Server& server) {
    const std::string head = request("POST /echo", "Content-Length: 60\r\n");
    Client stalled(server);
    Client slow(server);
    stalled.send(head + "x");
    slow.send(head);
    for (int i = 0; i < 60; ++i, sleep_for(12ms)) slow.send("x");
    EXPECT_EQ(slow.receive().status, 200);
    EXPECT_EQ(stalled.receive().body, "the body has stalled\n");
  });
}

TEST(Timeouts, AClientThatTakesNothingIsReset) {
  http::Router routes;
  routes.get("/", [large = Bytes(std::string(32 * mib, 'x'))](http::Request&) { return large; });
  with_server({.stall_timeout = 40ms}, routes, [](const Server& server) {
    Client client(server);
    client.send(request("GET /")).stream.read_exactly(1);
    server.shutdown(1h);
    server.join();
    EXPECT_THROW(read_to_end(client.stream), std::system_error);
  });
}

TEST(Timeouts, NoneAppliesToAHandler) {
  http::Router routes;
  routes.get("/", [](http::Request&) { sleep_for(300ms); });
  with_simulated_server(
      {.header_timeout = 200ms, .stall_timeout = 10ms, .idle_timeout = 10ms}, routes,
      [](const Server& server) { EXPECT_EQ(Client(server).ask(request("GET /")).status, 204); });
}

TEST(Memory, AClientThatDoesNotReadStopsItself) {
  std::size_t served = 0;
  http::Router routes;
  routes.get("/", [&, page = Bytes(std::string(mib, 'x'))](http::Request&) {
    ++served;
    return page;
  });
  with_server({}, routes, [&](const Server& server) {
    const Client client(server);
    const std::string padded = request("GET /", "Pad: " + std::string(8 * kib, 'x') + "\r\n");
    EXPECT_LT(fill(client.stream, padded), 128 * mib);
    EXPECT_LT(served, 64);
    server.shutdown(0s);
    EXPECT_THROW(write_until_refused(client.stream), std::system_error);
  });
}

TEST(Memory, AnAnnouncedLengthTakesNone) {
  with_server({.max_body_size = SIZE_MAX}, usual_routes(), [](const Server& server) {
    Client client(server);
    client.send(request("POST /echo", "Content-Length: " + std::to_string(1ULL << 60) + "\r\n") + "little");
    client.stream.shutdown();
    EXPECT_EQ(client.receive().body, "the request is cut short\n");
  });
}

TEST(Memory, AConnectionThatSent100MBGivesItBack) {
  if (sanitized) GTEST_SKIP() << "sanitizers keep what is freed";
  http::Router routes;
  routes.post("/", [](http::Request&) {});
  with_server({.max_body_size = 100 * mib}, routes, [](const Server& server) {
    const std::string block(mib, 'x');
    Client client(server);
    const std::size_t before = resident_bytes();
    client.send(request("POST /", "Content-Length: " + std::to_string(100 * mib) + "\r\n"));
    for (int i = 0; i < 100; ++i) client.send(block);
    // The start of the next request must not keep the body's memory either.
    EXPECT_EQ(client.ask("POST").status, 204);
    EXPECT_LT(resident_bytes(), before + 16 * mib);
  });
}

TEST(Memory, AnIdleConnectionTakesAtMost512Bytes) {
  constexpr std::size_t count = 2000;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  if (sanitized || limit.rlim_max < 5 * count)
    GTEST_SKIP() << "needs the usual allocator and many descriptors";
  with_server([&](const Server& server) {
    // Plain sockets, whose memory is all the kernel's.
    const Address address = server.address();
    const std::string text = request("GET /hello");
    std::vector<int> clients(2 * count);
    std::size_t halfway = 0;
    for (int& client : clients) {
      if (&client == &clients[count]) halfway = resident_bytes();
      client = socket(AF_INET, SOCK_STREAM, 0);
      ASSERT_EQ(connect(client, address.native(), address.native_size()), 0);
      ASSERT_EQ(write(client, text.data(), text.size()), std::ssize(text));
      for (std::array<char, 256> reply{}; recv(client, reply.data(), reply.size(), MSG_DONTWAIT) < 0;)
        pass_turn();
    }
    EXPECT_LE(resident_bytes(), halfway + count * 512);
    for (const int client : clients) close(client);
  });
}

TEST(Descriptors, ALoopThatCannotMakeItsPollerLosesNoConnection) {
  if (sanitized) GTEST_SKIP() << "UBSan needs descriptors of its own";
  const Reports reports;
  on_loops(2, [] {
    const Server server = http::listen({}, usual_routes());
    Client first(server);
    EXPECT_EQ(first.ask(request("GET /hello")).status, 200);
    const SpareDescriptors shortage(2);
    EXPECT_EQ(Client(server).ask(request("GET /hello")).status, 200);
  });
}

TEST(Descriptors, AServerThatRunsOutReportsItAndRecovers) {
  if (sanitized) GTEST_SKIP() << "UBSan needs descriptors of its own";
  const Reports reports;
  with_server([&](const Server& server) {
    Client first(server);
    EXPECT_EQ(first.ask(request("GET /hello")).status, 200);
    std::optional<SpareDescriptors> shortage(1);
    Client second(server);
    sleep_for(50ms);
    EXPECT_EQ(first.ask(request("GET /hello")).status, 200);
    shortage.reset();
    EXPECT_EQ(second.ask(request("GET /hello")).status, 200);
    ASSERT_EQ(reports.lines().size(), 1);
    EXPECT_TRUE(contains(reports.lines()[0], "Too many open files"));
  });
}

}  // namespace
}  // namespace weft::test
