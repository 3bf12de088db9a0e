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

/// Attached to a message that the runtime sends, to decide whether it is still delivered.
struct DeliveryCheck : ext::Counted {
  /// Called just before the handler. False if the message is no longer wanted.
  virtual bool still_wanted() noexcept = 0;
};

// An envelope's attachment is one of these, or an `AskRef`.
struct NoAttachment {};
using DeliveryCheckRef = ext::Ref<DeliveryCheck>;

template <class M>
concept Urgent = requires { requires std::bool_constant<M::urgent>::value; };

/// A message lies in the envelope if it is small and cheap to move, and else in a block of its own.
template <class M>
concept Boxed = sizeof(M) > Chunk::largest / 4 || alignof(M) > alignof(Envelope) ||
                !std::is_nothrow_move_constructible_v<M>;

template <class M>
struct Payload {
  explicit Payload(M&& from) noexcept : value(std::move(from)) {}
  M& get() noexcept { return value; }
  M value;
};

template <Boxed M>
struct Payload<M> {
  struct Box : ext::Pooled {
    explicit Box(M&& from) : value(std::move(from)) {}
    M value;
  };
  explicit Payload(M&& from) : box(new Box(std::move(from))) {}
  M& get() noexcept { return box->value; }
  std::unique_ptr<Box> box;
};

/// Its layout does not depend on the actor, so a `Recipient` needs only the operations.
template <class M, class Attachment>
struct EnvelopeFor : Envelope {
  [[gnu::always_inline]] EnvelopeFor(const EnvelopeOps& its_ops, M& message, Attachment& its_attachment)
      : Envelope{&its_ops, Context::current()},
        held(std::move(message)),
        attachment(std::move(its_attachment)) {
    if constexpr (std::is_same_v<Attachment, AskRef>)
      attachment->posted.store(true, std::memory_order_relaxed);
  }

  static EnvelopeFor& of(Envelope& envelope) noexcept { return static_cast<EnvelopeFor&>(envelope); }
  static void destroy(Envelope& envelope) noexcept { of(envelope).~EnvelopeFor(); }
  static void* message(Envelope& envelope) noexcept {
    return static_cast<void*>(std::addressof(of(envelope).held.get()));
  }
  static std::size_t bytes(const void* message) noexcept {
    return weft::message_bytes(*static_cast<const M*>(message));
  }
  static AskRef* ask(Envelope& envelope) noexcept {
    if constexpr (std::is_same_v<Attachment, AskRef>) return &of(envelope).attachment;
    return nullptr;
  }

  Payload<M> held;
  [[no_unique_address]] Attachment attachment;
};

/// A message that is still its sender's, with the means to move it into an envelope.
struct PendingSend {
  template <class M, class Attachment>
  PendingSend(const EnvelopeOps& its_ops, M& its_message, Attachment& its_attachment) noexcept
      : ops(its_ops),
        message(static_cast<void*>(std::addressof(its_message))),
        bytes(weft::message_bytes(its_message)),
        attachment(&its_attachment),
        build(&build_as<M, Attachment>) {}

  template <class M, class Attachment>
  static void build_as(const PendingSend& pending, void* place) {
    ::new (place) EnvelopeFor<M, Attachment>(pending.ops, *static_cast<M*>(pending.message),
                                             *static_cast<Attachment*>(pending.attachment));
  }

  const EnvelopeOps& ops;
  void* message;
  std::size_t bytes;
  void* attachment;
  void (*build)(const PendingSend&, void* place);
};

/// Sets aside the message that is being delivered. Throws `StashFull`.
void stash(ActorCell& cell, const PendingSend& pending);

template <class A, class M, class Attachment, class... State>
void call_handler(ActorCell& cell, M& message, Attachment& attachment, State&... state) {
  using R = ReplyIn<A, M, State...>;
  A& actor = state_of<A>(cell);
  if constexpr (std::is_same_v<Attachment, DeliveryCheckRef>) {
    if (!attachment->still_wanted()) return;
  }
  if constexpr (!std::is_same_v<Attachment, AskRef>) {
    if constexpr (Returns<A, M, State...>) {
      static_cast<void>(actor.handle(state..., std::move(message)));
    } else {
      actor.handle(state..., std::move(message), Reply<R>());
    }
  } else if constexpr (Returns<A, M, State...>) {
    auto& ask = static_cast<AskFor<R>&>(*attachment.release());
    std::exception_ptr error;
    try {
      ask.slot.fill([&]() -> R { return actor.handle(state..., std::move(message)); });
    } catch (...) {
      error = handler_error(cell);
    }
    ask.conclude(cell, std::move(error));
  } else {
    // The envelope keeps a reference, so that an exception is not outrun by the `Reply` that it unwinds.
    attachment->share();
    std::exception_ptr error;
    try {
      actor.handle(state..., std::move(message), Reply<R>(AskRef(attachment.get())));
    } catch (...) {
      error = handler_error(cell);
    }
    if (error) attachment.release()->conclude(cell, std::move(error));
  }
}

template <class A, class M>
concept MayStash = requires(A& actor, const M& message) { actor.should_stash(message); };

template <class A, class M, class Attachment>
void route(ActorCell& cell, EnvelopeFor<M, Attachment>& chunk) {
  const ContextGuard context(chunk.context);
  M& message = chunk.held.get();
  [[maybe_unused]] A& actor = state_of<A>(cell);
  [[maybe_unused]] const auto set_aside = [&] {
    stash(cell, PendingSend(*chunk.ops, message, chunk.attachment));
  };

  if constexpr (MayStash<A, M>) {
    if (actor.should_stash(std::as_const(message))) return set_aside();
  }
  if constexpr (HasBehaviour<A>) {
    std::visit(
        [&]<class State>(State& state) {
          if constexpr (HandlesIn<A, M, State>) {
            call_handler<A>(cell, message, chunk.attachment, state);
          } else if constexpr (HandlesIn<A, M>) {
            call_handler<A>(cell, message, chunk.attachment);
          } else {
            set_aside();
          }
        },
        actor.behaviour.settle());
  } else {
    call_handler<A>(cell, message, chunk.attachment);
  }
}

template <class A, class M, class Attachment>
std::size_t deliver(ActorCell& cell, Envelope& envelope) {
  struct Destroy {
    ~Destroy() { EnvelopeFor<M, Attachment>::destroy(envelope); }
    Envelope& envelope;
  } const destroy{envelope};
  route<A>(cell, EnvelopeFor<M, Attachment>::of(envelope));
  return sizeof(EnvelopeFor<M, Attachment>);
}

template <class M, class Attachment, class L = EnvelopeFor<M, Attachment>>
constexpr EnvelopeOps ops_with(std::size_t (*deliver)(ActorCell&, Envelope&)) noexcept {
  return {deliver,   &L::destroy,    &L::message, &L::ask,  &L::bytes,
          typeid(M), type_name<M>(), sizeof(L),   Urgent<M>};
}

template <class A, class M, class Attachment>
inline constexpr EnvelopeOps envelope_ops = ops_with<M, Attachment>(&deliver<A, M, Attachment>);

}  // namespace weft::actor_detail
