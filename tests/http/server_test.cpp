// Handlers, and a server's life.
#include <atomic>
#include <vector>

#include <weft/context.hpp>
#include <weft/event.hpp>
#include <weft/inspect.hpp>
#include <weft/offload.hpp>

#include "http/client.hpp"
#include "servers/port.hpp"

namespace weft::test {
namespace {

using http::Request;
using http::Response;
using http::Server;

TEST(Router, ChoosesByPathAndThenMethod) {
  http::Router routes;
  routes.any("/a", [](Request&) { return "any"; }).get("/a", [](Request&) { return "get"; });
  routes.get("/b/c", [](Request&) {}).del("/b/c", [](Request&) {});
  with_server({}, routes, [](const Server& server) {
    Client client(server);
    EXPECT_EQ(client.ask(request("GET /a?x")).body, "get");
    EXPECT_EQ(client.ask(request("PATCH /a")).body, "any");
    EXPECT_EQ(client.ask(request("DELETE /b/c")).status, 204);
    EXPECT_EQ(client.ask(request("POST /b/c")).header("Allow"), "GET, DELETE, HEAD");
    EXPECT_EQ(client.ask(request("GET /b%2Fc")).status, 404);
  });
}

TEST(Router, RefusesRoutesThatCouldNeverMatch) {
  const auto nothing = [](Request&) {};
  http::Router routes = usual_routes();
  EXPECT_EQ(thrown_by([&] { routes.get("/hello", nothing); }), "GET /hello has a route already");
  EXPECT_EQ(thrown_by([&] { routes.get("hello", nothing); }), "the path \"hello\" does not begin with /");
  EXPECT_EQ(thrown_by([&] { routes.route("GE T", "/", nothing); }), "\"GE T\" is not a method");
}

TEST(Request, ACopyOutlivesItsConnection) {
  std::optional<Request> kept;
  http::Router routes;
  routes.put("/a b", [&](Request& r) { kept = r; });
  with_server({}, routes, [](const Server& server) {
    Client(server).ask(request("PUT /a%20b?x=1", "X-Two: \t1 \r\nx-two: 2\r\nX: a:b\r\n", "body"));
  });
  if (IsSkipped()) return;
  EXPECT_EQ(kept->method(), "PUT");
  EXPECT_EQ(kept->target(), "/a%20b?x=1");
  EXPECT_EQ(kept->query_string(), "x=1");
  EXPECT_EQ(kept->header("X-TWO"), "1");
  EXPECT_EQ(kept->header("X: a"), std::nullopt);
  EXPECT_EQ(kept->body().view(), "body");
  EXPECT_EQ(kept->peer().host(), "127.0.0.1");
  std::string all;
  for (const auto [name, value] : kept->headers()) all.append(name).append("=").append(value).append(" ");
  EXPECT_EQ(all, "Host=test X-Two=1 x-two=2 X=a:b Content-Length=4 ");
}

TEST(Response, TextCannotBecomeAHeaderOrChangeTheFraming) {
  EXPECT_EQ(thrown_by([] { Response().add_header("Location", "/\r\nSet-Cookie: x"); }),
            "header \"Location\": the value has a control character");
  EXPECT_THROW(Response().set_header("A: b\r\nC", "d"), std::invalid_argument);
  EXPECT_THROW(Response().add_header("content-length", "1"), std::invalid_argument);
  EXPECT_THROW(Response().add_header("Transfer-Encoding", "chunked"), std::invalid_argument);
  EXPECT_THROW(Response(100), std::invalid_argument);
  EXPECT_THROW(throw http::Error(200, ""), std::invalid_argument);
}

TEST(Response, AHeaderMayBeMadeFromAnother) {
  const Response original = Response().add_header("A", "b");
  for (Response copy = original; copy.headers().text().size() < kib;) {
    copy.add_header("C", *copy.header("A"));
    ASSERT_TRUE(copy.headers().text().ends_with("C: b\r\n"));
  }
}

TEST(Response, CarriesItsStatusAndHeaders) {
  http::Router routes;
  routes.get("/", [](Request& r) {
    Response response(std::stoi(*r.query("status")), "{}");
    response.add_header("Set-Cookie", "a").add_header("Set-Cookie", "b").add_header("Date", "then");
    return response.add_header("content-type", "old").set_header("Content-Type", "application/json");
  });
  routes.get("/last", [](Request&) { return Response().set_header("Connection", "close"); });
  with_server({}, routes, [](const Server& server) {
    const std::string own = "Set-Cookie: a\r\nSet-Cookie: b\r\nDate: then\r\nContent-Type: application/json";
    Client client(server);
    EXPECT_EQ(client.ask(request("GET /?status=201")).head,
              "HTTP/1.1 201 Created\r\nContent-Length: 2\r\n" + own);
    EXPECT_EQ(client.ask(request("GET /?status=304")).head, "HTTP/1.1 304 Not Modified\r\n" + own);
    EXPECT_EQ(client.ask(request("GET /?status=599")).body, "{}");
    EXPECT_EQ(client.ask(request("GET /last")).header("Connection"), "close");
    EXPECT_TRUE(client.is_closed());
  });
}

TEST(Handler, AnExceptionIsLoggedAndGivesABare500) {
  const Reports reports;
  http::Router routes;
  routes.get("/bug", [](Request&) { fail_with("a secret"); });
  routes.get("/refuse", [](Request&) { throw http::Error(403, "not yours"); });
  with_server({}, routes, [&](const Server& server) {
    Client client(server);
    const Reply bug = client.ask(request("GET /bug"));
    EXPECT_EQ(bug.status, 500);
    EXPECT_EQ(bug.body, "Internal Server Error\n");
    EXPECT_EQ(client.ask(request("GET /refuse")).body, "not yours\n");
    ASSERT_EQ(reports.lines().size(), 1);
    EXPECT_TRUE(contains(reports.lines()[0], "GET /bug") && contains(reports.lines()[0], "a secret"));
  });
}

TEST(Handler, ItsTasksEndBeforeItsResponseIsSent) {
  bool ended = false;
  http::Router routes;
  routes.get("/", [&](Request&) {
    spawn([&] {
      const auto cleanup = defer([&] {
        sleep_for(5ms);
        ended = true;
      });
      wait_for_ever();
    }).detach();
    yield();
  });
  with_server({}, routes, [&](const Server& server) {
    EXPECT_EQ(Client(server).ask(request("GET /")).status, 204);
    EXPECT_TRUE(ended);
  });
}

TEST(Handler, RunsInTheContextOfListen) {
  static const ContextKey<std::string> name;
  http::Router routes;
  routes.get("/", [](Request&) { return offload([] { return *name.get(); }); });
  on_loops(2, [&] {
    const Server server = name.with("outer", [&] { return http::listen({}, routes); });
    for (int i = 0; i < 2; ++i) EXPECT_EQ(Client(server).ask(request("GET /")).body, "outer");
  });
}

TEST(Handler, ADisconnectCancelsItOnlyIfTheRouteAsks) {
  for (const bool asks : {false, true}) {
    Event started;
    Promise<bool> finished;
    http::Router routes;
    const auto handler = [&](Request&) {
      const auto note = defer([&] { finished.set_value(false); });
      started.set();
      sleep_for(asks ? 1h : 30ms);
      finished.set_value(true);
    };
    routes.get("/", handler, {.cancel_on_disconnect = asks});
    with_server({}, routes, [&](const Server& server) {
      Client client(server);
      client.send(request("GET /"));
      started.wait();
      client.stream.close();
      EXPECT_EQ(finished.future().get(), !asks);
    });
  }
}

TEST(Handler, ARequestThatItsClientLeavesHasAStatusOfItsOwn) {
  http::Router routes;
  routes.get("/", [](Request&) { wait_for_ever(); }, {.cancel_on_disconnect = true});
  with_server({}, routes, [&](const Server& server) {
    Client client(server);
    client.send(request("GET /")).stream.shutdown();
    EXPECT_EQ(client.receive().status, 499);
    EXPECT_TRUE(contains(to_prometheus(stats()), R"(weft_http_responses_total{code="499"})"));
  });
}

TEST(Server, OwnsItsPortUntilItHasEnded) {
  const auto before = open_descriptors();
  with_server([](const Server& server) {
    Client client(server);
    EXPECT_EQ(client.ask(request("GET /hello")).status, 200);
    EXPECT_EQ(thrown_by([&] { http::serve({.port = server.port()}, {}); }),
              "listen on " + server.address().text() + ": Address already in use");
    server.shutdown(1h);
    server.join();
    EXPECT_TRUE(client.is_closed());
    EXPECT_EQ(http::listen({.port = server.port()}, {}).port(), server.port());
  });
  EXPECT_EQ(open_descriptors(), before);
}

TEST(Server, ShutdownLetsRequestsFinishWithinTheGrace) {
  std::atomic<int> started = 0;
  Event release;
  http::Router routes = usual_routes();
  routes.get("/", [&](Request& r) {
    ++started;
    r.query("stuck") ? wait_for_ever() : release.wait();
  });
  on_loops(2, [&] {
    const Server server = http::listen({}, routes);
    Client patient(server);
    Client stuck(server);
    Client uploading(server);
    Client idle(server);
    patient.send(request("GET /"));
    stuck.send(request("GET /?stuck"));
    EXPECT_EQ(uploading.ask(request("POST /echo", "Expect: 100-continue\r\nContent-Length: 1\r\n")).status,
              100);
    EXPECT_EQ(idle.ask(request("GET /hello")).status, 200);
    await([&] { return started == 2; });

    server.shutdown(1h);
    EXPECT_TRUE(idle.is_closed());
    EXPECT_THROW(Client{server}, std::system_error);
    release.set();
    EXPECT_EQ(patient.receive().header("Connection"), "close");
    EXPECT_EQ(uploading.ask("x").body, "x");
    server.shutdown(0s);
    EXPECT_EQ(stuck.receive().status, 503);
    server.join();
  });
}

TEST(Server, AHandlerMayShutItDownButNotJoinIt) {
  on_loops(2, [] {
    Server server;
    http::Router routes;
    routes.post("/quit", [&](Request&) {
      server.shutdown(1h);
      return thrown_by([&] { server.join(); });
    });
    server = http::listen({}, routes);
    EXPECT_EQ(Client(server).ask(request("POST /quit")).body, "a handler cannot join its own server");
    server.join();
  });
}

TEST(Server, ServeEndsItsHandlersWhenItIsCancelled) {
  on_loops(2, [] {
    const ReservedPort reserved;
    const std::uint16_t port = reserved.number();
    Event started;
    std::atomic<bool> ended = false;
    http::Router routes;
    routes.get("/", [&](Request&) {
      const auto note = defer([&] { ended = true; });
      started.set();
      wait_for_ever();
    });
    const Task<> serving = spawn([&] { http::serve({.port = port}, routes); });
    yield();
    const tcp::Stream client = tcp::connect("127.0.0.1", port);
    client.write(request("GET /"));
    started.wait();
    serving.cancel();
    serving.wait();
    EXPECT_TRUE(ended);
  });
}

TEST(Server, EndsWithTheRuntimeIfItIsUnreferencedOrTheRunFails) {
  for (const bool fails : {false, true}) {
    Server server;
    std::optional<Client> client;
    const std::string error = thrown_by([&] {
      on_loops(2, [&] {
        server = http::listen({}, usual_routes());
        EXPECT_EQ(client.emplace(server).ask(request("GET /hello")).status, 200);
        fails ? fail_with("failed") : server.unref();
      });
    });
    if (IsSkipped()) return;
    EXPECT_EQ(error, fails ? "failed" : "nothing thrown");
    server.shutdown(0s);
    server.join();
  }
}

TEST(Server, ShutdownUnderLoadAnswersOrClosesEveryRequest) {
  for (int round = 0; round < 20; ++round) {
    on_loops(2, [&] {
      const Server server = http::listen({}, usual_routes());
      std::vector<Task<>> clients(8);
      for (Task<>& task : clients) {
        task = spawn_anywhere([&] {
          try {
            Client client(server);
            Reply reply;
            while ((reply = client.ask(request("GET /hello"))).status != 0) EXPECT_EQ(reply.body, "hello");
            EXPECT_EQ(reply.head, "");
          } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): refused, or reset
          }
        });
      }
      sleep_for(round * 200us);
      server.shutdown(round % 2 == 0 ? 0h : 1h);
      server.join();
      for (const Task<>& task : clients) task.get();
    });
  }
}

}  // namespace
}  // namespace weft::test
