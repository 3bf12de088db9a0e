// Waiting for a condition: a reader waits until a replica has caught up with its own write.
#include <chrono>
#include <cstdio>

#include <weft/condition_variable.hpp>
#include <weft/runtime.hpp>

using namespace std::chrono_literals;

class Replica {
 public:
  void apply(int version) {
    const std::lock_guard lock(mutex_);
    version_ = version;
    changed_.notify_all();
  }

  bool reaches(int version, weft::Delay limit) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, limit, [&] { return version_ >= version; });
  }

 private:
  weft::Mutex mutex_;
  weft::ConditionVariable changed_;
  int version_ = 0;
};

int main() {
  return weft::run([] {
    Replica replica;
    const auto follower = weft::spawn_anywhere([&] {
      for (int version = 1; version <= 3; ++version) replica.apply(version);
    });
    const bool third = replica.reaches(3, 1min);
    const bool fourth = replica.reaches(4, 1ms);
    std::printf("version 3: %d, version 4: %d\n", third, fourth);
    return third && !fourth ? 0 : 1;
  });
}
