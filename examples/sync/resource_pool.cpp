// Ten queries share two connections, and the one that breaks is replaced.
#include <chrono>
#include <cstdio>

#include <weft/resource_pool.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

using namespace std::chrono_literals;

int opened = 0;

struct Connection {
  Connection() { ++opened; }

  bool run(int query) const {
    weft::sleep_for(latency);
    return query != 4;
  }

  weft::Delay latency = 1ms;
};

int main() {
  weft::run([] {
    const weft::Pool connections(2, [] { return Connection(); });
    const auto ask = [&](int query) {
      weft::Lease<Connection> connection = connections.acquire();  // it goes back at the end of the block
      if (!connection->run(query)) connection.discard();
    };
    weft::scope([&](weft::Scope& tasks) {
      for (int query = 0; query < 10; ++query) tasks.spawn([=] { ask(query); });
    });
  });
  std::printf("%d connections were opened\n", opened);
  return opened == 3 ? 0 : 1;
}
