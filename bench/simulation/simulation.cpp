// The cost of simulating. Each iteration is one seed: two hosts start, 100 requests pass between them one
// after another, and both hosts stop.
#include <benchmark/benchmark.h>

#include <cstdint>

#include <weft/http.hpp>
#include <weft/testing/network.hpp>

namespace {

namespace http = weft::http;
namespace testing = weft::testing;

bool hundred_requests(const http::ClientOptions& options, const testing::LinkOptions& link) {
  testing::set_all_links(link);
  const testing::Host server("server", [] {
    http::Router routes;
    routes.post("/echo", [](http::Request& request) { return request.body(); });
    http::serve({.host = "0.0.0.0", .port = 80}, routes);
  });
  const http::Client client(options);
  for (int left = 100; left > 0; --left) {
    if (client.post("http://server/echo", "Hello, World!").body() != "Hello, World!") return false;
  }
  return true;
}

void seed(benchmark::State& state, const http::ClientOptions& options, const testing::LinkOptions& link) {
  std::uint64_t next = 0;
  while (state.KeepRunning()) {
    if (!testing::simulate({.seed = next++}, [&] { return hundred_requests(options, link); }))
      return state.SkipWithError("a response is wrong");
  }
}
BENCHMARK_CAPTURE(seed, http1, {}, {})->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(seed, http2, {.cleartext_http2 = true}, {})->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(seed, lossy, {}, {.loss = 0.01})->Unit(benchmark::kMillisecond);

}  // namespace
