#include <weft/actor/supervisor.hpp>

#include <weft/combinators.hpp>

#include "actor/cold_state.hpp"
#include "supervision/tree.hpp"

namespace weft {

using actor_detail::ActorCell;
using actor_detail::signal;
using actor_detail::SupervisorTree;

/// Shared by every handle to one tree.
struct Supervisor::Handle {
  explicit Handle(ActorRef<SupervisorTree> its_tree) noexcept : tree(std::move(its_tree)) {}
  ~Handle() { signal<SupervisorTree>(tree.cell(), SupervisorTree::LastHandleGone{}); }
  const ActorRef<SupervisorTree> tree;
};

Supervisor::Supervisor(SupervisorOptions options)
    : group_(std::make_shared<Group>(std::move(options), nullptr)) {
  tree_ =
      std::make_shared<Handle>(spawn_actor<SupervisorTree>(ActorOptions{.name = group_->title()}, group_));
}

Supervisor Supervisor::branch(SupervisorOptions options) const {
  return {tree_, std::make_shared<Group>(std::move(options), group_)};
}

ext::Ref<ActorCell> Supervisor::start(const ActorOptions& options, ActorCell& (*make)(),
                                      std::unique_ptr<actor_detail::Factory> factory) const {
  const actor_detail::Factory& own_factory = *factory;
  auto supervised = std::make_unique<actor_detail::Supervised>();
  supervised->notify = [](ActorCell& tree, ActorCell& child, std::exception_ptr& error) {
    SupervisorTree::Failed failed{AnyActor(ext::Ref<ActorCell>::share(&child)),
                                  std::exchange(error, nullptr)};
    const bool heard = signal<SupervisorTree>(tree, std::move(failed));
    if (!heard) error = failed.error;  // NOLINT(bugprone-use-after-move): a refused message stays
    return heard;
  };
  supervised->supervisor = ext::Ref<ActorCell>::share(&tree_->tree.cell());
  supervised->factory = std::move(factory);

  auto child = ext::Ref<ActorCell>::adopt(&actor_detail::create_cell(&options, make));
  start_cell(*child, [&] {
    {
      const ext::BiasedGuard guard(child->lock);
      cold_state_of(*child).supervised = std::move(supervised);
    }
    if (group_->closed() ||
        !signal<SupervisorTree>(tree_->tree.cell(),
                                SupervisorTree::Adopt{group_, group_->next_path(), AnyActor(child)})) {
      throw ActorStopped(group_->title() + " has stopped");
    }
    own_factory.build(*child);
  });
  return child;
}

void Supervisor::stop() const {
  group_->close();
  signal<SupervisorTree>(tree_->tree.cell(), SupervisorTree::Close{group_, {ExitReason::stopped}});
}

void Supervisor::kill() const {
  group_->close();
  signal<SupervisorTree>(tree_->tree.cell(), SupervisorTree::Close{group_, {ExitReason::killed}});
}

Exit Supervisor::join() const {
  const Supervisor kept = *this;
  std::vector<Future<>> closings;
  std::vector<Future<Exit>> ends;
  for (const Group* group = group_.get(); group != nullptr; group = group->parent.get()) {
    closings.push_back(group->refusing.future());
    ends.push_back(group->ended.future());
  }
  race(closings);
  // Joining each child shows the wait to the deadlock detector.
  try {
    for (const AnyActor& child : kept.tree_->tree.ask(SupervisorTree::Remaining{kept.group_})) child.join();
  } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): the runtime has ended the tree
  }
  return race(ends);
}

}  // namespace weft
