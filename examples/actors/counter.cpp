// The least there is to an actor: a class, a reference, send and ask.
#include <cstdio>

#include <weft/weft.hpp>

struct Add {
  long amount;
};
struct Total {};

struct Counter {
  long total = 0;
  void handle(Add add) { total += add.amount; }
  long handle(Total) const { return total; }
};

int main() {
  const long total = weft::run([] {
    const weft::ActorRef<Counter> counter = weft::spawn_actor<Counter>();
    for (long i = 1; i <= 10'000; ++i) counter.send(Add{i});  // waits whenever the mailbox is full
    return counter.ask(Total{});
  });
  std::printf("%ld\n", total);
  return total == 50'005'000 ? 0 : 1;
}
