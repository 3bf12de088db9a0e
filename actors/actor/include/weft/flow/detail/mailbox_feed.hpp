// From a subscription to a mailbox.
//
// A stream that an actor has subscribed to itself ends with that object, as its watches and timers do. If the
// actor is restarted, the feed is an *orphan*: it cancels its subscription, and has no `End`. But its items
// have left their source, so it passes on those that it holds, and the next object's feeds wait for that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include <weft/actor/any_actor.hpp>
#include <weft/actor/detail/envelope.hpp>
#include <weft/flow/detail/body.hpp>
#include <weft/flow/detail/publisher_reader.hpp>
#include <weft/future.hpp>
#include <weft/timer.hpp>

namespace weft::flow::detail {

/// The task that moves items from a `PublisherReader` to an actor, and the check of its `End`. It belongs to
/// the loop that started it.
class MailboxFeed final : public actor_detail::DeliveryCheck {
 public:
  /// Reads the reader, and gives each item to `pass`.
  using Read = SharedFunction<void(MailboxFeed&)>;
  using SendEnd = SharedFunction<void(std::exception_ptr, actor_detail::DeliveryCheckRef)>;

  /// The task is cancelled if the actor ends.
  static void start(const AnyActor& actor, std::shared_ptr<PublisherReaderCore> reader, const Read& read,
                    const SendEnd& send_end);

  /// Calls `send`, and returns as a sink does.
  bool pass(auto&& send) {
    sending_ = true;
    send();
    sending_ = false;
    return !superseded_ || reader_->has_item();
  }

 private:
  MailboxFeed(const AnyActor& actor, std::shared_ptr<PublisherReaderCore> reader);

  void run(const AnyActor& actor, const Read& read, const SendEnd& send_end);
  void tie_to_object();
  void await_orphans();
  void orphan() noexcept;
  void supersede() noexcept;
  bool still_wanted() noexcept override;

  const std::uintptr_t actor_id_;
  const std::size_t loop_;
  const std::shared_ptr<PublisherReaderCore> reader_;
  Future<> task_;  ///< Constant once it has started, as is the next.
  Timer tie_;  ///< A child of the actor's object, if that has subscribed. It keeps the actor on this loop.
  bool reading_ = false;
  bool sending_ = false;
  bool orphaned_ = false;
  bool superseded_ = false;  ///< A later feed is waiting, so an empty reader is the end.
};

}  // namespace weft::flow::detail
