// The shortest entity: a counter that counts on from one run to the next.
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include <weft/entities.hpp>
#include <weft/runtime.hpp>

struct Add {
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Add, (), (amount))
struct Total {};

struct Counter {
  long state = 0;
  void handle(Add add) { state += add.amount; }
  long handle(Total) const { return state; }
};

int main() {
  const auto path = std::filesystem::temp_directory_path() / ("counters-" + std::to_string(getpid()) + ".db");
  const auto visit = [&] {
    weft::entities::Host host(path);
    const auto counters = host.open<Counter>("counter");
    counters["visits"].ask(Add{1});  // returns once the new state is on disk
    return counters["visits"].ask(Total{});
  };
  const long first = weft::run(visit);
  const long second = weft::run(visit);
  std::filesystem::remove(path);
  std::printf("%ld visit, and after a restart %ld\n", first, second);
  return first == 1 && second == 2 ? 0 : 1;
}
