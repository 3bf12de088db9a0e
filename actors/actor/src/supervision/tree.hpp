// A whole tree of supervisors is one actor. So a supervisor that fails loses nothing, and the references to
// all under it stay good.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <weft/actor/supervisor.hpp>
#include <weft/future.hpp>

#include "supervision/restart_history.hpp"

namespace weft {

namespace actor_detail {

/// The numbers of a node's ancestors, and its own. Numbers rise with time, so the order of paths is the order
/// of starting, and all under a node lie together.
using Path = std::vector<std::uint64_t>;

}  // namespace actor_detail

/// One supervisor.
struct Supervisor::Group {
  Group(SupervisorOptions its_options, std::shared_ptr<Group> its_parent)
      : options(std::move(its_options)),
        parent(std::move(its_parent)),
        path(parent ? parent->next_path() : actor_detail::Path{}) {}

  /// Any thread. The count publishes nothing, since the tree acts on messages alone.
  actor_detail::Path next_path() {
    actor_detail::Path next = path;
    next.push_back(children_.fetch_add(1, std::memory_order_relaxed));
    return next;
  }
  void close() const { refusing.set_value(); }
  bool closed() const {
    const Group* group = this;
    while (group != nullptr && !group->refusing.future().done()) group = group->parent.get();
    return group != nullptr;
  }
  std::string title() const { return options.name.empty() ? "the supervisor" : "supervisor " + options.name; }

  const SupervisorOptions options;
  const std::shared_ptr<Group> parent;
  const actor_detail::Path path;
  const Promise<> refusing;  ///< It takes no more children.
  const Promise<Exit> ended;

  // Only the tree's actor uses these.
  actor_detail::RestartHistory restarts;  ///< Of all its children together. This clock never stops.
  actor_detail::RestartHistory failures;  ///< Its own, as a child of its parent.
  std::optional<Exit> closing;            ///< How it will end, once it has acted on `close`.

 private:
  std::atomic<std::uint64_t> children_{0};
};

namespace actor_detail {

class SupervisorTree {
 public:
  using Group = Supervisor::Group;

  // Each is a signal: it needs no room.
  struct Adopt {
    std::shared_ptr<Group> group;
    Path path;
    AnyActor child;
  };
  struct Failed {
    AnyActor child;
    std::exception_ptr error;
  };
  struct Close {
    std::shared_ptr<Group> group;
    Exit exit;
  };
  struct LastHandleGone {};

  /// Asks for the children under a supervisor.
  struct Remaining {
    std::shared_ptr<Group> group;
  };

  explicit SupervisorTree(std::shared_ptr<Group> root) noexcept : root_(std::move(root)) {}
  SupervisorTree(const SupervisorTree&) = delete;
  SupervisorTree& operator=(const SupervisorTree&) = delete;
  /// An `on_stop` would have the runtime's end stop the children before actors that may still send to them.
  ~SupervisorTree();

  void handle(Adopt adopt);
  void handle(const Failed& failed);
  void handle(const Close& close);
  void handle(LastHandleGone);
  std::vector<AnyActor> handle(const Remaining& remaining);
  void handle(const Down& down);

 private:
  /// For the children that are `between(first, last)`.
  struct RestartRequest {
    Path first;
    Path last;
    Delay pause;
    Delay patience;
    std::uint64_t adoptions;  ///< The tree's count at the time.
  };

  /// Children that are being restarted together.
  struct RestartPlan {
    /// Whether it does all that a later failure asks for, so that children that fail together share it.
    bool covers(const RestartRequest& later) const;

    RestartRequest request;
    std::map<Path, AnyActor> children{};  ///< Those that have not come up again.
    std::vector<std::pair<Path, AnyActor>> in_order{};
    std::size_t left_to_stop = 0;  ///< The first so many of `in_order`.
    Future<> task{};
  };

  struct Child {
    std::shared_ptr<Group> group;
    WeakCell cell;
    AnyActor kept;  ///< While the tree has handles.
    std::weak_ptr<RestartPlan> restart;
    RestartHistory failures{};
  };

  using Children = std::map<Path, Child>;

  /// The children from the node at `first` to the end of the node at `last`.
  std::vector<Children::iterator> between(const Path& first, const Path& last);
  std::vector<AnyActor> newest_first(const Group& group);
  void restart(const Child& failed, RestartRequest request);
  std::shared_ptr<RestartPlan> plan_restart(RestartRequest request);
  void carry_out(RestartPlan& plan);
  void forget_restarts(Group& group);
  void announce_end(const Group& group);

  const std::shared_ptr<Group> root_;
  Children children_;
  std::unordered_map<const ActorCell*, Children::iterator> by_cell_;
  std::uint64_t adoptions_ = 0;
};

}  // namespace actor_detail

}  // namespace weft
