#include <weft/actor/behaviour.hpp>

#include "actor/frame.hpp"
#include "actor/mailbox.hpp"

namespace weft {

void actor_detail::stash(Cell& cell, const Draft& draft) {
  Chain letter;
  letter.push_back(seal(draft));
  ext::BiasedGuard guard(cell.lock);
  Extra& extra = extra_of(cell);
  if (extra.stats.stashed < extra.options.stash_capacity) {
    ++extra.stats.stashed;
    return extra.stash.push_back(letter.pop_front());
  }
  guard.unlock();
  bury(cell, letter, DeadLetter::Reason::dropped);
  throw StashFull("more than " + std::to_string(extra.options.stash_capacity) +
                  " messages were set aside: raise stash_capacity");
}

void this_actor::unstash() {
  actor_detail::Cell& cell = actor_detail::current_actor("this_actor::unstash");
  ext::BiasedGuard guard(cell.lock);
  actor_detail::Extra* const extra = find_extra(cell);
  if (extra == nullptr || extra->stash.empty()) return;
  extra->replay.prepend(extra->stash);
  alert(cell, guard);
}

}  // namespace weft
