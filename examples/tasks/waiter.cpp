// A waiting primitive of your own: a doorbell for one listener.
#include <chrono>
#include <cstdio>
#include <mutex>
#include <utility>

#include <weft/runtime.hpp>
#include <weft/waiter.hpp>

using namespace std::chrono_literals;

class Doorbell {
 public:
  void wait() {
    weft::checkpoint();
    weft::Waiter waiter;
    swap_listener(&waiter);
    waiter.park([&] { return swap_listener(nullptr) != nullptr; });
  }

  /// False if nobody was listening.
  bool ring() {
    weft::Waiter* const waiter = swap_listener(nullptr);
    if (waiter != nullptr) waiter->wake();
    return waiter != nullptr;
  }

 private:
  weft::Waiter* swap_listener(weft::Waiter* next) {
    const std::lock_guard lock(mutex_);
    return std::exchange(listener_, next);
  }

  std::mutex mutex_;
  weft::Waiter* listener_ = nullptr;
};

int main() {
  return weft::run([] {
    Doorbell bell;
    const weft::Task listener = weft::spawn_anywhere([&] { bell.wait(); });
    while (!bell.ring()) weft::sleep_for(1ms);
    listener.get();
    std::puts("heard");
    return bell.ring() ? 1 : 0;
  });
}
