// An ask whose handler the asker runs itself. See `activation.hpp`.
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include <weft/actor/detail/envelope.hpp>

namespace weft::actor_detail {

/// The handler's result is all that can become of the message, and both fit on a stack.
template <class A, class M>
concept AnswersDirectly = Returns<A, M> && !HasBehaviour<A> && !MayStash<A, M> && sizeof(M) <= 2048 &&
                          sizeof(ext::Slot<ReplyOf<A, M>>) <= 2048;

/// On the asker's stack, which the handler's side must leave alone once it is `detached`.
struct DirectAsk {
  /// On the handler's stack.
  struct Responder {
    bool detached = false;
    AskRef ask;  ///< Where the reply goes then. Empty if the asker has no memory for it.
  };

  /// Returns when the handler has, or waits, or if the actor is not free.
  void attempt() noexcept;

  /// For a handler that is waiting: gives it `ask`, and waits for that.
  void await(Ask& ask, Waiter& waiter);

  ActorCell& cell;
  void (*call_handler)(DirectAsk&) noexcept;
  ext::Owner* asker;
  Responder* responder = nullptr;  ///< Null if the actor was not free.
  bool answered = false;
  std::exception_ptr error{};
};

template <class A, class M, class R = ReplyOf<A, M>>
struct DirectAskFor : DirectAsk {
  DirectAskFor(ActorCell& its_cell, M& its_message, ext::Owner* its_asker) noexcept
      : DirectAsk{its_cell, &call, its_asker}, message(its_message) {}

  /// The outcome, if there was a `responder`.
  R finish() {
    if (!answered) [[unlikely]]
      return await_reply();
    if (error) [[unlikely]]
      std::rethrow_exception(std::move(error));
    return result.take();
  }

  M& message;
  ext::Slot<R> result;

 private:
  static void call(DirectAsk& pending) noexcept {
    auto& self = static_cast<DirectAskFor&>(pending);
    ActorCell& actor = self.cell;
    Responder own;
    self.responder = &own;
    ext::Slot<R> value;
    std::exception_ptr failure;
    try {
      value.fill([&]() -> R {
        M moved(std::move(self.message));
        return state_of<A>(actor).handle(std::move(moved));
      });
      const auto take = [&]() -> R { return value.take(); };
      if (!own.detached) [[likely]] {
        self.result.fill(take);
      } else if (own.ask) {
        static_cast<AskFor<R>&>(*own.ask).slot.fill(take);
      }
    } catch (...) {
      failure = handler_error(actor);
    }
    if (!own.detached) [[likely]] {
      self.error = std::move(failure);
      self.answered = true;
    } else if (own.ask) {
      own.ask.release()->conclude(actor, std::move(failure));
    }
  }

  [[gnu::noinline]] R await_reply() {
    responder->detached = true;
    Waiter waiter({"a reply", &cell});
    const std::unique_ptr<AskFor<R>, LeaveAsk> ask(new AskFor<R>(cell, waiter));
    await(*ask, waiter);
    return ask->slot.take();
  }
};

}  // namespace weft::actor_detail
