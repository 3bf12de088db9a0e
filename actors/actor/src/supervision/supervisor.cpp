#include <weft/actor/supervisor.hpp>

#include <weft/combinators.hpp>

#include "actor/extra.hpp"
#include "supervision/tree.hpp"

namespace weft {

using actor_detail::Cell;
using actor_detail::signal;
using actor_detail::Tree;

/// Shared by every handle to one tree.
struct Supervisor::Handle {
  explicit Handle(ActorRef<Tree> its_tree) noexcept : tree(std::move(its_tree)) {}
  ~Handle() { signal<Tree>(tree.cell(), Tree::LastHandleGone{}); }
  const ActorRef<Tree> tree;
};

Supervisor::Supervisor(SupervisorOptions options)
    : group_(std::make_shared<Group>(std::move(options), nullptr)) {
  tree_ = std::make_shared<Handle>(spawn_actor<Tree>(ActorOptions{.name = group_->title()}, group_));
}

Supervisor Supervisor::branch(SupervisorOptions options) const {
  return {tree_, std::make_shared<Group>(std::move(options), group_)};
}

ext::Ref<Cell> Supervisor::start(const ActorOptions& options, Cell& (*make)(),
                                 std::unique_ptr<actor_detail::Recipe> recipe) const {
  const actor_detail::Recipe& first_life = *recipe;
  auto supervised = std::make_unique<actor_detail::Supervised>();
  supervised->notify = [](Cell& tree, Cell& child, std::exception_ptr& error) {
    Tree::Failed failed{AnyActor(ext::Ref<Cell>::share(&child)), std::exchange(error, nullptr)};
    const bool heard = signal<Tree>(tree, std::move(failed));
    if (!heard) error = failed.error;  // NOLINT(bugprone-use-after-move): a refused message stays
    return heard;
  };
  supervised->supervisor = ext::Ref<Cell>::share(&tree_->tree.cell());
  supervised->recipe = std::move(recipe);

  auto child = ext::Ref<Cell>::adopt(&actor_detail::create_cell(&options, make));
  start_cell(*child, [&] {
    {
      const ext::BiasedGuard guard(child->lock);
      extra_of(*child).supervised = std::move(supervised);
    }
    if (group_->closed() ||
        !signal<Tree>(tree_->tree.cell(), Tree::Adopt{group_, group_->next_path(), AnyActor(child)})) {
      throw ActorStopped(group_->title() + " has stopped");
    }
    first_life.build(*child);
  });
  return child;
}

void Supervisor::stop() const {
  group_->close();
  signal<Tree>(tree_->tree.cell(), Tree::Close{group_, {ExitReason::stopped}});
}

void Supervisor::kill() const {
  group_->close();
  signal<Tree>(tree_->tree.cell(), Tree::Close{group_, {ExitReason::killed}});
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
    for (const AnyActor& child : kept.tree_->tree.ask(Tree::Remaining{kept.group_})) child.join();
  } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): the runtime has ended the tree
  }
  return race(ends);
}

}  // namespace weft
