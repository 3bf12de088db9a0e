// The HTTP client, the server and the proxy, under faults.
#include <map>

#include <weft/flow.hpp>
#include <weft/http.hpp>
#include <weft/io/secret.hpp>
#include <weft/scope.hpp>

#include "http_faults.hpp"
#include "proxy/quiet_log.hpp"

namespace weft::test {
namespace {

using testing::Host;

TEST(SimulatedHttp, NeedsNoSetUp) {
  testing::simulate({}, [] {
    http::Router routes;
    routes.get("/", [](http::Request&) { return "hello"; });
    const http::Server server = http::listen({.port = 80}, routes);
    sleep_for(24h);
    const http::ClientResponse response = http::Client().get("http://localhost/");
    EXPECT_EQ(response.body(), "hello");
    EXPECT_EQ(response.header("Date"), "Wed, 02 Jan 2030 00:00:00 GMT");
  });
}

/// One request, and what has become of it.
struct Call {
  bool is_post = one_in(2);
  bool streams_request = one_in(3);
  bool streams_response = one_in(3);
  bool is_body_ignored = one_in(8);
  std::size_t request_size = is_post ? any_scale(17) : 0;
  std::size_t response_size = any_scale(17);
  int handled = 0;
  bool was_unsent = false;
};

/// A body in a few pieces, with pauses between them.
Flow<Bytes> in_pieces(std::string_view body) {
  const std::size_t piece = 1 + body.size() / (1 + testing::random(5));
  return flow::range(std::size_t{0}, (body.size() + piece - 1) / piece).map([=](std::size_t index) {
    sleep_for(1us * any_scale(14));
    return Bytes(body.substr(index * piece, piece));
  });
}

/// Makes and serves requests, and checks both ends of each. It lives on no host, so it sees through crashes.
class Traffic {
 public:
  http::Router routes() {
    const auto handler = [this](http::Request& request) { return handle(request); };
    http::Router routes;
    if (one_in(4)) routes.use(http::compression());
    routes.any("/whole", handler);
    routes.any("/streamed", handler, {.cancel_on_disconnect = one_in(2), .stream_body = true});
    return routes;
  }

  /// Returns why the request has failed, or nothing.
  std::string ask(const http::Client& client, const std::string& origin) {
    const std::size_t id = calls_.size();
    Call& call = calls_[id];
    const std::string_view body = content(id, call.request_size);
    http::ClientRequest request{
        call.is_post ? "POST" : "GET",
        origin + (call.streams_request ? "/streamed" : "/whole") + "?id=" + std::to_string(id)};
    if (call.is_post) request.body = one_in(3) ? http::Payload(in_pieces(body)) : http::Payload(body);
    try {
      const http::ClientResponse response = client.send(request);
      if (response.status() == 408 || (response.status() >= 502 && response.status() <= 504))
        return "status " + std::to_string(response.status());
      require(response.status() == 200,
              "request " + std::to_string(id) + " has status " + std::to_string(response.status()));
      require(response.body() == content(id + 1, call.response_size), "a response is wrong or cut short");
      require(call.handled > 0, "a request was answered and never handled");
      return "";
    } catch (const http::ClientError& error) {
      using Cause = http::ClientError::Cause;
      testing::record(error.what());
      require(error.cause() == Cause::connect || error.cause() == Cause::closed ||
                  error.cause() == Cause::timeout,
              std::string("the network cannot cause this: ") + error.what());
      call.was_unsent = error.unsent();
      return error.what();
    }
  }

  /// A few callers on all loops, some of which give up. Each request must succeed, unless `may_fail`.
  void run_callers(const http::Client& client, const std::string& origin, bool may_fail) {
    scope([&](Scope& callers) {
      for (std::uint64_t count = 1 + testing::random(4); count > 0; --count) {
        callers.spawn_on(some_loop(), [&] {
          for (int left = 4; left > 0; --left) {
            const bool is_patient = !one_in(8);
            try {
              const std::string error =
                  with_timeout(is_patient ? 6min : 1us * any_scale(14), [&] { return ask(client, origin); });
              require(may_fail || error.empty(), "a request has failed for no reason: " + error);
            } catch (const TimedOut&) {
              require(!is_patient, "a request has outlasted the client's timeout");
            }
            sleep_for(one_in(8) ? 1s * any_scale(7) : 1us * any_scale(15));
          }
        });
      }
    });
  }

  /// Once all has settled.
  void check() const {
    require(running_ == 0, "a handler never ends");
    require(wrong_bodies_ == 0, "a handler was given a body that is wrong or cut short");
    for (const auto& [id, call] : calls_) {
      const std::string name = "request " + std::to_string(id);
      require(!call.is_post || call.handled <= 1, name + ", a POST, was handled twice");
      require(!call.was_unsent || call.handled == 0, name + " was handled, though its error says unsent");
    }
  }

 private:
  http::Response handle(http::Request& request) {
    const Token token(running_);
    const std::size_t id = std::stoul(request.query("id").value());
    Call& call = calls_.at(id);
    ++call.handled;
    testing::record("handles request " + std::to_string(id));
    std::string body;
    if (!call.is_body_ignored) {
      request.body_stream().for_each([&](const Bytes& piece) { body += piece; });
      wrong_bodies_ += body == content(id, call.request_size) ? 0 : 1;
    }
    if (one_in(2)) sleep_for(1us * any_scale(16));
    const std::string_view answer = content(id + 1, call.response_size);
    return call.streams_response ? http::Response(in_pieces(answer)) : http::Response(answer);
  }

  std::map<std::size_t, Call> calls_;
  std::atomic<int> running_{0};
  int wrong_bodies_ = 0;
};

/// Faults may fail requests, but break no invariant, and all works again after them.
void run_with_faults(Traffic& traffic, const http::Client& client, const std::string& origin,
                     const std::vector<Host*>& hosts) {
  scope([&](Scope& tasks) {
    tasks.spawn([&] { cause_faults(hosts); });
    traffic.run_callers(client, origin, true);
  });
  traffic.check();
  traffic.run_callers(client, origin, false);
  sleep_for(1h);
  traffic.check();
}

void client_and_server(const Keys& keys) {
  const Protocol protocol{keys};
  Traffic traffic;
  Host server("a", [&] { http::serve(protocol.server(), traffic.routes()); });
  run_with_faults(traffic, http::Client(protocol.client()), protocol.url("a"), {&server});
}

void through_a_gateway(const Keys& keys) {
  const Protocol front{keys};
  const Protocol back{keys};
  Traffic traffic;
  const auto upstream = [&] { http::serve(back.server(), traffic.routes()); };
  Host a("a", upstream);
  Host b("b", upstream);
  Host gateway("gateway", [&] {
    http::Router routes;
    routes.any("/{*path}", http::proxy({back.url("a"), back.url("b")},
                                       {.trust = keys.trust, .cleartext_http2 = back.http2}));
    http::serve(front.server(), routes);
  });
  run_with_faults(traffic, http::Client(front.client()), front.url("gateway"), {&a, &b, &gateway});
}

TEST(SimulatedHttp, ExploreTheClientAgainstTheServer) {
  const Keys keys;
  explore(150, [&] { client_and_server(keys); });
}

TEST(SimulatedHttp, ExploreTheGateway) {
  const Keys keys;
  const QuietLog quiet;
  explore(100, [&] { through_a_gateway(keys); });
}

// With room for so little, whatever a fault has leaked keeps the last requests out.
TEST(SimulatedHttp, AServerThatClosesDuringTheHandshakeIsAFailureToConnect) {
  testing::simulate({}, [] {
    const tcp::Listener listener = tcp::listen({.port = 443});
    const Task<> server = spawn([&] {
      const tcp::Stream stream = listener.accept();
      stream.shutdown();
      while (!stream.read().empty()) {
      }
    });
    try {
      http::Client().get("https://127.0.0.1/");
      ADD_FAILURE() << "it was answered";
    } catch (const http::ClientError& error) {
      EXPECT_EQ(error.cause(), http::ClientError::Cause::connect) << error.what();
      EXPECT_TRUE(error.unsent());
    }
  });
}

TEST(SimulatedHttp, ExploreTightLimitsAndShutdowns) {
  const Keys keys;
  const QuietLog quiet;
  const Reports reports;
  explore(100, [&] {
    const Protocol protocol{keys};
    const auto serve_tightly = [&](const http::Router& routes) {
      http::ServerOptions options = protocol.server();
      options.max_requests_in_flight = 1 + testing::random(2);
      options.max_connections = 1 + testing::random(3);
      options.max_buffered_bytes = 512 * kib;
      options.max_streams = 1 + testing::random(3);
      options.idle_timeout = 1ms + 1us * any_scale(20);
      {
        const http::Server first = http::listen(options, routes);
        sleep_for(1us * any_scale(18));
        first.shutdown(1us * any_scale(20));
      }
      http::serve(options, routes);
    };
    Traffic traffic;
    Host server("a", [&] { serve_tightly(traffic.routes()); });
    Host gateway("gateway", [&] {
      http::Router routes;
      routes.any("/{*path}",
                 http::proxy({protocol.url("a")}, {.trust = keys.trust, .cleartext_http2 = one_in(2)}));
      serve_tightly(routes);
    });
    http::ClientOptions options = protocol.client();
    options.max_connections_per_host = 1 + testing::random(2);
    const http::Client client(options);
    const std::string origin = protocol.url(one_in(2) ? "a" : "gateway");
    scope([&](Scope& tasks) {
      if (one_in(2)) tasks.spawn([&] { cause_faults({&server, &gateway}); });
      traffic.run_callers(client, origin, true);
    });
    for (int left = 3; left > 0; --left) {
      sleep_for(1h);
      traffic.check();
      const std::string error = traffic.ask(client, origin);
      require(error.empty(), "a request has failed for no reason: " + error);
    }
  });
  for (const std::string& line : reports.lines()) EXPECT_PRED2(contains, line, "max_connections is");
}

TEST(SimulatedHttp, ExploreASuccessorThatTakesOverThePort) {
  const Keys keys;
  explore(60, [&] {
    const Protocol protocol{keys};
    Traffic traffic;
    testing::set_all_links({.latency = 1ms * any_scale(6)});
    const Host server("a", [&] {
      http::ServerOptions options = protocol.server();
      options.reuse_port = true;
      http::Server serving = http::listen(options, traffic.routes());
      for (int left = 3; left > 0; --left) {
        sleep_for(1us * any_scale(19));
        const http::Server old = std::exchange(serving, http::listen(options, traffic.routes()));
        testing::record("hands over");
        old.shutdown(1min);
        old.join();
      }
      serving.join();
    });
    traffic.run_callers(http::Client(protocol.client()), protocol.url("a"), false);
    sleep_for(1h);
    traffic.check();
  });
}

TEST(SimulatedHttp, ASeedReplaysWhateverHasRunBeforeAndWithNewKeys) {
  const QuietLog quiet;
  constexpr std::uint64_t seeds = sanitized ? 6 : 16;
  // Any step that differed would change the later draws.
  const auto fingerprint = [](std::uint64_t seed) {
    const Keys keys;
    return testing::simulate({.seed = seed}, [&] {
      through_a_gateway(keys);
      return testing::event_log() + std::to_string(now().time_since_epoch().count()) + random_bytes(8);
    });
  };
  std::map<std::uint64_t, std::string> first;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) first[seed] = fingerprint(seed);
  for (std::uint64_t seed = seeds; seed-- > 0;) EXPECT_EQ(fingerprint(seed), first[seed]) << seed;
  EXPECT_NE(first[0], first[1]);
}

}  // namespace
}  // namespace weft::test
