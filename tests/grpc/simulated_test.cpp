// Calls over a simulated network: for long, past a peer that vanishes, and under faults.
#include <set>
#include <string>
#include <vector>

#include <weft/scope.hpp>
#include <weft/testing/network.hpp>

#include "grpc/fixture.hpp"
#include "simulation/explore.hpp"

namespace weft::test {
namespace {

using testing::Host;

constexpr auto unary = pb::Other::delete_;
constexpr auto duplex = pb::Other::Other;
constexpr auto upload = pb::TestService::StreamingInputCall;
constexpr auto download = pb::TestService::StreamingOutputCall;

/// A server with default options, whose handlers are counted while they run.
class Service {
 public:
  void serve() {
    http::Router routes;
    grpc::route(routes, unary, [this](Chunk request, grpc::Call& call) {
      if (const auto id = call.metadata().find("id")) require(ids_.insert(*id).second, "a call ran twice");
      return request;
    });
    grpc::route(routes, duplex, [this](const Flow<Chunk>& requests) { return counted(requests); });
    grpc::route(routes, upload, [this](const Flow<Chunk>& chunks) {
      pb::Total total;
      for (const Chunk& each : counted(chunks))
        total.set_aggregated_payload_size(total.aggregated_payload_size() + static_cast<int>(size_of(each)));
      return total;
    });
    grpc::route(routes, download, [this](const pb::StreamingRequest& request) {
      return counted(flow::from(request.response_parameters()).map([](const pb::ResponseParameters& each) {
        return chunk(each.size());
      }));
    });
    http::serve({.host = "0.0.0.0", .port = 80}, routes);
  }

  int running = 0;

 private:
  Flow<Chunk> counted(const Flow<Chunk>& chunks) {
    return flow::create<Chunk>([this, chunks](auto& emit) {
      ++running;
      const auto note = defer([this] { --running; });
      chunks.for_each([&](const Chunk& each) { emit(each); });
    });
  }

  std::set<std::string> ids_;
};

pb::StreamingRequest request_for(const std::vector<std::size_t>& sizes) {
  pb::StreamingRequest request;
  for (const std::size_t size : sizes) request.add_response_parameters()->set_size(static_cast<int>(size));
  return request;
}

Flow<Chunk> one_every(Delay pause, int count) {
  return flow::range(0, count).map([pause](int index) {
    if (index > 0) sleep_for(pause);
    return chunk(1);
  });
}

TEST(SimulatedGrpc, NoDefaultLimitEndsAStreamThatIsIdleOrUnread) {
  testing::simulate({}, [] {
    Service service;
    const Host server("server", [&] { service.serve(); });
    const grpc::Client client("http://server");
    scope([&](Scope& calls) {
      calls.spawn([&] { EXPECT_EQ(client.call(duplex, one_every(1h, 3)).count(), 3U); });
      calls.spawn([&] { EXPECT_EQ(client.call(upload, one_every(1h, 3)).aggregated_payload_size(), 3); });
      std::size_t read = 0;
      client.call(download, request_for(std::vector<std::size_t>(30, 100'000))).for_each([&](const Chunk&) {
        if (read++ == 0) sleep_for(2h);
      });
      EXPECT_EQ(read, 30U);
    });
  });
}

TEST(SimulatedGrpc, BothEndsOfAStreamNoticeThatTheOtherHasVanished) {
  for (const auto& [pause, limit] : {std::pair<Delay, Delay>{24h, 121s}, {1s, 17min}}) {
    testing::simulate({}, [&] {
      Service service;
      const Host server("server", [&] { service.serve(); });
      const Flow<Chunk> echoes = grpc::Client("http://server").call(duplex, one_every(pause, 1 << 20));
      TimePoint due;
      const auto cut_off = [&](const Chunk&) {
        sleep_for(500ms);
        testing::partition("main", server);
        due = limit.from_now();
      };
      EXPECT_EQ(code_of([&] { echoes.for_each(cut_off); }), Code::unavailable);
      EXPECT_LT(now(), due);
      sleep_until(due);
      EXPECT_EQ(service.running, 0);
    });
  }
}

TEST(SimulatedGrpc, CallsThatTimeOutLeaveADeadConnectionBehind) {
  testing::simulate({}, [] {
    Service service;
    const Host first("first", [&] { service.serve(); });
    const Host second("second", [&] { service.serve(); });
    testing::add_name(first, "service");
    const grpc::Client client("http://service");
    client.call(unary, {});
    testing::add_name(second, "service");
    testing::partition("main", first);
    const TimePoint began = now();
    while (code_of([&] { client.call(unary, {}, {.timeout = 2s}); }) != Code::ok)
      ASSERT_LT(now(), began + 15s);
  });
}

/// Makes a call of any kind, and checks its response.
void call_at_random(const grpc::Client& client, int id) {
  std::vector<std::size_t> sizes(1 + testing::random(4));
  std::size_t total = 0;
  for (std::size_t& size : sizes) total += size = testing::random(std::uint64_t{1} << testing::random(18));
  grpc::CallOptions options{.metadata = {{"id", std::to_string(id)}}, .compress = testing::random(4) == 0};
  if (testing::random(3) == 0) options.timeout = 1ms * testing::random(100);
  const Flow<Chunk> chunks = flow::from(sizes).map(&chunk);
  const auto check = [&](const Flow<Chunk>& responses) {
    const std::size_t wanted = 1 + testing::random(sizes.size() + 1);
    EXPECT_EQ(responses.take(wanted).map(&size_of).to_vector(), flow::from(sizes).take(wanted).to_vector());
  };
  switch (testing::random(4)) {
    case 0: EXPECT_EQ(size_of(client.call(unary, chunk(total), options)), total); break;
    case 1: EXPECT_EQ(client.call(upload, chunks, options).aggregated_payload_size(), total); break;
    case 2: check(client.call(download, request_for(sizes), options)); break;
    default: check(client.call(duplex, chunks, options));
  }
}

TEST(SimulatedGrpc, ExploreCallsOfEachKindUnderFaults) {
  std::size_t succeeded = 0;
  explore(150, [&] {
    Service service;
    Host server("server", [&] { service.serve(); });
    testing::set_link("main", server, {.latency = 2ms, .loss = 0.02, .resets = 0.003});
    const grpc::Client client("http://server");
    scope([&](Scope& calls) {
      for (int id = 0; id < 12; ++id, sleep_for(1ms * testing::random(10))) {
        if (testing::random(30) == 0) server.restart();
        calls.spawn([&, id] {
          const Code code = code_of([&] { call_at_random(client, id); });
          require(code == Code::ok || code == Code::unavailable || code == Code::deadline_exceeded,
                  std::string(grpc::name_of(code)));
          succeeded += code == Code::ok ? 1 : 0;
        });
      }
    });
    sleep_for(20min);
    EXPECT_EQ(service.running, 0);
  });
  EXPECT_GT(succeeded, 100U);
}

}  // namespace
}  // namespace weft::test
