#pragma once

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include <weft/actor/ref.hpp>
#include <weft/ext/function_ref.hpp>

namespace weft {

namespace actor_detail {

/// Braces deduce nothing, so a template that takes any message is not instantiated for one that it never
/// gets.
template <class A>
concept NamesIdle = (HasBehaviour<A> || requires(A& actor) { actor.handle({Idle{}}); }) && handles<A, Idle>;

template <class A>
constexpr ActorClass describe_class() {
  static_assert(alignof(A) <= cache_line, "an actor cannot be aligned to more than 64 bytes");
  ActorClass result{type_name<A>(), state_offset<A>, state_offset<A> + sizeof(A), nullptr, nullptr,
                    nullptr,        nullptr};
  if constexpr (requires(A& actor) { actor.on_start(); }) {
    result.on_start = [](ActorCell& cell) { state_of<A>(cell).on_start(); };
  }
  if constexpr (requires(A& actor) { actor.on_stop(); }) {
    result.on_stop = [](ActorCell& cell) { state_of<A>(cell).on_stop(); };
  }
  if constexpr (!std::is_trivially_destructible_v<A>) {
    result.destroy = [](ActorCell& cell) noexcept { state_of<A>(cell).~A(); };
  }
  if constexpr (NamesIdle<A>) result.idle_ops = &envelope_ops<A, Idle, DeliveryCheckRef>;
  return result;
}

template <class A>
class CellFor final : public ActorCell {
 public:
  static ActorCell& make() {
    ActorCell& cell = *::new (ext::allocate(state_offset<A> + sizeof(A))) CellFor;
    // What the block's last use left in padding or an empty optional could pass for a reference to an actor.
    if constexpr (!std::is_trivially_destructible_v<A> && sizeof(A) <= 1024)
      std::memset(storage_of<A>(cell), 0, sizeof(A));
    return cell;
  }

  const ActorClass& actor_class() const noexcept override {
    static constexpr ActorClass described = describe_class<A>();
    return described;
  }

 private:
  CellFor() noexcept {}  // NOLINT(modernize-use-equals-default): that would have it zeroed first
};

/// Braces serve an aggregate, where not every compiler takes parentheses yet.
template <class A, class... Args>
void construct(ActorCell& cell, Args&&... args) {
  if constexpr (std::is_constructible_v<A, Args...>) {
    ::new (storage_of<A>(cell)) A(std::forward<Args>(args)...);
  } else {
    ::new (storage_of<A>(cell)) A{std::forward<Args>(args)...};
  }
}

/// Makes a cell that has one reference and is known to the runtime. Null options are the defaults.
ActorCell& create_cell(const ActorOptions* options, ActorCell& (*make)());

/// Runs the constructor, and sets the actor going. If that throws, the actor has ended.
void start_cell(ActorCell& cell, ext::FunctionRef<void()> construct);

template <class A, class... Args>
ActorRef<A> spawn_with(const ActorOptions* options, Args&&... args) {
  ActorCell& cell = create_cell(options, &CellFor<A>::make);
  ActorRef<A> actor(ext::Ref<ActorCell>::adopt(&cell));
  start_cell(cell, [&] { construct<A>(cell, std::forward<Args>(args)...); });
  return actor;
}

template <class... Args>
inline constexpr bool begins_with_options = false;
template <class First, class... Rest>
inline constexpr bool begins_with_options<First, Rest...> = std::is_same_v<std::decay_t<First>, ActorOptions>;

}  // namespace actor_detail

/// Makes an actor of `A(args...)`. The constructor runs now, as part of the caller: it may wait, and what it
/// throws comes out here. Then the actor runs `on_start()`, if it has one, and takes messages. Throws
/// `std::invalid_argument` for an option that is out of range. Loops only.
template <class A, class... Args>
ActorRef<A> spawn_actor(const ActorOptions& options, Args&&... args) {
  return actor_detail::spawn_with<A>(&options, std::forward<Args>(args)...);
}

template <class A, class... Args>
  requires(!actor_detail::begins_with_options<Args...>)
ActorRef<A> spawn_actor(Args&&... args) {
  return actor_detail::spawn_with<A>(nullptr, std::forward<Args>(args)...);
}

}  // namespace weft
