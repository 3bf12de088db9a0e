#include <weft/actor/dead_letters.hpp>

#include <memory>

#include <weft/errors.hpp>

#include "actor/inspect.hpp"
#include "actor/mailbox.hpp"
#include "actor/shutdown.hpp"

namespace weft {

namespace {

/// It is shared, so that a call under way outlives a change of handler.
struct Hook {
  ext::SpinLock lock;
  std::shared_ptr<const DeadLetterHandler> handler;
};

/// Never destroyed, because a runtime may itself be a static object.
Hook& hook() {
  static Hook& instance = *new Hook;
  return instance;
}

std::shared_ptr<const DeadLetterHandler> current_handler() {
  const ext::SpinGuard guard(hook().lock);
  return hook().handler;
}

void make_dead_letter(actor_detail::ActorCell& cell, actor_detail::Envelope& envelope,
                      DeadLetter::Reason reason) noexcept {
  const actor_detail::EnvelopeOps& ops = *envelope.ops;
  if (ops.type == typeid(actor_detail::Barrier)) return ops.destroy(envelope);
  actor_detail::dead_letters().add();
  if (const auto handler = current_handler()) {
    const ContextGuard context(envelope.context);
    try {
      (*handler)({cell.label().name, reason, ops.type_name, ops.type, ops.message(envelope)});
    } catch (...) {
      report_error("the dead-letter handler", std::current_exception());
    }
  }
  if (actor_detail::AskRef* const ask = ops.ask(envelope)) {
    ask->release()->answer(
        reason == DeadLetter::Reason::dropped
            ? std::make_exception_ptr(MailboxFull(title(cell) + " was full, and dropped the message"))
            : std::make_exception_ptr(ActorStopped(title(cell) + " stopped before it had the message")));
  }
  ops.destroy(envelope);
}

}  // namespace

void actor_detail::make_dead_letters(ActorCell& cell, ChunkQueue& messages,
                                     DeadLetter::Reason reason) noexcept {
  while (!messages.empty()) {
    Chunk& chunk = messages.pop_front();
    while (!chunk.empty()) make_dead_letter(cell, chunk.pop(), reason);
    chunk.free();
  }
}

DeadLetterHandler set_dead_letter_handler(DeadLetterHandler handler) {
  auto other = handler ? std::make_shared<const DeadLetterHandler>(std::move(handler)) : nullptr;
  {
    const ext::SpinGuard guard(hook().lock);
    hook().handler.swap(other);
  }
  return other ? *other : nullptr;
}

std::uint64_t dead_letter_count() noexcept { return actor_detail::dead_letters().value(); }

}  // namespace weft
