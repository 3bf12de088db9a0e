#include <random>
#include <set>

#include <weft/flow.hpp>
#include <weft/priority.hpp>
#include <weft/task.hpp>
#include <weft/timer.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

using http::Next;
using http::Request;
using http::Response;
using http::Router;
using http::TestClient;

struct Point {
  int x = 0;
  int y = 0;
};
BOOST_DESCRIBE_STRUCT(Point, (), (x, y))

std::string route_of(Request& request) { return std::string(request.route()); }

http::Filter marks(const char* name) {
  return [name](Request&, Next next) { return next().add_header("Via", name); };
}

TEST(Routing, PrefersLiteralsThenParametersThenWildcards) {
  Router routes;
  for (const char* path : {"/", "/{*all}", "/a/{x}", "/a/b", "/a/{x}/c", "/a/b/d", "/a/{*rest}", "/{x}/z"}) {
    routes.get(path, route_of);
  }
  with_client(routes, [](const TestClient& client) {
    for (const auto& [path, route] : {std::pair{"/", "/"},
                                      {"/a/b", "/a/b"},
                                      {"/a/q", "/a/{x}"},
                                      {"/a/b/c", "/a/{x}/c"},
                                      {"/a/b/e", "/a/{*rest}"},
                                      {"/a/", "/a/{*rest}"},
                                      {"/a", "/{*all}"},
                                      {"/a/z", "/a/{x}"},
                                      {"/b/z", "/{x}/z"},
                                      {"//z", "/{*all}"},
                                      {"/%61/b?q", "/a/b"}}) {
      EXPECT_EQ(client.get(path).body(), route) << path;
    }
  });
}

TEST(Routing, AnEscapedSlashSeparatesNothing) {
  Router routes;
  routes.get("/a/b", says("literal")).get("/u/{x}/{y}/{*z}", [](Request& r) {
    return std::string(r.param("x")) + '|' + std::string(r.param("y")) + '|' + std::string(r.param("z"));
  });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/a%2Fb")), "404 Not Found");
    EXPECT_EQ(shown(client.get("/u/a%2fb/c")), "404 Not Found");
    EXPECT_EQ(shown(client.get("/u/%C3%A9%2F%2Fb/%252F+/c/d%2Fe")), "200 é//b|%2F+|c/d/e");
  });
}

TEST(Routing, AllowNamesTheMethodsOfEveryRouteThatMatches) {
  Router routes;
  routes.get("/u/me", says("me")).del("/u/{id}", says("deleted")).put("/u/{*rest}", says("put"));
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.send({"DELETE", "/u/me"})), "200 deleted");
    EXPECT_EQ(shown(client.send({"HEAD", "/u/me"})), "200");
    const Response refused = client.send({"POST", "/u/me"});
    EXPECT_EQ(shown(refused), "405 Method Not Allowed");
    EXPECT_EQ(header(refused, "Allow"), "GET, DELETE, PUT, HEAD");
    EXPECT_EQ(header(client.get("/u/7"), "Allow"), "DELETE, PUT");
    EXPECT_EQ(shown(client.send({"OPTIONS", "*"})), "204");
  });
}

TEST(Routing, RefusesConflictsAndMalformedPaths) {
  Router routes;
  routes.get("/u/{id}", says("")).post("/u/{name}", says(""));
  const auto refusal = [&](const char* path) { return thrown_by([&] { routes.get(path, says("")); }); };
  EXPECT_EQ(refusal("/u/{name}"), "GET /u/{name} has a route already, as /u/{id}");
  EXPECT_EQ(refusal("/{a}.json"), "the path \"/{a}.json\" has a parameter that is not a whole segment");
  EXPECT_EQ(refusal("/{*a}/b"), "the path \"/{*a}/b\" goes on after its wildcard");
  EXPECT_EQ(refusal("/{a}/{a}"), "the path \"/{a}/{a}\" has two parameters called a");
  for (const char* path : {"/{}", "/{*}", "/{a...}"})
    EXPECT_TRUE(contains(refusal(path), "neither {name} nor"));
  const auto clashing = [](Router& group) { group.get("/new/x", says("")).get("/{x}", says("")); };
  EXPECT_TRUE(contains(thrown_by([&] { routes.group("/u", clashing); }), "has a route already"));
  EXPECT_TRUE(contains(thrown_by([&] { routes.group("v", clashing); }), "does not begin with /"));
  EXPECT_EQ(routes.routes().size(), 2U);
}

TEST(Routing, AgreesWithASearchOfAllRoutes) {
  std::mt19937 random(1);
  const auto draw = [&](std::string_view kinds) {
    std::string segments(1 + random() % 4, ' ');
    for (char& segment : segments) segment = kinds[random() % kinds.size()];
    return segments;
  };
  // One character for each segment: "p" is a parameter and "w" a wildcard, which sort as they rank.
  const auto spell = [](std::string_view segments) {
    std::string path;
    for (const char c : segments) {
      const std::string name = std::to_string(path.size());
      path += c == 'p' ? "/{" + name + '}' : c == 'w' ? "/{*" + name + '}' : std::string{'/', c};
    }
    return path;
  };
  const auto matches = [](std::string_view pattern, std::string_view path) {
    if (pattern.ends_with('w') && path.size() > pattern.size()) path = path.substr(0, pattern.size());
    return std::ranges::equal(pattern, path, [](char a, char b) { return a == b || a >= 'p'; });
  };
  std::set<std::string> patterns;
  Router routes;
  while (patterns.size() < 120) {
    const std::string pattern = draw("abcdefghp") + (random() % 8 == 0 ? "w" : "");
    if (patterns.insert(pattern).second) routes.get(spell(pattern), route_of);
  }
  with_client(routes, [&](const TestClient& client) {
    for (int i = 0; i < 1000; ++i) {
      const std::string path = draw("abcdefghi");
      const auto best = std::ranges::find_if(patterns, [&](const auto& each) { return matches(each, path); });
      ASSERT_EQ(shown(client.get(spell(path))),
                best != patterns.end() ? "200 " + spell(*best) : "404 Not Found");
    }
  });
}

TEST(Routing, ACopyOfTheRequestKeepsItsParametersAfterTheServerHasGone) {
  std::optional<Request> kept;
  with_client(Router().get("/a-path-that-is-long/{id}", [&](Request& r) { kept = r; }),
              [](const TestClient& client) { client.get("/a-path-that-is-long/7"); });
  EXPECT_EQ(kept->param<int>("id"), 7);
  EXPECT_EQ(thrown_by([&] { kept->param("x"); }),
            "the route \"/a-path-that-is-long/{id}\" has no parameter x");
}

TEST(Groups, NestPrefixesAndFilters) {
  Router routes;
  routes.use(marks("first")).get("/plain", says("plain"));
  routes.group("/org/{org}/", [](Router& org) {
    org.get("/", [](Request& r) { return r.param("org"); });
    org.group("", [](Router& inner) { inner.use(marks("inner")).get("/{id}", route_of); });
    org.use(marks("org"));
  });
  routes.use(marks("second"));
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/org/acme")), "200 acme");
    EXPECT_EQ(shown(client.get("/org/acme/1")), "200 /org/{org}/{id}");
    EXPECT_EQ(header(client.get("/org/acme/1"), "Via"), "inner|org|second|first");
    EXPECT_EQ(header(client.get("/org/acme"), "Via"), "org|second|first");
    for (const char* path : {"/plain", "/absent"}) EXPECT_EQ(header(client.get(path), "Via"), "second|first");
    EXPECT_EQ(header(client.send({"PUT", "/org/acme"}), "Via"), "second|first");
  });
}

TEST(Handlers, ReturnWhatUsersHave) {
  Router routes;
  routes.get("/struct", [](Request&) { return Point{1, 2}; });
  routes.get("/list", [](Request&) { return Response(201, std::vector<Point>{{3, 4}}); });
  routes.get("/object", [](Request&) { return json::Object{{"ok", true}}; });
  routes.get("/flow", [](Request&) { return flow::of(Bytes("a"), Bytes("b")); });
  routes.get("/away", [](Request& r) { return Response::redirect(r.query<std::string>("to")); });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/struct")), R"(200 {"x":1,"y":2})");
    EXPECT_EQ(header(client.get("/struct"), "Content-Type"), "application/json");
    EXPECT_EQ(shown(client.get("/list")), R"(201 [{"x":3,"y":4}])");
    EXPECT_EQ(shown(client.get("/object")), R"(200 {"ok":true})");
    EXPECT_EQ(shown(client.get("/flow")), "200 ab");
    const Response moved = client.get("/away?to=/%5Cé+b%0D%0A?c%3D%2520");
    EXPECT_EQ(moved.status(), 303);
    EXPECT_EQ(header(moved, "Location"), "/%5C%C3%A9%20b%0D%0A?c=%20");
  });
  EXPECT_EQ(thrown_by([] { Response::redirect("/", 304); }), "status 304 is no redirect");
}

Router failing_routes() {
  Router routes;
  routes.use(marks("filter"));
  routes.get("/range", [](Request&) { throw std::out_of_range("no such row"); });
  routes.get("/bug", [](Request&) { throw std::runtime_error("a secret"); });
  routes.get("/flow", [](Request&) { return flow::fail<Bytes>(std::out_of_range("no such row")); });
  return routes;
}

TEST(Errors, BecomeResponsesBeforeFiltersSeeThem) {
  const Reports reports;
  Router routes = failing_routes();
  routes.group("/in", [](Router& in) {
    in.use([](Request&, Next) -> Response { throw http::Error(401, "who?"); }).get("/", says(""));
  });
  with_client(routes, [](const TestClient& client) {
    const Response bug = client.get("/bug");
    EXPECT_EQ(shown(bug) + header(bug, "Via"), "500 Internal Server Errorfilter");
    const Response refused = client.get("/in");
    EXPECT_EQ(shown(refused) + header(refused, "Via"), "401 who?filter");
  });
  EXPECT_EQ(reports.lines().size(), 1U);
}

TEST(Errors, MappersReplaceTheDefaults) {
  const Reports reports;
  Router routes = failing_routes();
  routes.on_error<std::out_of_range>(
      [](const auto& error, Request&) { throw http::Error(410, error.what()); });
  routes.on_error<http::Error>([](const http::Error& error, Request&) {
    return Response(error.status(), json::Object{{"error", error.what()}});
  });
  routes.mount("/own",
               failing_routes().on_error<std::exception>([](const auto&, Request&) { return "mine"; }));
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/range")), R"(410 {"error":"no such row"})");
    EXPECT_EQ(shown(client.get("/flow")), R"(410 {"error":"no such row"})");
    EXPECT_EQ(shown(client.get("/bug")), R"(500 {"error":"Internal Server Error"})");
    EXPECT_EQ(shown(client.get("/absent")), R"(404 {"error":"Not Found"})");
    EXPECT_EQ(header(client.send({"PUT", "/bug"}), "Allow"), "GET, HEAD");
    EXPECT_EQ(shown(client.get("/own/range")), "200 mine");
  });
  ASSERT_EQ(reports.lines().size(), 1U);
  EXPECT_TRUE(contains(reports.lines()[0], "a secret"));
}

TEST(Errors, AMapperThatAlwaysFailsGives500) {
  const Reports reports;
  Router routes;
  routes.on_error<std::exception>([](const auto&, Request&) { throw std::logic_error("again"); });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.get("/")), "500 Internal Server Error");
  });
  EXPECT_FALSE(reports.lines().empty());
}

TEST(TestClient, HasTheServersChecksAndLimits) {
  Router routes;
  routes.post("/", [](Request& r) { return r.body(); });
  routes.put("/", [](Request& r) { return r.body_stream(); }, {.stream_body = true});
  in_order([&] {
    const TestClient client(routes, {.max_body_size = 4});
    EXPECT_EQ(shown(client.send({.method = "POST", .body = "1234"})), "200 1234");
    EXPECT_EQ(client.send({.method = "POST", .body = "12345"}).status(), 413);
    EXPECT_EQ(shown(client.send({.method = "PUT", .body = "12345"})), "200 12345");
    EXPECT_EQ(shown(client.get("/%zz")), "400 a % in the path is not followed by two hex digits");
    EXPECT_EQ(client.get("/", {{"Big", std::string(20'000, 'x')}}).status(), 431);
  });
}

TEST(TestClient, LeavesEndlessStreamsAndHandlers) {
  const Reports reports;
  Router routes;
  routes.get("/", [](Request&) { return flow::interval(1h).map([](auto n) { return std::to_string(n); }); });
  routes.get("/stuck", [](Request&) { sleep_for(1h); });
  routes.get("/broken", [](Request&) { return Response(flow::of(Bytes("a")), 2); });
  with_client(routes, [](const TestClient& client) {
    EXPECT_EQ(shown(client.send({.max_pieces = 3})), "200 012");
    const TimePoint start = now();
    EXPECT_THROW(with_timeout(1s, [&] { client.get("/stuck"); }), TimedOut);
    EXPECT_LT(now() - start, 2s);
    EXPECT_EQ(thrown_by([&] { client.get("/broken"); }), "the response was broken off");
  });
}

TEST(Routing, PatchHasAShorthand) {
  with_client(Router().patch("/", [](Request&) { return "patched"; }),
              [](const TestClient& client) { EXPECT_EQ(header(client.get("/"), "Allow"), "PATCH"); });
}

TEST(Routing, ABackgroundRouteRunsAfterOtherWorkAndItsTasksInherit) {
  std::string order;
  const auto note = [&](http::Request&) {
    order += spawn([] { return this_task::priority() == Priority::background ? 'b' : 'n'; }).get();
    return "done";
  };
  http::Router routes;
  routes.get("/report", note, {.priority = Priority::background});
  routes.get("/page", note);
  with_client(routes, [&](const http::TestClient& client) {
    EXPECT_EQ(shown(client.get("/report")), "200 done");
    const auto report = spawn([&] { client.get("/report"); });
    client.get("/page");
    client.get("/page");
    report.get();
  });
  EXPECT_EQ(order, "bnnb");
}

}  // namespace
}  // namespace weft::test
