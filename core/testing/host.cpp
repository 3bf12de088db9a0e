#include <weft/testing/host.hpp>

#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

#include "run.hpp"

namespace weft::testing {

using weft::detail::HostRuntime;
using weft::detail::Run;

namespace {

/// Whether a `Host` stands for the machine.
struct Claim : ext::SimulatedState {
  explicit Claim(const ext::SimulatedHost& host) : taken(host.index == 0) {}
  bool taken;
};

/// Waits, shielded, until all other code waits too.
void settle(Run& run) {
  const ext::LoopReference alive;
  Waiter waiter({"the other hosts"});
  run.when_idle([&waiter] { waiter.wake(); });
  waiter.park_shielded();
}

}  // namespace

struct Host::State {
  Run& run;
  ext::SimulatedHost& machine;
  std::function<void()> program;
  std::vector<HostRuntime*> runtimes;  ///< The last is the present one, if the host is up.

  void start() {
    run.record(machine, runtimes.empty() ? "starts" : "restarts");
    // The copy lets each start begin from the same captures.
    runtimes.push_back(&run.start_runtime(machine, [copy = program] {
      copy();
      sleep_until(never);
    }));
  }

  void crash() {
    if (!std::exchange(machine.up, false)) return;
    run.record(machine, "crashes");
    runtimes.back()->boot.crashed = true;
    run.announce_crash(machine);
    runtimes.back()->abort();
  }
};

Host::Host(std::string name, std::function<void()> program) {
  Run& run = Run::current("testing::Host");
  if (name.empty()) throw std::invalid_argument("a host needs a name");
  ext::SimulatedHost& machine = run.host_named(name);
  bool& taken = run.state<Claim>(machine).taken;
  if (taken) throw std::invalid_argument("there is a host named " + std::move(name) + " already");
  state_ = std::make_unique<State>(State{run, machine, std::move(program), {}});
  state_->start();
  taken = true;
  settle(run);
}

Host::~Host() {
  // If the test is failing, this crash is none of the causes.
  std::optional<Run::Unlogged> unlogged;
  if (std::uncaught_exceptions() != 0) unlogged.emplace(state_->run);
  state_->crash();
  const ext::LoopReference alive;
  for (const HostRuntime* runtime : state_->runtimes) runtime->ended.future().shared_state().wait_shielded();
  state_->run.state<Claim>(state_->machine).taken = false;
}

void Host::crash() {
  state_->crash();
  settle(state_->run);
}

void Host::restart() {
  // Another task may restart the host while this one waits.
  while (up()) crash();
  state_->start();
  settle(state_->run);
}

void Host::call(ext::FunctionRef<void()> function) {
  checkpoint();
  if (!up() || state_->runtimes.back()->aborted) throw HostDown("host " + name() + " is down");
  const HostRuntime& runtime = *state_->runtimes.back();
  const ext::LoopReference alive;
  try {
    weft::detail::launch(function, std::source_location::current(), [&](weft::detail::TaskCore& task) {
      task.start_on(*runtime.instance->loops().front());
    }).get();
  } catch (const std::exception&) {
    if (!runtime.boot.crashed) throw;
  }
  if (runtime.boot.crashed) throw HostDown("host " + name() + " has crashed");
}

const std::string& Host::name() const noexcept { return state_->machine.name; }
bool Host::up() const noexcept { return state_->machine.up; }
const ext::SimulatedHost& Host::machine() const noexcept { return state_->machine; }

}  // namespace weft::testing
