// How a layer above the core stands in for the outside world under `weft::testing`. A simulation has one real
// thread, so none of this needs a lock.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

#include <weft/time.hpp>

namespace weft::ext {

struct SimulatedHost;

/// What a layer keeps for a simulation or for one of its hosts, such as a network or a disk. It is made on
/// first use, outlives crashes, and is destroyed after every runtime, the newest first.
class SimulatedState {
 public:
  SimulatedState() = default;
  SimulatedState(const SimulatedState&) = delete;
  SimulatedState& operator=(const SimulatedState&) = delete;
  virtual ~SimulatedState() = default;

  /// Cuts `host` off, before any more of its code runs. A host's state hears only of its own crashes. It must
  /// not wait.
  virtual void on_crash(const SimulatedHost& /*host*/) noexcept {}
};

/// A machine. It lasts as long as the simulation, and has a runtime of its own each time it starts.
struct SimulatedHost {
  std::string name;       ///< The default host's is "main".
  std::size_t index = 0;  ///< In the order of first use. The default host's is 0.
  bool up = false;
};

class Simulation {
 public:
  /// The caller's host, also in a job. In an event it is the default host.
  virtual const SimulatedHost& host() const noexcept = 0;

  /// Whether the caller's host has crashed under it. Such code is only unwinding, perhaps while the host runs
  /// again: whatever it asks of the outside must fail, and have no effect.
  virtual bool crashed() const noexcept = 0;

  virtual std::size_t host_count() const noexcept = 0;
  virtual const SimulatedHost& host_at(std::size_t index) const noexcept = 0;

  /// The simulation's one `S`, or the one of `host`. `S` is a `SimulatedState`, made with no arguments, or
  /// from the host.
  template <class S>
  S& state() {
    return static_cast<S&>(
        find_state(typeid(S), nullptr, [](const SimulatedHost*) -> State { return std::make_unique<S>(); }));
  }
  template <class S>
  S& state(const SimulatedHost& host) {
    return static_cast<S&>(find_state(typeid(S), &host, [](const SimulatedHost* its_host) -> State {
      return std::make_unique<S>(*its_host);
    }));
  }

  /// A number under `bound`, which is above zero, drawn from the seed.
  virtual std::uint64_t choose(std::uint64_t bound) noexcept = 0;

  /// `SimOptions::chaos`: whether to do at random what is allowed but unusual, such as a short read.
  virtual bool chaos() const noexcept = 0;

  using EventId = std::pair<TimePoint, std::uint64_t>;

  /// Calls `event` at the virtual time `when`, and never inside this call. Events of one time keep their
  /// order. An event runs on no loop: it may wake and post, and must neither wait nor throw. Those still to
  /// come keep no runtime alive, and are destroyed before the states.
  virtual EventId schedule(TimePoint when, std::function<void()> event) = 0;
  /// Does nothing if the event has run.
  virtual void cancel(EventId event) noexcept = 0;

  /// Adds a line to the log that a failure prints, with the time and the name of `host`. Keep addresses in
  /// memory out of it.
  virtual void record(const SimulatedHost& host, std::string text) = 0;

  /// For a `Poller`: blocks the calling thread until `wake` is called for `word`, or until `deadline`.
  virtual void wait(const std::atomic<std::uint32_t>& word, TimePoint deadline) noexcept = 0;
  virtual void wake(const std::atomic<std::uint32_t>& word) noexcept = 0;

 protected:
  using State = std::unique_ptr<SimulatedState>;

  Simulation() = default;
  ~Simulation() = default;

  virtual SimulatedState& find_state(const std::type_info& type, const SimulatedHost* host,
                                     State (*make)(const SimulatedHost*)) = 0;
};

/// The simulation that the caller runs in, or null. Any thread.
Simulation* simulation() noexcept;

/// The system clock. In a simulation it follows virtual time, from 2030-01-01 00:00 UTC. Any thread.
std::chrono::system_clock::time_point wall_clock() noexcept;

/// A seed for a hash or a generator, which is not for secrets. A simulation draws it from its own. Any
/// thread.
std::uint64_t random_seed();

}  // namespace weft::ext
