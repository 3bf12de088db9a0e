#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <typeinfo>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>

namespace weft {
struct Dump;
struct Stats;
struct StatsOptions;
}  // namespace weft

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

  // The rest is for inspection. Each is called on a thread that may block, and must wait for no loop.

  /// Adds the service's own figures. `load_of(id)` is the share of one loop that an `Owner` took.
  virtual void add_stats(Stats& /*stats*/, const StatsOptions& /*options*/,
                         FunctionRef<double(std::uintptr_t id)> /*load_of*/) {}

  /// Adds the service's own work to a dump that has all its `tasks`.
  virtual void add_to_dump(Dump& /*dump*/) {}

  /// The label of the service's `Work` at this address, or nothing. That work may have ended, so the address
  /// must only be compared.
  virtual std::string name_of(std::uintptr_t /*id*/) { return {}; }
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
