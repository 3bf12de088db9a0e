// What an entity's handlers and hooks can do. Elsewhere these throw `std::logic_error`. A handler's changes
// are one transaction: they are stored together when it returns, and not at all if it throws. Only `sync`
// waits.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>

#include <weft/entities/ref.hpp>

namespace weft::entities {

namespace detail {
void add_event(std::type_index entity, const Payload& event);
void add_reminder(std::type_index entity, std::string_view name, Delay delay, bool repeats,
                  const Payload& message);
std::shared_ptr<Kind> kind_of_class(std::type_index entity);
}  // namespace detail

/// `persist(this, event)` records one of the class's `Events`, and calls the entity's `apply` with it.
template <class A, class Event>
void persist(A* entity, const Event& event) {
  static_assert(std::is_constructible_v<typename A::Events, std::in_place_type_t<Event>, const Event&>,
                "the entity's `using Events = std::variant<...>` lacks this event");
  detail::add_event(typeid(A), detail::Encoded(event).payload());
  entity->apply(event);
}

/// Has the entity sent `message` after `delay`, also if the process is restarted meanwhile. It replaces the
/// reminder of that name. An entity has 1,000 reminders at most.
template <class A, class M>
void remind(const A* /*entity*/, std::string_view name, Delay delay, const M& message) {
  if constexpr (detail::check_message<A, M>())
    detail::add_reminder(typeid(A), name, delay, false, detail::Encoded(message).payload());
}

/// As `remind`, once in each `period`. Those that fall due while no process runs count as one.
template <class A, class M>
void remind_every(const A* /*entity*/, std::string_view name, Delay period, const M& message) {
  if constexpr (detail::check_message<A, M>())
    detail::add_reminder(typeid(A), name, period, true, detail::Encoded(message).payload());
}

void cancel_reminder(std::string_view name);

/// The calling entity's key. Its constructor and `apply` may ask too.
const std::string& key();

/// The entities of class `A` in the calling entity's host: `all<Account>()["bob"].send(Deposit{5})`.
template <class A>
Entities<A> all() {
  return Entities<A>(detail::kind_of_class(typeid(A)));
}

/// Deletes the calling entity, as `Ref::erase` does, when the handler returns. What the handler has sent is
/// still delivered.
void erase();

/// Stores what the handler has done so far, and waits until that is on disk. Call it before anything that the
/// world can see, such as a send to a plain actor. An ask to another entity calls it. A later exception does
/// not undo it.
void sync();

}  // namespace weft::entities
