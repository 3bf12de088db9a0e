// A promise that a timer settles, and a chain of steps on its future.
#include <chrono>
#include <cstdio>
#include <string>

#include <weft/future.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

using namespace std::chrono_literals;

int main() {
  const int port = weft::run([] {
    weft::Promise<std::string> setting;
    const weft::Future<int> parsed = setting.future()
                                         .then([](const std::string& text) { return std::stoi(text); })
                                         .recover([](const std::exception&) { return 8080; })
                                         .finally([] { std::puts("settled"); });
    weft::set_timeout(1ms, [&] { setting.set_value("no number"); });
    return parsed.get();
  });
  std::printf("port %d\n", port);
  return port == 8080 ? 0 : 1;
}
