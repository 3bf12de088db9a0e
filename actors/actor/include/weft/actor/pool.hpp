#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/actor/detail/fan_out.hpp>
#include <weft/actor/spawn.hpp>
#include <weft/runtime.hpp>

namespace weft {

/// How a pool picks a worker. Those that have stopped are passed over.
enum class Routing : std::uint8_t {
  round_robin,   ///< Each in turn, for the senders of one loop.
  least_loaded,  ///< One with nothing to do, or else the one with the fewest messages.
};

namespace actor_detail {

/// How many messages the actor has yet to finish, or the largest number if it takes no more.
std::size_t load_of(const ActorCell& cell) noexcept;

}  // namespace actor_detail

/// Workers of one class behind one copyable handle. Sending follows the rules of `ActorRef`. Any thread.
template <class A>
class ActorPool {
 public:
  /// Throws `std::invalid_argument` if there are no workers.
  explicit ActorPool(std::vector<ActorRef<A>> workers, Routing routing = Routing::round_robin)
      : shared_(std::make_shared<Shared>(std::move(workers), routing)) {}

  template <class M>
  void send(M message) const {
    next().send(std::move(message));
  }

  template <class M>
  SendResult try_send(M&& message) const {
    return next().try_send(std::forward<M>(message));
  }

  template <class M>
  auto ask(M message) const {
    return next().ask(std::move(message));
  }

  /// Sends every worker a copy, those with room first, and returns how many accepted it. If the caller is
  /// cancelled, some may have it.
  template <class M>
  std::size_t broadcast(const M& message) const {
    const std::shared_ptr<Shared> kept = shared_;
    return actor_detail::fan_out(kept->workers, message);
  }

  /// The worker for a key, which is always the same one. So one sender's messages for a key stay in order.
  template <class Key>
  const ActorRef<A>& by_key(const Key& key) const {
    using Text = std::string_view;
    using Hashed = std::conditional_t<std::is_convertible_v<const Key&, Text>, Text, Key>;
    // An integer is its own hash, and keys that are multiples of the size would all meet.
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return workers()[(std::hash<Hashed>{}(key)*golden_ratio >> 32) * size() >> 32];
  }

  /// The worker that the routing picks now.
  const ActorRef<A>& next() const {
    constexpr std::size_t stopped = SIZE_MAX;
    const bool weighs = shared_->routing == Routing::least_loaded;
    const std::size_t thread = ext::thread_number();
    std::atomic<std::size_t>& turn = shared_->turns[thread % shared_->turns.size()].next;
    const ActorRef<A>* best = &workers().front();
    std::size_t least = stopped;
    const std::size_t first = thread + turn.fetch_add(1, std::memory_order_relaxed);
    for (std::size_t tried = 0; tried < size() && least != 0; ++tried) {
      const ActorRef<A>& worker = workers()[(first + tried) % size()];
      const std::size_t load = weighs ? actor_detail::load_of(worker.cell()) : worker.alive() ? 0 : stopped;
      if (load < least) std::tie(best, least) = std::pair(&worker, load);
      // Or the next one would get the share of one that has stopped, on top of its own.
      if (load == stopped) turn.fetch_add(1, std::memory_order_relaxed);
    }
    return *best;
  }

  const std::vector<ActorRef<A>>& workers() const noexcept { return shared_->workers; }
  std::size_t size() const noexcept { return workers().size(); }

  /// Each does to every worker what it does to an actor.
  void stop() const {
    for (const AnyActor& worker : workers()) worker.stop();
  }
  void kill() const {
    for (const AnyActor& worker : workers()) worker.kill();
  }
  void join() const {
    const std::shared_ptr<Shared> kept = shared_;
    for (const AnyActor& worker : kept->workers) worker.join();
  }

 private:
  struct alignas(detail::cache_line) Turn {
    std::atomic<std::size_t> next{0};  ///< It publishes nothing, so it is relaxed.
  };

  struct Shared {
    Shared(std::vector<ActorRef<A>> its_workers, Routing its_routing)
        : workers(std::move(its_workers)), routing(its_routing) {
      if (workers.empty()) throw std::invalid_argument("a pool of actors needs at least one");
    }
    const std::vector<ActorRef<A>> workers;
    const Routing routing;
    /// Each loop goes round by itself, so that none writes to another's cache line.
    std::vector<Turn> turns = std::vector<Turn>(ext::current_loop() != nullptr ? this_loop::count() : 1);
  };

  std::shared_ptr<Shared> shared_;
};

struct ActorPoolOptions {
  /// Zero means one worker for each loop.
  std::size_t size = 0;
  Routing routing = Routing::round_robin;
  ActorOptions worker{};
};

/// A pool of `A(args...)`, each with its own copies, as by `spawn_actor`. For workers that are restarted,
/// spawn them with a `Supervisor` and construct the `ActorPool` from those.
template <class A, class... Args>
ActorPool<A> spawn_pool(const ActorPoolOptions& options, const Args&... args) {
  std::vector<ActorRef<A>> workers(options.size != 0 ? options.size : this_loop::count());
  for (ActorRef<A>& worker : workers)
    worker = spawn_actor<A>(options.worker, std::decay_t<const Args&>(args)...);
  return ActorPool<A>(std::move(workers), options.routing);
}

}  // namespace weft
