#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/actor/detail/factory.hpp>
#include <weft/actor/spawn.hpp>

namespace weft {

/// Which of a supervisor's children are restarted when one fails.
enum class Strategy : std::uint8_t {
  one_for_one,   ///< That one.
  one_for_all,   ///< All of them.
  rest_for_one,  ///< That one, and those that were started after it.
};

struct SupervisorOptions {
  std::string name{};
  Strategy strategy = Strategy::one_for_one;
  /// At one restart more than this `within` the period, the supervisor fails in turn. Its children's restarts
  /// count together, and so do one child's with the pauses between them left out of the period.
  std::size_t max_restarts = 3;
  Delay within = std::chrono::seconds(5);
  /// The pause before a restart. It doubles with each of that child's failures within the period, up to
  /// `max_backoff`.
  Delay backoff = std::chrono::milliseconds(10);
  Delay max_backoff = std::chrono::seconds(10);
  /// How long a restart waits for one child to go down or come up before it goes on to the next. An `on_stop`
  /// that takes longer is cancelled. Either is reported.
  Delay patience = std::chrono::seconds(5);
  /// Told of each failure of a child, in place of the error handler. It should not wait.
  std::function<void(const AnyActor& child, const std::exception_ptr& error)> on_failure{};
};

/// The top of a tree of supervisors has passed its limit.
struct TooManyRestarts : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Restarts actors that fail. A restart replaces the object, and keeps the reference and the messages that
/// wait; only the message whose handler threw is gone. Children that are restarted for another's sake have
/// their handlers cancelled. They go down newest first, and come up oldest first.
///
/// A supervisor that passes its limit counts as a failed child of its parent, which restarts all under it.
/// One with no parent kills all under it, and ends.
///
/// This is a copyable handle for any thread. While there is one to any part of a tree, the children live on
/// without other references; afterwards they are still supervised. `ActorOptions::restart` says whether
/// a child that is stopped or killed is restarted.
class Supervisor {
 public:
  /// Loops only.
  explicit Supervisor(SupervisorOptions options = {});

  /// As `spawn_actor`, but each start gets its own copy of `args`. Throws `ActorStopped` after `stop`.
  template <class A, class... Args>
  ActorRef<A> spawn(const ActorOptions& options, Args&&... args) const {
    static_assert((std::is_copy_constructible_v<std::decay_t<Args>> && ...),
                  "a supervised actor's arguments are copied for each restart");
    using Factory = actor_detail::FactoryFor<A, std::decay_t<Args>...>;
    return ActorRef<A>(start(options, &actor_detail::CellFor<A>::make,
                             std::make_unique<Factory>(std::forward<Args>(args)...)));
  }

  template <class A, class... Args>
    requires(!actor_detail::begins_with_options<Args...>)
  ActorRef<A> spawn(Args&&... args) const {
    return spawn<A>(ActorOptions{}, std::forward<Args>(args)...);
  }

  /// Adds a supervisor as the next child. Never waits.
  Supervisor branch(SupervisorOptions options = {}) const;

  /// Stops the children one by one, newest first. Never waits.
  void stop() const;
  /// Kills the children. Never waits.
  void kill() const;
  /// Waits until the supervisor has been stopped or killed or has given up, and all under it have ended.
  /// Throws `Deadlock`.
  Exit join() const;

  struct Group;
  struct Handle;

 private:
  Supervisor(std::shared_ptr<Handle> tree, std::shared_ptr<Group> group) noexcept
      : tree_(std::move(tree)), group_(std::move(group)) {}

  ext::Ref<actor_detail::ActorCell> start(const ActorOptions& options, actor_detail::ActorCell& (*make)(),
                                          std::unique_ptr<actor_detail::Factory> factory) const;

  std::shared_ptr<Handle> tree_;
  std::shared_ptr<Group> group_;
};

}  // namespace weft
