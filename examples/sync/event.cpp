// A signal from a plain thread: a task waits for it without blocking its loop.
#include <cstdio>
#include <string>
#include <thread>

#include <weft/event.hpp>
#include <weft/runtime.hpp>

int main() {
  std::string settings;
  weft::Event loaded;
  const std::jthread loader([&] {
    settings = "port = 8080";
    loaded.set();
  });
  const std::string seen = weft::run([&] {
    loaded.wait();  // and now it sees what was written before `set`
    return settings;
  });
  std::printf("%s\n", seen.c_str());
  return seen == "port = 8080" ? 0 : 1;
}
