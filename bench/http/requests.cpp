// The cost of each kind of request, with the client on the server's loop. Each iteration is one request.
#include <benchmark/benchmark.h>

#include <string>

#include <weft/http.hpp>
#include <weft/http/otlp.hpp>
#include <weft/metrics.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

using benchmark::State;
using weft::http::Request;

weft::http::Router routes() {
  weft::http::Router router;
  router.get("/text", [](Request&) { return "Hello, World!"; });
  router.get("/waits", [](Request&) {
    weft::yield();
    return "Hello, World!";
  });
  router.get("/fields", [](Request& request) {
    return weft::http::Response(*request.query("name")).set_header("ETag", *request.header("X-Tag"));
  });
  router.post("/echo", [](Request& request) { return request.body(); });
  return router;
}

/// Sends `request` in writes of `depth`.
void exchange(State& state, const std::string& request, int depth) {
  const weft::http::Server server = weft::http::listen({}, routes());
  const auto answer_size = [&] {
    const weft::tcp::Stream probe = weft::tcp::connect(server.address());
    probe.write(request);
    probe.shutdown();
    return probe.read_exactly(request.size() + 4096).size();
  }();
  std::string batch;
  for (int i = 0; i < depth; ++i) batch += request;
  const weft::tcp::Stream client = weft::tcp::connect(server.address());
  while (state.KeepRunningBatch(depth)) {
    client.write(batch);
    if (!client.read_exactly(depth * answer_size).view().starts_with("HTTP/1.1 200")) {
      return state.SkipWithError("a request failed");
    }
  }
}

void get(State& state, const std::string& target) {
  exchange(state, "GET " + target + " HTTP/1.1\r\nHost: bench\r\nX-Tag: 1\r\n\r\n", 64);
}
BENCHMARK_CAPTURE(get, text, "/text");
BENCHMARK_CAPTURE(get, waits, "/waits");
BENCHMARK_CAPTURE(get, fields, "/fields?page=2&name=Ada+Lovelace");

/// `get/text` with an exporter. The CPU time is the whole process's, with the collector's, which reads the
/// batches and drops them.
void traced(State& state, double sample_ratio) {
  weft::http::Router router;
  router.post("/", [](Request&) { return ""; });
  const weft::http::Server collector =
      weft::tracing::untraced([&] { return weft::http::listen({}, router); });
  const weft::metrics::Counter dropped("weft_spans_dropped_total", "", {{"reason", "queue_full"}});
  const std::uint64_t earlier = dropped.value();
  const weft::tracing::Exporter exporter(
      {.endpoint = "http://" + collector.address().text(), .sample_ratio = sample_ratio});
  get(state, "/text");
  if (dropped.value() != earlier) state.SkipWithError("spans were dropped");
}
BENCHMARK_CAPTURE(traced, sampled, 1)->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(traced, unsampled, 0)->MeasureProcessCPUTime();

void echo(State& state, bool chunked) {
  const std::size_t size = state.range(0);
  std::string request = "POST /echo HTTP/1.1\r\nHost: bench\r\n";
  if (chunked) {
    request += "Transfer-Encoding: chunked\r\n\r\n";
    for (std::size_t i = 0; i < size / 0x400; ++i) request += "400\r\n" + std::string(0x400, 'x') + "\r\n";
    request += "0\r\n\r\n";
  } else {
    request += "Content-Length: " + std::to_string(size) + "\r\n\r\n" + std::string(size, 'x');
  }
  exchange(state, request, size > 0x400 ? 1 : 32);
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(echo, whole, false)->Arg(1 << 10)->Arg(1 << 20);
BENCHMARK_CAPTURE(echo, chunked, true)->Arg(1 << 10)->Arg(1 << 20);

void new_connection(State& state) {
  const weft::http::Server server = weft::http::listen({}, routes());
  for (auto _ : state) {
    const weft::tcp::Stream client = weft::tcp::connect(server.address());
    client.write("GET /text HTTP/1.0\r\n\r\n");
    benchmark::DoNotOptimize(client.read_exactly(4096));
  }
}
BENCHMARK(new_connection);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  weft::run({.loops = 1}, [] { benchmark::RunSpecifiedBenchmarks(); });
}
