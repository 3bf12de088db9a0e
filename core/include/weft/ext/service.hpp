#pragma once

#include <memory>
#include <typeinfo>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>

namespace weft {
struct ActorInfo;
}

namespace weft::ext {

/// State that a layer keeps for one runtime. It is made on first use and destroyed when the loops have ended.
class Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  /// Ends what the service has started. The runtime calls it on its first loop, after cancelling the tasks,
  /// in rounds until nothing happens any more; loops and pools still work, and it may wait. `orderly` is
  /// false if everything is being cancelled. Returns whether there was anything to end.
  virtual bool stop(bool /*orderly*/) noexcept { return false; }

  /// Describes its actors to `stats` and `dump`, on a thread that may block. It must wait for no loop.
  virtual void each_actor(FunctionRef<void(ActorInfo&)> /*visit*/) {}
};

/// The service of this type in the runtime of `loop`. Any thread; on a loop it takes no lock after the first
/// time.
Service& find_service(Loop& loop, const std::type_info& type, std::unique_ptr<Service> (*make)());

template <class S>
S& service(Loop& loop) {
  return static_cast<S&>(
      find_service(loop, typeid(S), []() -> std::unique_ptr<Service> { return std::make_unique<S>(); }));
}

/// For `Service::stop`: calls `wait`, and cancels it if the whole runtime has nothing left to do that could
/// end it. False if it was cancelled, or not called because the end is no longer orderly.
bool wait_unless_stuck(FunctionRef<void()> wait);

}  // namespace weft::ext
