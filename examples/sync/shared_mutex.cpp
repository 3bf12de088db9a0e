// Many readers or one writer: no reader sees a route that is half changed.
#include <chrono>
#include <cstdio>
#include <string>

#include <weft/runtime.hpp>
#include <weft/shared_mutex.hpp>

using namespace std::chrono_literals;

class Route {
 public:
  std::string address() const {
    const std::shared_lock lock(mutex_);
    return host_ + ":" + port_;
  }

  void move_to(const std::string& host, const std::string& port) {
    const std::lock_guard lock(mutex_);
    host_ = host;
    weft::sleep_for(1ms);
    port_ = port;
  }

 private:
  mutable weft::SharedMutex mutex_;
  std::string host_ = "old";
  std::string port_ = "80";
};

int main() {
  return weft::run([] {
    Route route;
    const auto writer = weft::spawn_anywhere([&] { route.move_to("new", "443"); });
    std::string address = route.address();
    while (address == "old:80") address = route.address();
    std::printf("moved to %s\n", address.c_str());
    return address == "new:443" ? 0 : 1;
  });
}
