// Two slow calls, first one after the other and then at once.
#include <chrono>
#include <cstdio>

#include <weft/runtime.hpp>
#include <weft/task.hpp>

using namespace std::chrono_literals;

int fetch(int id) {
  weft::sleep_for(2ms);
  return 10 * id;
}

int main() {
  return weft::run([] {
    const int sequential = fetch(1) + fetch(2);

    weft::Task<int> first = weft::spawn([] { return fetch(1); });
    weft::Task<int> second = weft::spawn_anywhere({.name = "second"}, [] { return fetch(2); });
    const int concurrent = first.get() + second.get();

    std::printf("%d and %d\n", sequential, concurrent);
    return sequential == concurrent ? 0 : 1;
  });
}
