#include <weft/actor/spawn.hpp>

#include <stdexcept>

#include <weft/task.hpp>

#include "actor/activation.hpp"
#include "actor/actor_list.hpp"
#include "actor/waits.hpp"

namespace weft::actor_detail {

namespace {

constexpr std::size_t most_room = std::size_t{1} << 30;

void check(const ActorOptions& options) {
  if (options.capacity == 0 || options.capacity > most_room) {
    throw std::invalid_argument("an actor's capacity must be from 1 to 2^30, not " +
                                std::to_string(options.capacity));
  }
  if (options.max_overdraft > most_room / 2) {
    throw std::invalid_argument("an actor's max_overdraft must be at most 2^29, not " +
                                std::to_string(options.max_overdraft));
  }
}

bool only_capacity_differs(const ActorOptions& options) noexcept {
  return options.capacity - 1 < most_room && options.name.empty() && options.capacity_bytes == 0 &&
         options.when_full == WhenFull::wait && !options.manual_demand &&
         options.max_overdraft == ActorOptions{}.max_overdraft &&
         options.stash_capacity == ActorOptions{}.stash_capacity &&
         options.idle_timeout.length() == ActorOptions{}.idle_timeout.length() && !options.loop &&
         !options.max_overdraft_bytes && options.restart == Restart::transient &&
         !options.restart_after_failed_ask;
}

[[gnu::noinline]] std::unique_ptr<ColdState> cold_state_for(ActorOptions options, Priority priority) {
  check(options);
  options.priority = priority;
  const std::size_t capacity = options.capacity;
  auto cold = std::make_unique<ColdState>(std::move(options), capacity);
  if (cold->options.loop) cold->pinned = cold->home = &ext::loop_at(*cold->options.loop);
  lease_if_for_registry(*cold);
  return cold;
}

/// For a spawner that is not on the new actor's `home`.
[[gnu::noinline]] void construct_at_home(ActorCell& cell, ext::FunctionRef<void()> construct,
                                         const ext::Loop& home) {
  bool begun = false;
  Wait wait(Wait::Kind::spawn, cell);
  const auto build = [&] {
    begun = true;
    // The spawner is let go before the actor can wait for anything outside its constructor.
    Activation(cell).construct([&] {
      construct();
      wait.to.store(nullptr, std::memory_order_relaxed);
    });
  };
  try {
    wait_as(owning_actor(), wait, cell, [&] { spawn_on(ext::index_of(home), build).get(); });
  } catch (...) {
    if (!begun) Activation(cell).construct([] { throw; });
    throw;
  }
}

}  // namespace

ActorCell& create_cell(const ActorOptions* options, ActorCell& (*make)()) {
  ActorList& list = local_list();
  std::unique_ptr<ColdState> cold;
  const Priority priority =
      options != nullptr && options->priority ? *options->priority : ext::RunContext::current_priority();
  if (priority != Priority::normal || (options != nullptr && !only_capacity_differs(*options))) [[unlikely]]
    cold = cold_state_for(options != nullptr ? *options : ActorOptions{}, priority);
  ActorCell& cell = make();
  cell.run = &Activation::dispatch;
  cell.lock.bias_to_caller();
  cell.cold.store(cold.release(), std::memory_order_relaxed);
  cell.mailbox().configure(options);
  add_to_list(list, cell);
  return cell;
}

void start_cell(ActorCell& cell, ext::FunctionRef<void()> construct) {
  if (ext::RunContext::current() == nullptr) [[unlikely]] {
    const ext::RunContext run_context(cell, nullptr);
    return Activation(cell).construct(construct);
  }
  const ColdState* const cold = cell.cold.load(std::memory_order_acquire);
  if (cold != nullptr && cold->home != nullptr && cold->home != ext::current_loop()) {
    return construct_at_home(cell, construct, *cold->home);
  }
  Activation(cell).construct(construct);
}

}  // namespace weft::actor_detail
