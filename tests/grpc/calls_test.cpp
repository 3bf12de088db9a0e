// What weft adds to the protocol: cancellation, deadlines, backpressure, limits, filters and health.
#include <stdexcept>
#include <vector>

#include <weft/channel.hpp>
#include <weft/event.hpp>
#include <weft/io/gzip.hpp>
#include <weft/metrics.hpp>
#include <weft/scope.hpp>
#include <weft/task.hpp>

#include "grpc/fixture.hpp"
#include "health.weft.hpp"
#include "support/certificates.hpp"

namespace weft::test {
namespace {

constexpr auto unary = pb::Other::delete_;
constexpr auto duplex = pb::Other::Other;
constexpr auto download = pb::TestService::StreamingOutputCall;

Flow<Chunk> endless(std::size_t size, std::size_t& produced) {
  return flow::range(0, 1 << 30).map([size, &produced](int) {
    ++produced;
    return chunk(size);
  });
}

Flow<Chunk> one_and_silence() {
  return flow::create<Chunk>([](auto& emit) {
    emit(chunk(1));
    sleep_until(never);
  });
}

/// Waits until `count` has stopped growing, and returns it.
std::size_t settled(const std::size_t& count) {
  for (std::size_t last = 0; count == 0 || std::exchange(last, count) != count;) sleep_for(50ms);
  return count;
}

struct Grpc : ::testing::Test {
  void serve(const http::ServerOptions& options, ext::FunctionRef<void(const grpc::Client&)> body) {
    run({.loops = 1}, [&] {
      const http::Server server = http::listen(options, routes);
      port = server.port();
      body(client_of(port));
    });
  }

  void add_echoes(const grpc::RouteOptions& options = {}) {
    grpc::route(routes, unary, [](Chunk request) { return request; }, options);
    grpc::route(routes, duplex, [](Flow<Chunk> requests) { return requests; }, options);
  }

  /// "status message" for a call that is made of bytes.
  std::string post(std::string_view path, http::Payload body, http::Fields headers = {}) const {
    headers.push_back({"content-type", "application/grpc+proto"});
    const http::ClientResponse response = http::Client({.cleartext_http2 = true})
                                              .send({.method = "POST",
                                                     .url = url(path),
                                                     .headers = headers,
                                                     .body = std::move(body),
                                                     .ends_with_response = true});
    const http::Headers status = response.header("grpc-status") ? response.headers() : response.trailers();
    return std::string(status.find("grpc-status").value_or("none")) + ' ' +
           std::string(status.find("grpc-message").value_or(""));
  }

  std::string url(std::string_view path) const {
    return "http://127.0.0.1:" + std::to_string(port).append(path);
  }

  http::Router routes;
  int port = 0;
};

std::string prefixed(char flag, std::string_view message, std::size_t size = 0) {
  if (size == 0) size = message.size();
  std::string bytes{flag};
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  return bytes.append(message);
}

TEST_F(Grpc, ACallerThatLeavesCancelsTheHandlerAndItsFlow) {
  const Channel<int> events(8);
  const auto wait_for_ever = [&] {
    events.send(1);
    const auto note = defer([&] { events.send(2); });
    sleep_until(never);
    return Chunk();
  };
  grpc::route(routes, unary, [&](const Chunk&) { return wait_for_ever(); });
  grpc::route(routes, download, [&](const pb::StreamingRequest&) { return flow::mono(wait_for_ever); });
  serve({}, [&](const grpc::Client& client) {
    for (const bool streams : {false, true}) {
      const Task<> caller = spawn([&] {
        streams ? static_cast<void>(client.call(download, {}).count())
                : static_cast<void>(client.call(unary, {}));
      });
      EXPECT_EQ(events.receive(), 1);
      caller.cancel();
      EXPECT_EQ(events.receive(), 2);
    }
  });
}

TEST_F(Grpc, ADeadlineFollowsTheCallsThatAHandlerMakes) {
  TimePoint seen;
  grpc::route(routes, pb::TestService::EmptyCall, [&](google::protobuf::Empty request) {
    client_of(port).call(unary, {});
    return request;
  });
  grpc::route(routes, unary, [&](const Chunk&) {
    seen = this_task::deadline();
    return Chunk();
  });
  serve({}, [&](const grpc::Client& client) {
    client.call(pb::TestService::EmptyCall, {});
    EXPECT_EQ(seen, never);
    for (const std::chrono::hours timeout : {1h, 1000h, 100'000h}) {
      const TimePoint least = now() + timeout;
      client.call(pb::TestService::EmptyCall, {}, {.timeout = timeout});
      EXPECT_GE(seen, least);
      EXPECT_LT(seen, least + 10min + timeout / 1000);
    }
  });
}

TEST_F(Grpc, EachSideKeepsTheDeadlineByItself) {
  const auto sleeper = [] {
    sleep_until(never);
    return Chunk();
  };
  grpc::route(routes, unary, [&](const Chunk&) { return sleeper(); });
  grpc::route(routes, download, [&](const pb::StreamingRequest&) { return flow::mono(sleeper); });
  serve({}, [&](const grpc::Client& client) {
    for (const std::string_view path : {unary.path, download.path}) {
      for (const char* timeout : {"5m", "0S", "5000u", "1n"})
        EXPECT_EQ(post(path, prefixed(0, ""), {{"grpc-timeout", timeout}}),
                  "4 the call's deadline has passed");
      for (const char* timeout : {"5", "m", "-5m", "5ms", "99999999999S"})
        EXPECT_EQ(post(path, prefixed(0, ""), {{"grpc-timeout", timeout}}),
                  "13 the grpc-timeout is malformed");
    }
    EXPECT_EQ(code_of([&] { client_of(port, {.unary_timeout = 5ms}).call(unary, {}); }),
              Code::deadline_exceeded);
    EXPECT_EQ(code_of([&] { client.call(unary, {}, {.timeout = 0ms}); }), Code::deadline_exceeded);
  });
}

TEST_F(Grpc, AStreamsTimeoutDoesNotCancelItsReader) {
  add_echoes();
  serve({}, [&](const grpc::Client& client) {
    int begun = 0;
    int finished = 0;
    const auto read_slowly = [&](const Chunk&) {
      ++begun;
      sleep_for(150ms);
      ++finished;
    };
    EXPECT_EQ(
        code_of([&] { client.call(duplex, one_and_silence(), {.timeout = 100ms}).for_each(read_slowly); }),
        Code::deadline_exceeded);
    EXPECT_EQ(finished, begun);
  });
}

TEST_F(Grpc, ASlowReaderHoldsBackBothEndsForLongerThanTheStallTimeout) {
  add_echoes();
  in_order([&] {
    const http::Server server = http::listen({.stall_timeout = 200ms}, routes);
    const grpc::Client client = client_of(server.port());
    std::size_t produced = 0;
    std::size_t read = 0;
    client.call(duplex, endless(64 << 10, produced)).take(400).for_each([&](const Chunk&) {
      if (read++ > 0) return;
      EXPECT_LT(settled(produced), 60U);
      sleep_for(500ms);
    });
    EXPECT_EQ(read, 400U);  // That is more than `max_body_size`.
  });
}

TEST_F(Grpc, AStreamMayBeIdleBetweenMessagesButNotInsideOne) {
  add_echoes();
  serve({.stall_timeout = 200ms, .idle_timeout = 200ms}, [&](const grpc::Client& client) {
    const Flow<Chunk> slow = flow::range(0, 2).map([](int) {
      sleep_for(450ms);
      return chunk(1);
    });
    const Task<std::size_t> idle = spawn([&] { return client.call(duplex, slow).count(); });
    const Flow<std::string> stalled = flow::create<std::string>([](auto& emit) {
      emit(prefixed(0, "abc", 10));
      sleep_until(never);
    });
    EXPECT_EQ(post(duplex.path, stalled), "4 the body has stalled");
    EXPECT_EQ(idle.get(), 2U);
  });
}

TEST_F(Grpc, MessagesMayBeCutAnywhere) {
  std::vector<std::size_t> sizes;
  grpc::route(routes, pb::TestService::StreamingInputCall, [&](const Flow<Chunk>& chunks) {
    sizes = chunks.map(&size_of).to_vector();
    return pb::Total();
  });
  serve({}, [&](const grpc::Client&) {
    const std::string body = prefixed(0, chunk(3).SerializeAsString()) + prefixed(0, "") +
                             prefixed(1, gzip(chunk(7).SerializeAsString()));
    for (const std::size_t step : {1, 4, 7, 100}) {
      const Flow<std::string> pieces = flow::create<std::string>([&](auto& emit) {
        for (std::size_t at = 0; at < body.size(); at += step, sleep_for(1ms)) emit(body.substr(at, step));
      });
      EXPECT_EQ(post(pb::TestService::StreamingInputCall.path, pieces, {{"grpc-encoding", "gzip"}}), "0 ");
      EXPECT_EQ(sizes, (std::vector<std::size_t>{3, 0, 7}));
    }
  });
}

TEST_F(Grpc, BadInputIsNamed) {
  add_echoes({.max_message_size = 100});
  serve({}, [&](const grpc::Client& client) {
    for (const std::string_view path : {unary.path, duplex.path}) {
      EXPECT_EQ(post(path, prefixed(0, "abc", 4)), "13 a message is cut short");
      EXPECT_EQ(post(path, std::string(2, '\0')), "13 a message is cut short");
      EXPECT_EQ(post(path, prefixed(0, "\xff")), "13 the message is no valid grpc.testing.Chunk");
      EXPECT_EQ(post(path, prefixed(2, "")), "13 a message has a malformed prefix");
      EXPECT_EQ(post(path, prefixed(0, "", 0xffffffff)), "8 a message is larger than 100 bytes");
      EXPECT_EQ(post(path, prefixed(1, "")), "13 a message is compressed, with no grpc-encoding");
      EXPECT_EQ(post(path, prefixed(1, ""), {{"grpc-encoding", "snappy"}}),
                "12 the grpc-encoding \"snappy\" is not supported");
      EXPECT_PRED2(contains, post(path, prefixed(1, "junk"), {{"grpc-encoding", "gzip"}}),
                   "13 a compressed message is corrupt");
      EXPECT_EQ(post(path, prefixed(1, gzip(std::string(101, '\0'))), {{"grpc-encoding", "gzip"}}),
                "8 a message is larger than 100 bytes");
      EXPECT_EQ(http::Client().post(url(path), "text").status(), 415);
    }
    EXPECT_EQ(post(unary.path, ""), "13 one message was expected, and none came");
    EXPECT_EQ(post(unary.path, prefixed(0, "") + prefixed(0, "")),
              "13 one message was expected, and more came");
    ASSERT_EQ(chunk(96).ByteSizeLong(), 100U);
    EXPECT_EQ(size_of(client.call(unary, chunk(96))), 96U);
    EXPECT_EQ(code_of([&] { client.call(unary, chunk(97)); }), Code::resource_exhausted);
  });
}

TEST_F(Grpc, LargeMessagesAreCompressedOnRequest) {
  std::vector<std::size_t> received;
  routes.use([&](http::Request& request, http::Next next) {
    if (request.path() == unary.path) received.push_back(request.body().size());
    return next();
  });
  add_echoes({.compress = true});
  serve({}, [&](const grpc::Client& client) {
    const std::string small = prefixed(0, chunk(100).SerializeAsString());
    const std::string large = prefixed(0, chunk(50'000).SerializeAsString());
    for (const std::size_t size : {100, 50'000})
      EXPECT_EQ(size_of(client.call(unary, chunk(size), {.compress = true})), size);
    EXPECT_EQ(received.at(0), small.size());
    EXPECT_LT(received.at(1), 1000U);

    for (const std::string_view path : {unary.path, duplex.path}) {
      const auto echo = [&](const std::string& body, const char* accepted) {
        const http::Fields headers{{"content-type", "application/grpc"}, {"grpc-accept-encoding", accepted}};
        return http::Client({.cleartext_http2 = true}).post(url(path), body, headers).body();
      };
      EXPECT_EQ(echo(small, "gzip"), small);
      EXPECT_EQ(echo(large, "identity,gzip2"), large);
      EXPECT_EQ(gunzip(echo(large, "identity, deflate, gzip").view().substr(5)), large.substr(5));
    }
  });
}

TEST_F(Grpc, CancellingThousandsOfCallsHarmsNoOther) {
  add_echoes();
  serve({}, [&](const grpc::Client& client) {
    const Channel<Chunk> requests(1);
    const Task<std::size_t> lasting =
        spawn([&] { return client.call(duplex, flow::from(requests)).count(); });
    scope([&](Scope& callers) {
      for (int caller = 0; caller < 25; ++caller) {
        callers.spawn([&] {
          for (int i = 0; i < 100; ++i) EXPECT_TRUE(client.call(duplex, one_and_silence()).first());
          requests.send(Chunk());
        });
      }
    });
    requests.close();
    EXPECT_EQ(lasting.get(), 25U);
  });
}

TEST_F(Grpc, MessagesCountTowardsTheServersBudget) {
  add_echoes();
  Event holding;
  Event released;
  grpc::route(routes, pb::TestService::StreamingInputCall, [&](const Flow<Chunk>& chunks) {
    chunks.for_each([&](const Chunk&) {
      holding.set();
      released.wait();
    });
    return pb::Total();
  });
  serve({.max_buffered_bytes = 1 << 20}, [&](const grpc::Client& client) {
    const Chunk large = chunk(600 << 10);
    const Task<> holder = spawn([&] { client.call(pb::TestService::StreamingInputCall, flow::of(large)); });
    holding.wait();
    EXPECT_EQ(code_of([&] { client.call(duplex, flow::of(large)).count(); }), Code::unavailable);
    EXPECT_EQ(code_of([&] { client.call(unary, large); }), Code::unavailable);
    const std::string packed = prefixed(1, gzip(large.SerializeAsString()));
    for (const std::string_view path : {unary.path, duplex.path})
      EXPECT_EQ(post(path, packed, {{"grpc-encoding", "gzip"}}), "14 the server has no room for this now");
    released.set();
    holder.wait();
    EXPECT_EQ(size_of(client.call(unary, large)), size_of(large));
  });
}

TEST_F(Grpc, AMessageThatHasRoomIsNotRefusedForItsOwnBytes) {
  add_echoes();
  const Bytes message(prefixed(0, chunk(200 << 10).SerializeAsString()));
  const auto in_two_bursts = flow::create<Bytes>([&](auto& emit) {
    emit(message.slice(0, 66 << 10));
    sleep_for(20ms);
    emit(message.slice(66 << 10));
  });
  serve({.max_buffered_bytes = 256 << 10},
        [&](const grpc::Client& /*client*/) { EXPECT_EQ(post(duplex.path, in_two_bursts), "0 "); });
}

TEST_F(Grpc, FiltersAndTheirContextApplyOnASharedPortWithTls) {
  static const ContextKey<std::string> user;
  routes.use([](http::Request& request, http::Next next) {
    const std::string name(request.header("user").value_or(""));
    if (name.empty()) return http::Response(401, "who?").add_header("WWW-Authenticate", "Bearer");
    if (name == "eve") throw grpc::Error(Code::failed_precondition, "not now");
    return user.with(name, next);
  });
  routes.get("/plain", [](http::Request&) { return "plain"; });
  grpc::route(routes, download, [](const pb::StreamingRequest&) {
    return flow::mono([] { return chunk(user.get()->size()); });
  });
  const Authority authority;
  serve({.tls = authority.issue().credentials()}, [&](const grpc::Client&) {
    const std::string origin = "https://localhost:" + std::to_string(port);
    const http::ClientOptions trusting{.trust = authority.trust()};
    EXPECT_EQ(http::Client(trusting).get(origin + "/plain", {{"user", "ada"}}).body(), "plain");
    EXPECT_EQ(http::Client(trusting).get(origin + "/plain").status(), 401);

    const grpc::Client client(origin, {.metadata = {{"User", "ada"}}, .http = trusting});
    EXPECT_EQ(size_of(client.call(download, {}).single()), 3U);
    grpc::ResponseMetadata received;
    const auto as = [&](const char* name) {
      return thrown_by([&] { client.call(download, {}, {{{"user", name}}, {}, &received}).count(); });
    };
    EXPECT_EQ(as("eve"), "FAILED_PRECONDITION: not now");
    EXPECT_EQ(as(""), "UNAUTHENTICATED: who?");
    EXPECT_EQ(received.trailers.find("WWW-Authenticate"), "Bearer");
    EXPECT_EQ(code_of([&] { grpc::Client(origin).call(unary, {}); }), Code::unavailable);
  });
}

TEST_F(Grpc, FailuresOfUsersCodeStayOnTheirSide) {
  grpc::route(routes, unary, [](const Chunk&) -> Chunk { throw std::runtime_error("a secret"); });
  grpc::route(routes, duplex, [](Flow<Chunk> requests) { return requests; });
  grpc::route(routes, download, [](const pb::StreamingRequest&, grpc::Call& call) {
    return flow::range(0, 2).map([&call](int index) {
      if (index == 1) call.add_header("late", "yes");
      return Chunk();
    });
  });
  grpc::route(routes, pb::TestService::StreamingInputCall, [](const Flow<Chunk>& chunks) {
    chunks.count();
    return pb::Total();
  });
  const Reports reports;
  serve({}, [&](const grpc::Client& client) {
    EXPECT_EQ(thrown_by([&] { client.call(unary, {}); }), "UNKNOWN: the handler has failed");
    int read = 0;
    EXPECT_EQ(code_of([&] { client.call(download, {}).for_each([&](const Chunk&) { ++read; }); }),
              Code::unknown);
    EXPECT_EQ(read, 1);
    EXPECT_THROW(client.call(duplex, flow::fail<Chunk>(std::range_error("mine"))).count(), std::range_error);
    const Flow<Chunk> fetching = flow::mono([&] {
      http::Client().get(url("/")).expect_ok();
      return Chunk();
    });
    EXPECT_THROW(client.call(duplex, fetching).count(), http::ClientError);
    EXPECT_THROW(client.call(pb::TestService::StreamingInputCall, fetching), http::ClientError);

    bool has_ended = false;
    const Flow<Chunk> requests = flow::create<Chunk>([&](auto& emit) {
      const auto note = defer([&] {
        sleep_for(10ms);
        has_ended = true;
      });
      emit(Chunk());
      sleep_until(never);
    });
    EXPECT_TRUE(client.call(duplex, requests).first());
    EXPECT_TRUE(has_ended);
  });
  ASSERT_EQ(reports.lines().size(), 2U);
  EXPECT_EQ(reports.lines()[0], "gRPC call /grpc.testing.Other/delete: a secret");
}

TEST_F(Grpc, AClientNamesAResponseThatIsNotGrpc) {
  routes.post(unary.path, [](http::Request&) { return "a page"; });
  routes.post(duplex.path, [](http::Request&) { return http::Response(502, flow::of(Bytes("down"))); });
  routes.post(download.path,
              [](http::Request&) { return http::Response().add_header("content-type", "application/grpc"); });
  serve({}, [&](const grpc::Client& client) {
    EXPECT_EQ(thrown_by([&] { client.call(unary, {}); }), "UNKNOWN: the server's response is not gRPC");
    EXPECT_EQ(thrown_by([&] { client.call(duplex, flow::empty<Chunk>()).count(); }),
              "UNAVAILABLE: the server has answered with HTTP status 502");
    EXPECT_EQ(thrown_by([&] { client.call(download, {}).count(); }),
              "INTERNAL: the response has ended with no grpc-status");
  });
}

TEST_F(Grpc, CallsAreCounted) {
  add_echoes({.max_message_size = 10});
  const auto calls = [](const std::string& side, const char* code) {
    return metrics::Counter("weft_grpc_" + side + "_calls_total",
                            "Calls that have ended, by method and status.",
                            {{"method", "grpc.testing.Other/Other"}, {"code", code}})
        .value();
  };
  const auto all = [&] {
    return std::vector{calls("client", "OK"), calls("server", "OK"), calls("client", "RESOURCE_EXHAUSTED"),
                       calls("server", "RESOURCE_EXHAUSTED")};
  };
  std::vector expected = all();
  serve({}, [&](const grpc::Client& client) {
    for (const std::size_t size : {1, 100})
      code_of([&] { client.call(duplex, flow::of(chunk(size))).count(); });
  });
  for (std::uint64_t& count : expected) ++count;
  EXPECT_EQ(all(), expected);
}

TEST_F(Grpc, HealthIsCheckedAndWatched) {
  namespace v1 = ::grpc::health::v1;
  using Response = v1::HealthCheckResponse;
  const grpc::Health health;
  health.add_to(routes);
  serve({}, [&](const grpc::Client& client) {
    v1::HealthCheckRequest orders;
    orders.set_service("shop.Orders");
    EXPECT_EQ(client.call(v1::Health::Check, {}).status(), Response::SERVING);
    EXPECT_EQ(code_of([&] { client.call(v1::Health::Check, orders); }), Code::not_found);
    std::vector<int> seen;
    client.call(v1::Health::Watch, orders).for_each([&](const Response& response) {
      seen.push_back(response.status());
      health.set_serving("shop.Other", seen.size() == 1);
      seen.size() < 4 ? health.set_serving("shop.Orders", seen.size() != 2) : health.shutdown();
    });
    EXPECT_EQ(seen, (std::vector<int>{Response::SERVICE_UNKNOWN, Response::SERVING, Response::NOT_SERVING,
                                      Response::SERVING, Response::NOT_SERVING}));
    EXPECT_EQ(client.call(v1::Health::Watch, {}).single().status(), Response::NOT_SERVING);
  });
}

TEST(GrpcMetadata, RefusesWhatCannotBeSentAndSplitsJoinedValues) {
  for (const http::Header bad : std::initializer_list<http::Header>{
           {"", "x"}, {"a b", "x"}, {"grpc-status", "0"}, {"TE", "x"}, {"a", "x\r\nb: y"}, {"a", "é"}}) {
    EXPECT_THROW(grpc::Metadata().add(bad.name, bad.value), std::invalid_argument) << bad.name;
  }
  std::string all;
  for (const auto& [name, value] :
       grpc::Metadata::from_headers(http::Headers("te: trailers\r\nA-bin: YQ==, Yg\r\nb: 1,2\r\n"))) {
    all.append(name).append("=").append(value).append(" ");
  }
  EXPECT_EQ(all, "a-bin=a a-bin=b b=1,2 ");
  EXPECT_EQ(code_of([] { grpc::Metadata::from_headers(http::Headers("a-bin: *\r\n")); }), Code::internal);
  EXPECT_THROW(grpc::Error(Code::ok, "").code(), std::invalid_argument);
}

}  // namespace
}  // namespace weft::test
