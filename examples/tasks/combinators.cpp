// Waiting for all of several tasks, or for the first that succeeds.
#include <chrono>
#include <cstdio>
#include <string>

#include <weft/combinators.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

weft::Task<std::string> ask_mirror(const char* name, weft::Delay latency) {
  return weft::spawn([=] {
    weft::sleep_for(latency);
    return std::string(name);
  });
}

int main() {
  return weft::run([] {
    const auto [name, size] = weft::all(ask_mirror("only", 1ms), weft::spawn([] { return 3; }));
    const std::string winner = weft::any(ask_mirror("far", 1h), ask_mirror("near", 1ms));  // cancels "far"
    std::printf("%s %d %s\n", name.c_str(), size, winner.c_str());
    return name == "only" && size == 3 && winner == "near" ? 0 : 1;
  });
}
