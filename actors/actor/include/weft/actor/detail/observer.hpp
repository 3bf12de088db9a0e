#pragma once

#include <weft/actor/any_actor.hpp>
#include <weft/ext/list.hpp>

namespace weft::actor_detail {

/// Told once that an actor has ended, on that actor's thread and under no lock. It must not wait.
class Observer : public ext::Link<Observer> {
 public:
  virtual void ended(const AnyActor& actor, const Exit& exit) noexcept = 0;

 protected:
  Observer() = default;
  ~Observer() = default;
};

/// If the actor has ended already, the observer is told before this returns. Any thread.
void observe(ActorCell& cell, Observer& observer);

/// False if the observer has been told, or is about to be. Any thread.
bool unobserve(ActorCell& cell, Observer& observer) noexcept;

}  // namespace weft::actor_detail
