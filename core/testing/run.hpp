#pragma once

#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include <weft/future.hpp>

#include "runtime/instance.hpp"
#include "simulator.hpp"

namespace weft::detail {

/// A host's runtime, from one start to its end.
struct HostRuntime {
  HostRuntime(ext::SimulatedHost& host, std::unique_ptr<Instance> its_instance)
      : boot{host}, instance(std::move(its_instance)) {}

  Boot boot;
  std::unique_ptr<Instance> instance;  ///< Null once it has ended.
  bool aborted = false;
  Promise<> ended;

  /// Cancels all its work.
  void abort() noexcept;
};

/// A simulator and its hosts' runtimes: all that a hung run's stacks may refer to.
class Run final : public Simulator {
 public:
  using Simulator::Simulator;

  /// Throws `std::logic_error`, which names `user`, outside a simulation.
  static Run& current(const char* user);

  /// Starts a runtime on `host`, which calls `main`. An exception from that fails the run, unless the runtime
  /// has been aborted.
  HostRuntime& start_runtime(ext::SimulatedHost& host, std::function<void()> main);

  /// Also those that are started later.
  void abort_all() noexcept;

  /// The first failure. It has aborted every runtime.
  const std::exception_ptr& error() const noexcept { return error_; }

  /// A line for each piece of work that is parked, each with a line end before it.
  std::string parked_work() const;

 private:
  void fail(std::exception_ptr error);

  std::list<HostRuntime> runtimes_;
  std::exception_ptr error_;
  std::optional<Unlogged> unwinding_;
  bool aborted_ = false;
};

}  // namespace weft::detail
