// The filters that count requests: the rate limit, and metrics by route.
#include <atomic>
#include <map>

#include <weft/metrics.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

#include "web/web.hpp"

namespace weft::test {
namespace {

http::Router limited(const http::RateLimitOptions& options) {
  http::Router routes;
  routes.use(http::rate_limit(options)).get("/{*rest}", says("ok"));
  return routes;
}

std::string by_path(const http::Request& request) { return std::string(request.path()); }

TEST(RateLimit, AllowsABurstAndThenTheRate) {
  with_client(limited({.requests = 6, .period = 1min, .burst = 3}), [](const http::TestClient& client) {
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < 3; ++i) EXPECT_EQ(client.get("/").status(), 200);
      EXPECT_EQ(header(client.get("/"), "Retry-After"), "10");
      sleep_for(9500ms);
      EXPECT_EQ(client.get("/").status(), 429);
      EXPECT_EQ(header(client.get("/"), "Retry-After"), "1");
      sleep_for(500ms);
      EXPECT_EQ(client.get("/").status(), 200);
      EXPECT_EQ(client.get("/").status(), 429);
      sleep_for(1h);
    }
  });
}

TEST(RateLimit, CountsByTheClientsNetwork) {
  in_order([] {
    const http::TestClient client(limited({.requests = 1}), {.trusted_proxies = {"10.0.0.1"}});
    const auto status = [&](const char* peer, const char* claim = "") {
      return client.send({.headers = {{"X-Forwarded-For", claim}}, .peer = {peer, 1}}).status();
    };
    for (const char* peer : {"1.1.1.1", "::ffff:1.1.1.2", "::ffff:1.1.1.3", "2001:db8::1", "2001:db8:0:1::1"})
      EXPECT_EQ(status(peer), 200) << peer;
    EXPECT_EQ(status("::ffff:1.1.1.1"), 429);
    EXPECT_EQ(status("2001:db8::2"), 429);
    EXPECT_EQ(status("1.1.1.1", "5.5.5.5"), 429);
    EXPECT_EQ(status("10.0.0.1", "1.1.1.1"), 429);
    EXPECT_EQ(status("10.0.0.1", "5.5.5.5"), 200);
  });
}

TEST(RateLimit, RemembersAKeyAtItsLimitThroughAFloodOfOthers) {
  with_client(limited({.requests = 2, .key = by_path, .max_keys = 16}), [](const http::TestClient& client) {
    for (int i = 0; i < 2; ++i) EXPECT_EQ(client.get("/busy").status(), 200);
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(client.get('/' + std::to_string(i)).status(), 200);
    EXPECT_EQ(client.get("/busy").status(), 429);
  });
}

TEST(RateLimit, IsExactAcrossLoops) {
  std::atomic<int> served = 0;
  run({.loops = 4}, [&] {
    const http::TestClient client(limited({.requests = 500, .period = 10'000h}));
    std::vector<Task<>> tasks;
    tasks.reserve(8);
    for (std::size_t loop = 0; loop < this_loop::count(); ++loop) {
      tasks.push_back(spawn_on(loop, [&] {
        for (int i = 0; i < 400; ++i) served += client.get("/").status() == 200 ? 1 : 0;
      }));
    }
    for (Task<>& task : tasks) task.get();
  });
  EXPECT_EQ(served, 500);
}

TEST(RateLimit, RefusesOptionsThatMeanNothing) {
  for (const http::RateLimitOptions& bad : std::vector<http::RateLimitOptions>{{.requests = 0},
                                                                               {.requests = SIZE_MAX},
                                                                               {.period = 0s},
                                                                               {.burst = 0},
                                                                               {.burst = SIZE_MAX},
                                                                               {.max_keys = 0}}) {
    EXPECT_THROW(http::rate_limit(bad), std::invalid_argument);
  }
}

/// The sums of a metric, by the values of its labels.
std::map<std::string, double> series(const std::string& name) {
  std::map<std::string, double> found;
  for (const metrics::Family& family : metrics::collect()) {
    if (family.name != name) continue;
    for (const metrics::Sample& sample : family.samples) {
      std::string labels;
      for (const metrics::Label& label : sample.labels) labels += label.value + ' ';
      found[labels] = sample.value;
    }
  }
  return found;
}

TEST(RouteMetrics, AreLabelledWithNothingThatAClientChooses) {
  http::Router routes;
  routes.use(http::route_metrics()).any("/users/{id}", [](http::Request& request) {
    sleep_for(2s);
    return std::to_string(request.param<int>("id"));
  });
  with_client(routes, [](const http::TestClient& client) {
    for (const char* path : {"/users/1", "/users/2", "/users/x", "/a", "/b"}) client.get(path);
    for (const char* method : {"FOO", "BAR"}) client.send({.method = method, .target = "/users/1"});
  });
  using Sums = std::map<std::string, double>;
  EXPECT_EQ(series("weft_http_route_responses_total"), (Sums{{"200 GET /users/{id} ", 2},
                                                             {"400 GET /users/{id} ", 1},
                                                             {"404 GET  ", 2},
                                                             {"200 other /users/{id} ", 2}}));
  EXPECT_NEAR(series("weft_http_route_seconds").at("GET /users/{id} "), 6, 0.1);
}

}  // namespace
}  // namespace weft::test
