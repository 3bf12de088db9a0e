// Usage: bench-client whole|stream URL CONCURRENCY SECONDS [IDLE]
// It first opens IDLE streams to the server's /idle, which stay open and silent.
// It warms up for half of SECONDS, then prints its requests, their bytes, and wall and CPU seconds.
#include <cstdio>
#include <ctime>
#include <string>
#include <vector>

#include <weft/flow/flow.hpp>
#include <weft/http/client.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

namespace {

using Seconds = std::chrono::duration<double>;

void measure(bool streamed, const std::string& url, int concurrency, Seconds length, int idle) {
  const weft::http::Client client;
  const auto idle_streams = weft::map_concurrent(std::vector<int>(idle), 64, [&](int) {
    return client.open({.url = weft::http::Url(url).resolve("/idle")});
  });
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
  if (argc != 5 && argc != 6)
    return std::fputs("usage: bench-client whole|stream URL CONCURRENCY SECONDS [IDLE]\n", stderr), 2;
  weft::run([&] {
    measure(std::string(argv[1]) == "stream", argv[2], std::stoi(argv[3]), Seconds(std::stod(argv[4])),
            argc == 6 ? std::stoi(argv[5]) : 0);
  });
}
