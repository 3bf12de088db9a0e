// Usage: bench-client whole|stream URL CONCURRENCY SECONDS, or bench-client serve.
// A client warms up for half of SECONDS, then prints its requests, their bytes, and wall and CPU seconds.
#include <cstdio>
#include <ctime>
#include <string>

#include <weft/flow/flow.hpp>
#include <weft/http/client.hpp>
#include <weft/http/server.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace {

using Seconds = std::chrono::duration<double>;

void serve() {
  weft::Bytes large(std::string(std::size_t{50} << 20, 'x'));
  weft::http::Router routes;
  routes.get("/small", [](weft::http::Request&) { return "Hello, World!"; });
  routes.get("/large", [large](weft::http::Request&) { return large; });
  const weft::http::Server server = weft::http::listen({}, routes);
  std::printf("%d\n", server.port());
  std::fflush(stdout);
  server.join();
}

void measure(bool streamed, const std::string& url, int concurrency, Seconds length) {
  const weft::http::Client client;
  std::size_t requests = 0;
  std::size_t bytes = 0;
  const auto ask_for = [&](weft::Delay time) {
    const weft::TimePoint end = time.from_now();
    weft::scope([&](weft::Scope& tasks) {
      for (int i = 0; i < concurrency; ++i) {
        tasks.spawn([&] {
          for (; weft::now() < end; ++requests) {
            if (streamed) {
              client.open({.url = url}).body().for_each([&](const weft::Bytes& piece) {
                bytes += piece.size();
              });
            } else {
              bytes += client.get(url).body().size();
            }
          }
        });
      }
    });
  };
  ask_for(length / 2);
  requests = bytes = 0;
  const weft::TimePoint start = weft::now();
  const std::clock_t cpu = std::clock();
  ask_for(length);
  std::printf("%zu %zu %f %f\n", requests, bytes, Seconds(weft::now() - start).count(),
              static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string(argv[1]) == "serve") {
    weft::run(serve);
  } else if (argc == 5) {
    weft::run([&] {
      measure(std::string(argv[1]) == "stream", argv[2], std::stoi(argv[3]), Seconds(std::stod(argv[4])));
    });
  } else {
    std::fputs("usage: bench-client whole|stream URL CONCURRENCY SECONDS, or bench-client serve\n", stderr);
    return 2;
  }
}
