#pragma once

#include <cstddef>
#include <vector>

#include <weft/actor/errors.hpp>
#include <weft/actor/options.hpp>
#include <weft/waiter.hpp>

namespace weft::actor_detail {

/// Sends each actor a copy: first those that have room, then the others as `send` does. Actors that have
/// stopped, or reject it, are passed over. Returns how many accepted it.
template <class Reference, class M>
std::size_t fan_out(const std::vector<Reference>& actors, const M& message) {
  std::size_t accepted = 0;
  std::vector<const Reference*> full;
  checkpoint();
  for (const Reference& actor : actors) {
    const SendResult result = actor.try_send(message);
    if (result) ++accepted;
    if (result.full()) full.push_back(&actor);
  }
  for (const Reference* actor : full) {
    try {
      actor->send(message);
      ++accepted;
    } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): the count says so
    } catch (const MailboxFull&) {   // NOLINT(bugprone-empty-catch): and so do the actor's stats
    }
  }
  return accepted;
}

}  // namespace weft::actor_detail
