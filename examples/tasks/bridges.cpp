// Calling a library that takes a callback, and being stopped through a std::stop_token.
#include <chrono>
#include <cstdio>
#include <functional>
#include <stop_token>
#include <thread>

#include <weft/bridge.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

std::jthread legacy_lookup(std::function<void(int)> callback) {
  return std::jthread(std::move(callback), 42);
}

int main() {
  std::jthread thread;
  return weft::run([&] {
    const int answer = weft::wait_for_callback<int>([&](const auto& done) { thread = legacy_lookup(done); });
    std::printf("%d\n", answer);

    std::stop_source stop;
    thread = std::jthread([stop] { stop.request_stop(); });
    try {
      weft::cancel_on_stop(stop.get_token(), [] { weft::sleep_for(1h); });
    } catch (const weft::StopRequested&) {
      return answer == 42 ? 0 : 1;
    }
    return 1;
  });
}
