// Where flows meet actors. Within a run, `items.for_each([&](T item) { actor.send(std::move(item)); })` needs
// no bridge: a full mailbox holds up the flow.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include <weft/actor/ref.hpp>
#include <weft/flow/detail/mailbox_feed.hpp>
#include <weft/flow/sources.hpp>

namespace weft::flow {

/// The message that follows the last item of a stream. It needs no room.
struct End {
  std::exception_ptr error{};  ///< Null if the stream has completed.
};

/// The message with which `pull` asks an actor for up to `count` items.
struct Demand {
  std::size_t count;
};

/// An actor's mailbox as the subscriber of one stream. The actor is sent each item, in the caller's context,
/// and then `End`. The demand is the mailbox's room, plus `prefetch`. The stream keeps the actor alive, and
/// is cancelled if it stops; items that were not yet in the mailbox are then discarded. If the actor itself
/// calls this and is later restarted, the stream is cancelled, and has no `End`; what it had read ahead still
/// arrives, before the items of any later stream. Never waits. Loops only.
template <class T, class A>
std::shared_ptr<Subscriber<T>> subscriber(const ActorRef<A>& actor, std::size_t prefetch = 16) {
  const auto reader = std::make_shared<detail::PublisherReader<T>>(
      detail::checked_capacity(prefetch, "the prefetch of flow::subscriber"));
  const auto read = [reader, actor](detail::MailboxFeed& feed) {
    reader->read([&](T&& item) { return feed.pass([&] { actor.send(std::move(item)); }); });
  };
  const auto send_end = [actor](std::exception_ptr error, actor_detail::DeliveryCheckRef check) {
    if constexpr (actor_detail::check_message<A, End>()) {
      End end{std::move(error)};
      actor_detail::signal(actor.cell(),
                           {actor_detail::envelope_ops<A, End, actor_detail::DeliveryCheckRef>, end, check});
    }
  };
  detail::MailboxFeed::start(actor, {reader, &reader->core()}, detail::MailboxFeed::Read(read),
                             detail::MailboxFeed::SendEnd(send_end));
  return detail::PublisherReader<T>::subscriber(reader);
}

/// The items of the flow that the actor replies with, when each run asks it `message`. The reader runs that
/// flow, so it must not refer to the actor's state. A `Broadcast` that is a member of the actor is safe, and
/// gives `Aborted` if the actor ends or is restarted. Any thread; only a run waits.
template <class A, class Message>
auto from(const ActorRef<A>& actor, Message message) {
  using T = typename decltype(actor.ask(std::move(message)))::Item;
  return Flow<T>(deferred([actor, message = std::move(message)] { return Flow<T>(actor.ask(message)); }));
}

/// An actor as a publisher that works on demand. It is asked `Demand{batch}` whenever the reader has taken
/// all of the last reply, and replies, at once or later, with a container of items; an empty one ends the
/// flow. Any thread; only a run waits.
template <class A>
auto pull(const ActorRef<A>& actor, std::size_t batch = default_prefetch) {
  using Items = decltype(actor.ask(Demand{}));
  using T = detail::ItemOf<Items>;
  const Demand demand{detail::checked_count(batch, "the batch of flow::pull")};
  return detail::erased<T>([actor, demand](detail::Sink<T> sink) {
    for (;;) {
      Items items = actor.ask(demand);
      if (std::empty(items)) return true;
      for (std::size_t count = 0; auto&& item : items) {
        if (++count % detail::checkpoint_interval == 0) checkpoint();
        if (!sink(T(std::move(item)))) return false;
      }
    }
  });
}

}  // namespace weft::flow
