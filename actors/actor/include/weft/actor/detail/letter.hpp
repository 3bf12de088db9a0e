// A message in a mailbox, and how it is handed to its handler.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/actor/detail/ask.hpp>
#include <weft/actor/detail/cell.hpp>
#include <weft/actor/detail/handler.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/ref.hpp>

namespace weft {

/// What a message counts against `capacity_bytes`: its `bytes()` if it has that, else the size of its items
/// if it is a string or a vector, else its own size. It must give the same each time, and not throw.
template <class M>
std::size_t message_bytes(const M& message) noexcept {
  if constexpr (requires { std::size_t{message.bytes()}; }) {
    return message.bytes();
  } else if constexpr (requires { message.size() * sizeof(*message.data()); }) {
    return message.size() * sizeof(*message.data());
  } else {
    return sizeof(M);
  }
}

}  // namespace weft

namespace weft::actor_detail {

/// Comes with a message that the runtime sends, and has the last word on it.
struct Ticket : ext::Counted {
  /// Called just before the handler. False if the message is no longer wanted.
  virtual bool redeem() noexcept = 0;
};

// What rides with a message is one of these, or an `AskHold`.
struct NoRider {};
using TicketHold = ext::Ref<Ticket>;

template <class M>
concept Urgent = requires { requires std::bool_constant<M::urgent>::value; };

/// A message lies in the record if it is small and cheap to move, and else in a block of its own.
template <class M>
concept Boxed = sizeof(M) > Chunk::largest / 4 || alignof(M) > alignof(Record) ||
                !std::is_nothrow_move_constructible_v<M>;

template <class M>
struct Held {
  explicit Held(M&& from) noexcept : value(std::move(from)) {}
  M& get() noexcept { return value; }
  M value;
};

template <Boxed M>
struct Held<M> {
  struct Box : ext::Pooled {
    explicit Box(M&& from) : value(std::move(from)) {}
    M value;
  };
  explicit Held(M&& from) : box(new Box(std::move(from))) {}
  M& get() noexcept { return box->value; }
  std::unique_ptr<Box> box;
};

/// Its layout does not depend on the actor, so a `Recipient` needs only the operations.
template <class M, class Rider>
struct Letter : Record {
  [[gnu::always_inline]] Letter(const RecordOps& its_ops, M& message, Rider& its_rider)
      : Record{&its_ops, Context::current()}, held(std::move(message)), rider(std::move(its_rider)) {
    if constexpr (std::is_same_v<Rider, AskHold>) rider->posted.store(true, std::memory_order_relaxed);
  }

  static Letter& of(Record& record) noexcept { return static_cast<Letter&>(record); }
  static void destroy(Record& record) noexcept { of(record).~Letter(); }
  static void* message(Record& record) noexcept {
    return static_cast<void*>(std::addressof(of(record).held.get()));
  }
  static std::size_t bytes(const void* message) noexcept {
    return weft::message_bytes(*static_cast<const M*>(message));
  }
  static AskHold* ask(Record& record) noexcept {
    if constexpr (std::is_same_v<Rider, AskHold>) return &of(record).rider;
    return nullptr;
  }

  Held<M> held;
  [[no_unique_address]] Rider rider;
};

/// A message that is still its sender's, with the means to move it into a record.
struct Draft {
  template <class M, class Rider>
  Draft(const RecordOps& its_ops, M& its_message, Rider& its_rider) noexcept
      : ops(its_ops),
        message(static_cast<void*>(std::addressof(its_message))),
        bytes(weft::message_bytes(its_message)),
        rider(&its_rider),
        build(&build_as<M, Rider>) {}

  template <class M, class Rider>
  static void build_as(const Draft& draft, void* place) {
    ::new (place)
        Letter<M, Rider>(draft.ops, *static_cast<M*>(draft.message), *static_cast<Rider*>(draft.rider));
  }

  const RecordOps& ops;
  void* message;
  std::size_t bytes;
  void* rider;
  void (*build)(const Draft&, void* place);
};

/// Sets aside the message that is being delivered. Throws `StashFull`.
void stash(Cell& cell, const Draft& draft);

template <class A, class M, class Rider, class... State>
void call_handler(Cell& cell, M& message, Rider& rider, State&... state) {
  using R = ReplyIn<A, M, State...>;
  A& actor = state_of<A>(cell);
  if constexpr (std::is_same_v<Rider, TicketHold>) {
    if (!rider->redeem()) return;
  }
  if constexpr (!std::is_same_v<Rider, AskHold>) {
    if constexpr (Returns<A, M, State...>) {
      static_cast<void>(actor.handle(state..., std::move(message)));
    } else {
      actor.handle(state..., std::move(message), Reply<R>());
    }
  } else if constexpr (Returns<A, M, State...>) {
    auto& ask = static_cast<AskFor<R>&>(*rider.release());
    std::exception_ptr error;
    try {
      ask.slot.fill([&]() -> R { return actor.handle(state..., std::move(message)); });
    } catch (...) {
      error = handler_error(cell);
    }
    ask.conclude(cell, std::move(error));
  } else {
    // The record keeps a hold, so that an exception is not outrun by the `Reply` that it unwinds.
    rider->share();
    std::exception_ptr error;
    try {
      actor.handle(state..., std::move(message), Reply<R>(AskHold(rider.get())));
    } catch (...) {
      error = handler_error(cell);
    }
    if (error) rider.release()->conclude(cell, std::move(error));
  }
}

template <class A, class M>
concept MayStash = requires(A& actor, const M& message) { actor.should_stash(message); };

template <class A, class M, class Rider>
void route(Cell& cell, Letter<M, Rider>& letter) {
  const ContextGuard context(letter.context);
  M& message = letter.held.get();
  [[maybe_unused]] A& actor = state_of<A>(cell);
  [[maybe_unused]] const auto set_aside = [&] { stash(cell, Draft(*letter.ops, message, letter.rider)); };

  if constexpr (MayStash<A, M>) {
    if (actor.should_stash(std::as_const(message))) return set_aside();
  }
  if constexpr (HasBehaviour<A>) {
    std::visit(
        [&]<class State>(State& state) {
          if constexpr (HandlesIn<A, M, State>) {
            call_handler<A>(cell, message, letter.rider, state);
          } else if constexpr (HandlesIn<A, M>) {
            call_handler<A>(cell, message, letter.rider);
          } else {
            set_aside();
          }
        },
        actor.behaviour.settle());
  } else {
    call_handler<A>(cell, message, letter.rider);
  }
}

template <class A, class M, class Rider>
std::size_t deliver(Cell& cell, Record& record) {
  struct Destroy {
    ~Destroy() { Letter<M, Rider>::destroy(record); }
    Record& record;
  } const destroy{record};
  route<A>(cell, Letter<M, Rider>::of(record));
  return sizeof(Letter<M, Rider>);
}

template <class M, class Rider, class L = Letter<M, Rider>>
constexpr RecordOps ops_with(std::size_t (*deliver)(Cell&, Record&)) noexcept {
  return {deliver,   &L::destroy,    &L::message, &L::ask,  &L::bytes,
          typeid(M), type_name<M>(), sizeof(L),   Urgent<M>};
}

template <class A, class M, class Rider>
inline constexpr RecordOps record_ops = ops_with<M, Rider>(&deliver<A, M, Rider>);

}  // namespace weft::actor_detail
