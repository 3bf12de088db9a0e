// Machines in a simulation, and the log of what happened to them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/testing.hpp>

namespace weft::ext {
struct SimulatedHost;
}

namespace weft::testing {

/// `Host::run` found the host down, or the host crashed before the function had returned.
struct HostDown : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A machine with its own loops, actors, addresses and files. The function that is simulated runs on another,
/// named "main", which never crashes.
class Host {
 public:
  /// Starts the host, and returns once all that it does is waiting. `program` is its `main`, and runs again
  /// at each restart. The host stays up when it returns; if it throws, the simulation fails. Throws
  /// `std::invalid_argument` if another `Host` has the name, and `std::logic_error` outside a simulation.
  explicit Host(std::string name, std::function<void()> program = [] {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  /// Crashes the host, and waits, shielded, until none of its code is left. Its files stay with its name.
  ~Host();

  /// Cuts the power, if the host is up. It loses its network and what it had not synced, and only then is
  /// its work cancelled, so cleanup frees memory and does nothing else. It takes no virtual time.
  void crash();

  /// Crashes the host if it is up, and starts it as the constructor does.
  void restart();

  /// Calls `function` as a task of the host, and returns its result. Throws what it throws, or `HostDown`.
  template <class F>
  std::invoke_result_t<F&> run(F&& function) {
    ext::Slot<std::invoke_result_t<F&>> result;
    call([&] { result.fill(function); });
    return result.take();
  }

  const std::string& name() const noexcept;
  bool up() const noexcept;

  /// For the layers that simulate its network and its disk.
  const ext::SimulatedHost& machine() const noexcept;

 private:
  struct State;

  void call(ext::FunctionRef<void()> function);

  std::unique_ptr<State> state_;
};

/// Adds a line to the event log, which a failure prints. Only inside a simulation, as is the next.
void record(std::string text);

/// The end of the event log, as a failure prints it.
std::string event_log();

}  // namespace weft::testing
