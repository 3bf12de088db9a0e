// The cost of routing, input and filters, with a pipelining client on the server's loop. Each iteration is
// one request.
#include <benchmark/benchmark.h>

#include <chrono>
#include <string>

#include <weft/http.hpp>
#include <weft/log.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
using benchmark::State;
using http::Request;
using http::Router;

struct Post {
  int id = 0;
  std::string title;
};
BOOST_DESCRIBE_STRUCT(Post, (), (id, title))

const weft::ContextKey<int> user;

void exchange(State& state, const Router& routes, const std::string& line, const std::string& headers = "",
              const std::string& body = "") {
  constexpr int depth = 64;
  const std::string length = body.empty() ? "" : "Content-Length: " + std::to_string(body.size()) + "\r\n";
  const std::string request = line + " HTTP/1.1\r\nHost: bench\r\n" + headers + length + "\r\n" + body;
  const http::Server server = http::listen({}, routes);
  const weft::tcp::Stream probe = weft::tcp::connect(server.address());
  probe.write(request);
  probe.shutdown();
  const std::size_t answer_size = probe.read_all().size();
  std::string batch;
  for (int i = 0; i < depth; ++i) batch += request;
  const weft::tcp::Stream client = weft::tcp::connect(server.address());
  while (state.KeepRunningBatch(depth)) {
    client.write(batch);
    if (!client.read_exactly(depth * answer_size)
             .view()
             .starts_with(line == "GET /absent" ? "HTTP/1.1 404" : "HTTP/1.1 200")) {
      return state.SkipWithError("a request failed");
    }
  }
}

Router api(std::int64_t routes = 10) {
  Router router;
  router.get("/", [](Request&) { return "Hello, World!"; });
  router.get("/query", [](Request& r) { return r.query<Post>(); });
  router.post("/form", [](Request& r) { return r.form().as<Post>(); });
  router.post("/json", [](Request& r) { return r.json<Post>(); });
  for (std::int64_t i = 4; i < routes; ++i) {
    router.get("/api/things" + std::to_string(i) + "/{name}/posts/{id}",
               [](Request& r) { return r.param<int>("id") > 0 ? r.param("name") : "nobody"; });
  }
  return router;
}

const std::string with_parameters = "GET /api/things7/ada/posts/42";

void plain(State& state) { exchange(state, api(), "GET /"); }
BENCHMARK(plain);

void parameters(State& state) { exchange(state, api(state.range(0)), with_parameters); }
BENCHMARK(parameters)->Arg(10)->Arg(1000);

void own_filters(State& state) {
  Router routes = api();
  routes.use(
      [](Request& r, http::Next next) { return r.header("Authorization") ? next() : http::Response(401); });
  routes.use([](Request&, http::Next next) { return user.with(7, next); });
  routes.use([](Request&, http::Next next) { return next().add_header("Server", "bench"); });
  exchange(state, routes, with_parameters, "Authorization: Bearer token\r\n");
}
BENCHMARK(own_filters);

void filter(State& state, const http::Filter& one) {
  exchange(state, api().use(one), "GET /", "Origin: https://example.com\r\nAccept-Encoding: gzip, br\r\n");
}
BENCHMARK_CAPTURE(filter, empty, [](Request&, http::Next next) { return next(); });
BENCHMARK_CAPTURE(filter, request_id, http::request_id());
BENCHMARK_CAPTURE(filter, access_log, http::access_log());
BENCHMARK_CAPTURE(filter, deadline, http::deadline(std::chrono::seconds(5)));
BENCHMARK_CAPTURE(filter, compression, http::compression());
BENCHMARK_CAPTURE(filter, cors, http::cors({.origins = {"https://example.com"}}));

void input(State& state, const std::string& line, const std::string& type, const std::string& body) {
  exchange(state, api(), line, type.empty() ? "" : "Content-Type: " + type + "\r\n", body);
}
BENCHMARK_CAPTURE(input, query, "GET /query?id=42&title=Two+words", "", "");
BENCHMARK_CAPTURE(input, json, "POST /json", "application/json", R"({"id":42,"title":"Two words"})");
BENCHMARK_CAPTURE(input, form, "POST /form", "application/x-www-form-urlencoded", "id=42&title=Two+words");
BENCHMARK_CAPTURE(input, multipart, "POST /form", "multipart/form-data; boundary=b",
                  "--b\r\nContent-Disposition: form-data; name=\"id\"\r\n\r\n42\r\n"
                  "--b\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nTwo words\r\n--b--\r\n");

void not_found(State& state) { exchange(state, api(), "GET /absent"); }
BENCHMARK(not_found);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  weft::run({.loops = 1}, [&] {
    // Lines are formatted, and go nowhere.
    weft::set_log_handler([](const weft::LogRecord& record) { benchmark::DoNotOptimize(to_logfmt(record)); });
    benchmark::RunSpecifiedBenchmarks();
  });
}
