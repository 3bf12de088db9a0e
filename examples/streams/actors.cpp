// A stream from one actor to another. The second one's mailbox sets the pace of the first.
#include <cstdio>
#include <utility>
#include <vector>

#include <weft/weft.hpp>

namespace flow = weft::flow;

struct Tickets {
  int next = 1;
  std::vector<int> handle(flow::Demand demand) {  // an empty reply ends the stream
    std::vector<int> batch;
    while (batch.size() < demand.count && next <= 1000) batch.push_back(next++);
    return batch;
  }
};

struct Till {
  weft::Promise<int> takings;
  int total = 0;
  void handle(int price) { total += price; }
  void handle(const flow::End& end) {
    end.error ? takings.set_exception(end.error) : takings.set_value(total);
  }
};

int main() {
  const int total = weft::run([] {
    weft::Promise<int> takings;
    const weft::Future<int> result = takings.future();
    const auto tickets = weft::spawn_actor<Tickets>();
    const auto till = weft::spawn_actor<Till>(weft::ActorOptions{.capacity = 16}, std::move(takings));
    flow::pull(tickets).map([](int ticket) { return ticket % 10; }).subscribe(flow::subscriber<int>(till));
    return result.get();
  });
  std::printf("the till took %d\n", total);
  return total == 4500 ? 0 : 1;
}
