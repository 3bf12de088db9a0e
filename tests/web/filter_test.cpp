#include <mutex>
#include <set>

#include <weft/actor.hpp>
#include <weft/flow.hpp>
#include <weft/inspect.hpp>
#include <weft/io/gzip.hpp>
#include <weft/log.hpp>
#include <weft/runtime.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

using http::Next;
using http::Request;
using http::Response;
using http::Router;
using http::TestClient;

/// Collects log lines, without their time, while it lives.
class Log {
 public:
  Log() : outer_(set_log_handler(&add)) { lines.clear(); }
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { set_log_handler(outer_); }

  static inline std::vector<std::string> lines;

 private:
  static void add(const LogRecord& record) {
    static std::mutex mutex;
    const std::string line = to_logfmt(record);
    const std::lock_guard lock(mutex);
    lines.push_back(line.substr(line.find("message=")));
  }

  LogHandler outer_;
};

const ContextKey<std::string> user;

std::string witness(const char* who) {
  log(LogLevel::info, who);
  return *user.get() + ':' + std::string(http::current_request_id()) + ' ';
}

struct Witness {
  static std::string handle(int /*question*/) { return witness("actor"); }
};

TEST(Filters, TheirContextFollowsAllOfTheRequestsWork) {
  const Log log;
  run({.loops = 2, .stall_limit = std::chrono::hours::max()}, [] {
    Router routes;
    routes.use(http::request_id({.trust_client = true}));
    routes.use([](Request& r, Next next) { return user.with(std::string(r.param("user")), next); });
    routes.get("/{user}", [actor = spawn_actor<Witness>()](Request&) {
      std::string seen = witness("handler");
      seen += spawn_on(1, [] { return witness("task"); }).get();
      seen += actor.ask(0);
      seen += offload([] { return witness("job"); });
      return flow::mono([seen] { return seen + witness("flow"); });
    });
    const TestClient client(routes);
    EXPECT_EQ(client.get("/ada", {{"X-Request-Id", "1"}}).body(), "ada:1 ada:1 ada:1 ada:1 ada:1 ");
    EXPECT_EQ(client.get("/bo", {{"X-Request-Id", "2"}}).body(), "bo:2 bo:2 bo:2 bo:2 bo:2 ");
    EXPECT_EQ(user.get(), nullptr);
  });
  ASSERT_EQ(Log::lines.size(), 10U);
  for (std::size_t i = 0; const std::string who : {"handler", "task", "actor", "job", "flow"}) {
    EXPECT_EQ(Log::lines[i], "message=" + who + " request_id=1");
    EXPECT_EQ(Log::lines[5 + i++], "message=" + who + " request_id=2");
  }
}

TEST(Filters, MayWaitAndMayCallTheRestAgain) {
  int calls = 0;
  Router routes;
  routes.use([](Request&, Next next) {
    if (Response first = next(); first.status() != 503) return first;
    sleep_for(1s);
    return next();
  });
  routes.get("/", [&](Request&) { return Response(++calls == 1 ? 503 : 200); });
  with_client(routes, [](const TestClient& client) { EXPECT_EQ(client.get("/").status(), 200); });
}

TEST(RequestId, IsNewUnlessAWellFormedOneIsTrusted) {
  for (const bool trust : {false, true}) {
    Router routes;
    routes.use(http::request_id({.trust_client = trust})).get("/", [](Request&) {
      return http::current_request_id();
    });
    with_client(routes, [&](const TestClient& client) {
      std::set<std::string> ids;
      for (int i = 0; i < 100; ++i) {
        const Response response = client.get("/", {{"X-Request-Id", trust ? "a b" : "mine"}});
        EXPECT_EQ(response.body(), header(response, "X-Request-Id"));
        ids.emplace(response.body());
      }
      EXPECT_EQ(ids.size(), 100U);
    });
  }
  EXPECT_THROW(http::request_id({.header = "a b"}), std::invalid_argument);
}

TEST(AccessLog, HasALineForEveryOutcome) {
  const Log log;
  Router routes;
  routes.use(http::access_log()).use(http::deadline(2s));
  routes.get("/{s}", [](Request& r) {
    sleep_for(std::chrono::seconds(r.param<int>("s")));
    return "done";
  });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/1?token=secret")), "200 done");
    EXPECT_EQ(shown(client.get("/3")), "503 the request took too long");
    client.get("/a/%0Ab");
    EXPECT_THROW(with_timeout(1s, [&] { client.get("/3"); }), TimedOut);
  });
  ASSERT_EQ(Log::lines.size(), 4U);
  EXPECT_TRUE(Log::lines[0].starts_with("message=request method=GET path=/1 status=200 duration_us=100"))
      << Log::lines[0];
  EXPECT_TRUE(Log::lines[0].ends_with(" peer=127.0.0.1:0 bytes=4"));
  EXPECT_TRUE(contains(Log::lines[1], "status=503 duration_us=200"));
  EXPECT_TRUE(contains(Log::lines[2], R"(path="/a/\nb" status=404)"));
  EXPECT_TRUE(contains(Log::lines[3], "status=503 duration_us=100"));
}

TEST(AccessLog, SaysHowAStreamEndedWithItsIdAndRoute) {
  const Log log;
  const ErrorHandler outer = set_error_handler([](std::string_view source, const std::exception_ptr& error) {
    weft::log(LogLevel::error, describe(error), {{"source", std::string(source)}});
  });
  Router routes;
  routes.use(http::request_id({.trust_client = true})).use(http::access_log());
  routes.get("/fail/{at}", [](Request& r) {
    return flow::range(0, 3).map([at = r.param<int>("at")](int n) {
      return n != at ? std::string("ab") : throw std::runtime_error("oops");
    });
  });
  with_client(routes, [](const TestClient& client) {
    client.get("/fail/9");
    client.send({.target = "/fail/9", .max_pieces = 1});
    EXPECT_THROW(client.send({.target = "/fail/2", .headers = {{"X-Request-Id", "late"}}}),
                 std::runtime_error);
    client.send({.target = "/fail/0", .headers = {{"X-Request-Id", "early"}}});
  });
  set_error_handler(outer);
  ASSERT_EQ(Log::lines.size(), 6U);
  const auto expect_line = [](std::size_t index, std::initializer_list<const char*> parts) {
    for (const char* part : parts) EXPECT_TRUE(contains(Log::lines[index], part)) << Log::lines[index];
  };
  expect_line(0, {"status=200", "bytes=6"});
  EXPECT_FALSE(contains(Log::lines[0], "broken_by"));
  expect_line(1, {"bytes=2", "route=/fail/{at}", "broken_by=client"});
  expect_line(2, {"oops", "GET /fail/{at}", "request_id=late"});
  expect_line(3, {"bytes=4", "route=/fail/{at}", "broken_by=failure", "request_id=late"});
  expect_line(4, {"oops", "request_id=early"});
  expect_line(5, {"status=500", "request_id=early"});
  EXPECT_TRUE(contains(run([] { return to_prometheus(stats()); }),
                       R"(weft_http_broken_responses_total{cause="failure"})"));
}

Response preflight(const TestClient& client, const char* origin, const char* method,
                   const char* headers = "") {
  return client.send({"OPTIONS",
                      "/api",
                      {{"Origin", origin},
                       {"Access-Control-Request-Method", method},
                       {"Access-Control-Request-Headers", headers}}});
}

TEST(Cors, AnswersPreflightsOnARouterOrAGroup) {
  Router api;
  api.use(http::cors({.origins = {"https://App.example:443/"},
                      .methods = {"PUT"},
                      .exposed_headers = {"ETag"},
                      .credentials = true}));
  api.use([](Request&, Next) -> Response { throw http::Error(401, "who?"); });
  api.put("/api", says("")).del("/api", says(""));
  for (const Router& routes : {api, Router().mount("", api).get("/api", says("public"))}) {
    with_client(routes, [](const TestClient& client) {
      const char* app = "https://app.example";
      const Response allowed = preflight(client, app, "PUT", "authorization,content-type");
      EXPECT_EQ(allowed.status(), 204);
      EXPECT_EQ(header(allowed, "Access-Control-Allow-Origin"), app);
      EXPECT_EQ(header(allowed, "Access-Control-Allow-Methods"), "PUT");
      EXPECT_EQ(header(allowed, "Access-Control-Allow-Headers"), "authorization, content-type");
      EXPECT_EQ(header(allowed, "Access-Control-Allow-Credentials"), "true");
      EXPECT_EQ(shown(preflight(client, app, "DELETE")), "403 the method DELETE is not allowed");
      EXPECT_EQ(shown(preflight(client, app, "PUT", "authorization, x-a")),
                "403 the header x-a is not allowed");
      EXPECT_EQ(shown(preflight(client, "https://app.example.org", "PUT")), "403 the origin is not allowed");

      const Response error = client.send({"PUT", "/api", {{"Origin", app}}});
      EXPECT_EQ(shown(error), "401 who?");
      EXPECT_EQ(header(error, "Access-Control-Allow-Origin"), app);
      EXPECT_EQ(header(error, "Access-Control-Expose-Headers"), "ETag");
      for (const http::TestHeaders& other : {http::TestHeaders{}, http::TestHeaders{{"Origin", "null"}}}) {
        const Response response = client.send({"PUT", "/api", other});
        EXPECT_EQ(header(response, "Vary") + header(response, "Access-Control-Allow-Origin"), "Origin");
      }
    });
  }
}

TEST(Cors, APreflightHasTheParametersOfItsRoute) {
  Router routes;
  routes.group("/{org}", [](Router& org) {
    org.use([](Request& r, Next next) { return next().add_header("Org", r.param("org")); });
    org.use(http::cors({.origins = {"*"}})).put("/", says(""));
  });
  with_client(routes, [](const TestClient& client) {
    const Response response = preflight(client, "https://app.example", "PUT");
    EXPECT_EQ(shown(response) + header(response, "Org"), "204api");
  });
}

TEST(Cors, ACatchAllTakesOnlyThePreflightsThatNoGroupCouldAnswer) {
  Router routes;
  routes.any("/{*rest}", says("any")).del("/api", says(""));
  routes.mount("", Router().use(http::cors({.origins = {"*"}})).put("/api", says("")));
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(preflight(client, "https://app.example", "PUT")), "204");
    for (const char* method : {"DELETE", "POST"})
      EXPECT_EQ(shown(preflight(client, "https://app.example", method)), "200 any");
    EXPECT_EQ(shown(client.send({"OPTIONS", "/api"})), "200 any");
  });
}

TEST(Cors, IsOpenOnlyWithoutCredentials) {
  with_client(Router().use(http::cors({.origins = {"*"}})), [](const TestClient& client) {
    EXPECT_EQ(header(client.get("/"), "Access-Control-Allow-Origin") + header(client.get("/"), "Vary"), "*");
  });
  EXPECT_THROW(http::cors({.origins = {"*"}, .credentials = true}), std::invalid_argument);
  for (const char* origin : {"example.com", "https://example.com/app", "https://*.example.com", "null"}) {
    EXPECT_THROW(http::cors({.origins = {origin}}), std::invalid_argument) << origin;
  }
}

const std::string page(5000, 'a');
const http::TestHeaders accepts{{"Accept-Encoding", "gzip"}};

TEST(Compression, FollowsTheClientsWeights) {
  with_client(Router().use(http::compression()).get("/", says(page.c_str())), [](const TestClient& client) {
    for (const char* yes :
         {"gzip, deflate", "lzma;q=1.0, GZIP ; q=0.001", "*", "x-gzip", "identity;q=0.5,*"}) {
      const Response response = client.get("/", {{"Accept-Encoding", yes}});
      ASSERT_EQ(header(response, "Content-Encoding"), "gzip") << yes;
      EXPECT_EQ(gunzip(response.body()), page);
      EXPECT_EQ(header(response, "Content-Type"), "text/plain; charset=utf-8");
    }
    for (const char* no : {"", "lzma", "gzip;q=0", "*, gzip;q=0.000", "*;q=0", "gzip;q=0.5, identity",
                           "gzip;q=x", "gzipped"}) {
      const Response response = client.get("/", {{"Accept-Encoding", no}});
      EXPECT_EQ(response.body(), page) << no;
      EXPECT_EQ(header(response, "Vary"), "Accept-Encoding");
    }
    EXPECT_EQ(header(client.send({"HEAD", "/", accepts}), "Content-Encoding"), "gzip");
  });
}

TEST(Compression, LeavesAloneWhatItMust) {
  for (const Response& response : {Response("short"), Response(Bytes(page)), Response(206, page),
                                   Response(page).set_header("Content-Type", "image/png"),
                                   Response(page).set_header("Content-Type", "text/event-stream"),
                                   Response(page).set_header("Content-Encoding", "br"),
                                   Response(page).set_header("Cache-Control", "public, no-transform")}) {
    with_client(Router().use(http::compression()).get("/", [&](Request&) { return response; }),
                [&](const TestClient& client) {
                  EXPECT_EQ(client.get("/", accepts).body(), response.body()) << response.headers().text();
                });
  }
}

TEST(Compression, NeverMakesAStreamOfTheWrongLengthLookWhole) {
  const Reports reports;
  Router routes;
  routes.use(http::compression()).get("/{length}", [](Request& r) {
    return Response(flow::of(page), r.param<std::uint64_t>("length"));
  });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(gunzip(client.get("/5000", accepts).body()), page);
    for (const char* path : {"/4999", "/5001"}) EXPECT_EQ(client.get(path, accepts).status(), 500) << path;
  });
  EXPECT_EQ(reports.lines().size(), 2U);
}

TEST(Compression, HoldsNoPieceOfAStreamBack) {
  Router routes;
  routes.use(http::compression()).get("/", [](Request&) {
    return flow::interval(1h).take(3).map([](auto n) { return "line " + std::to_string(n); });
  });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(gunzip(client.get("/", accepts).body()), "line 0line 1line 2");
    const TimePoint start = now();
    EXPECT_TRUE(contains(shown(client.send({.headers = accepts, .max_pieces = 1})), "200 \x1f\x8b"));
    EXPECT_LT(now() - start, 2h);
  });
}

}  // namespace
}  // namespace weft::test
