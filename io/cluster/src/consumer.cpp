// The reading end of a durable mailbox.
//
// A message that kills its process is never acknowledged, so it comes again. So does one whose handler
// throws, and so do all that the dead process held. The brokers' count of deliveries therefore cannot say
// which message is to blame. Attempt records can:
//
// 1. From a message's third delivery, each attempt is recorded with the brokers before it begins, and the
//    record is erased when the handler returns or throws. A record that stays shows that a process died.
// 2. A message that comes with a record may only have been near the cause. It runs alone from then on.
// 3. Once its record counts `max_crashes`, it becomes a dead letter without another attempt.
//
// The last of `max_attempts` also runs alone, and its record counts `max_crashes` at once.
#include <algorithm>
#include <deque>
#include <map>

#include <weft/log.hpp>
#include <weft/shared_mutex.hpp>

#include "counters.hpp"
#include "durable_mailbox.hpp"
#include "prefetch.hpp"
#include "provider.hpp"

namespace weft::cluster::detail {
namespace {

/// Earlier deliveries are not recorded, which keeps them cheap and in order.
constexpr std::uint64_t first_recorded_delivery = 3;

/// A message, and what its reply subject says:
/// `$JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.COUNT.SEQUENCE.ORDER.TIME...`.
struct Delivery {
  explicit Delivery(InboundFrame its_frame) noexcept : frame(std::move(its_frame)) {
    const std::string_view subject = frame.from;
    std::size_t end = 0;
    for (auto dots = std::ranges::count(subject, '.') == 8 ? 4 : 6; dots > 0; --dots)
      end = subject.find('.', end + 1);
    for (std::uint64_t* number : {&count, &sequence, &order, &time}) {
      end = subject.find('.', end + 1);
      *number = number_in(subject.substr(0, end));
    }
  }

  /// The same for each delivery of one message. A stream that is made again starts its sequence again.
  std::string identity() const { return std::to_string(sequence) + '-' + std::to_string(time); }

  InboundFrame frame;
  std::uint64_t count = 0;     ///< How often this message has been delivered.
  std::uint64_t sequence = 0;  ///< Its place in the stream.
  std::uint64_t order = 0;     ///< This delivery's place among all.
  std::uint64_t time = 0;      ///< When it was stored.
};

class DurableConsumer final : public ActorProvider {
 public:
  DurableConsumer(std::shared_ptr<const DurableMailbox> mailbox, AnyActor actor,
                  std::vector<MessageHandler> handlers, const ConsumeOptions& options)
      : ActorProvider(mailbox->transport, mailbox->name, std::move(actor), std::move(handlers)),
        mailbox_(std::move(mailbox)),
        max_attempts_(options.max_attempts),
        prefetch_(*transport, mailbox_->pull_subject(), {options.prefetch, options.prefetch_bytes}) {}

  void open() override { prefetch_.open(*this); }

  void abandon() override {
    arrived_.clear();
    while (!held_.empty()) release(held_.begin()->first, "-NAK");
  }

  void receive(InboundFrame& frame) override {
    prefetch_.receive(frame);
    if (!frame.from.empty() && held_.emplace(frame.from, HeldMessage{frame.payload.size()}).second) {
      counters().received.add();
      held_bytes_ += frame.payload.size();
      // The frames of one read are grouped by subscription, so their order has to be restored. The task
      // cannot take one before that, because they all come under one hold of the lock.
      Delivery delivery(std::move(frame));
      const auto place = std::ranges::upper_bound(arrived_, delivery.order, {}, &Delivery::order);
      arrived_.insert(place, std::move(delivery));
      transport->wake(changed_);
    }
    pull();
  }

  void on_heartbeat() override {
    // "Work in progress" keeps the brokers from giving a message to another consumer, however long its
    // handler takes.
    if (transport->heartbeat_number() % 3 == 0) {
      for (const auto& [ack_subject, held] : held_) transport->post({.to = ack_subject, .body = "+WPI"});
    }
    prefetch_.on_heartbeat();
    if (prefetch_.is_ignored()) transport->wake(changed_);
    pull();
  }

 private:
  struct HeldMessage {
    std::size_t size = 0;
    std::string record{};  ///< The identity of the attempt record to erase with the acknowledgement, if any.
  };

  // Under the transport's lock.

  void pull() {
    if (!closing_) prefetch_.pull({held_.size(), held_bytes_});
  }

  /// Acknowledges a message, in the way that `ack` says, unless that has been done.
  void release(const std::string& ack_subject, std::string ack) {
    const auto held = held_.extract(ack_subject);
    if (held.empty()) return;
    held_bytes_ -= held.mapped().size;
    if (!held.mapped().record.empty()) transport->post(mailbox_->erasure_of(held.mapped().record));
    transport->post({.to = held.key(), .body = std::move(ack)});
  }

  // For the consumer's task and the tasks that it starts.

  void deliver(Scope& asks) override {
    for (;;) {
      std::shared_ptr<const Delivery> next;
      {
        NodeTransport::Lock lock(*transport);
        pull();
        lock.wait(changed_, [&] { return closing_ || !arrived_.empty() || prefetch_.is_ignored(); });
        if (closing_) return;
        prefetch_.start_over();
        if (!arrived_.empty()) {
          next = std::make_shared<const Delivery>(std::move(arrived_.front()));
          arrived_.pop_front();
        }
      }
      if (!next) {
        reopen();
      } else if (next->count >= first_recorded_delivery || is_last_attempt(*next)) {
        asks.spawn({.await_stack = true}, [this, next] { handle_with_record(*next); });
      } else {
        start_in_order(asks, [this, next](ext::FunctionRef<void()> admitted) {
          const std::shared_lock beside_others(handling_);
          handle(*next, admitted);
        });
      }
    }
  }

  bool is_last_attempt(const Delivery& delivery) const noexcept {
    return max_attempts_ != 0 && delivery.count >= std::max<std::size_t>(max_attempts_, 2);
  }

  /// False if the requests fail, which is reported. The consumer goes on without them.
  bool try_brokers(ext::FunctionRef<void()> requests) const {
    try {
      with_timeout(transport->options().lease, requests);
      return true;
    } catch (const Closed&) {
      throw;
    } catch (const std::exception&) {
      report_error("the consumer of '" + name + "'", std::current_exception());
      return false;
    }
  }

  /// Makes the stream and the JetStream consumer again: they may have been deleted, or the brokers may have
  /// lost their disks.
  void reopen() const {
    try_brokers([&] {
      mailbox_->open();
      mailbox_->open_consumer();
    });
  }

  void handle_with_record(const Delivery& delivery) {
    std::uint64_t crashes = 0;
    const bool has_records = try_brokers([&] { crashes = mailbox_->crashes_of(delivery.identity()); });
    if (crashes >= DurableMailbox::max_crashes) {
      if (!give_up(delivery, "a process has died while handling it"))
        return conclude(delivery, retry_later(delivery));
      own_record(delivery);
      return conclude(delivery, "+ACK");
    }

    const bool last = is_last_attempt(delivery);
    std::unique_lock alone(handling_, std::defer_lock);
    std::shared_lock beside_others(handling_, std::defer_lock);
    last || crashes > 0 ? alone.lock() : beside_others.lock();
    if (const NodeTransport::Lock lock(*transport); closing_) return;
    if (has_records) {
      own_record(delivery);
      try_brokers([&] {
        mailbox_->record_attempt(delivery.identity(), last ? DurableMailbox::max_crashes : crashes + 1);
      });
    }
    handle(delivery, [] {});
    // If the next message kills the process, the acknowledgement of this one must have left.
    if (alone) try_brokers([&] { transport->flush(); });
  }

  void own_record(const Delivery& delivery) {
    const NodeTransport::Lock lock(*transport);
    held_.at(delivery.frame.from).record = delivery.identity();
  }

  void handle(const Delivery& delivery, ext::FunctionRef<void()> admitted) {
    const InboundFrame& frame = delivery.frame;
    if (delivery.count > 1) counters().redelivered.add();
    bool in_mailbox = false;
    bool malformed = false;
    std::exception_ptr error;
    try {
      const MessageHandler& handler = handler_of(frame);
      const Context context = transport->load_context(frame);
      const ContextGuard guard(context);
      handler.ask(frame.body, frame.parse_options(), MessageHandler::Result::dropped, [&] {
        in_mailbox = true;
        admitted();
      });
    } catch (const Cancelled&) {
      throw;
    } catch (const RemoteError& refusal) {
      // A type that is unknown here may be known to a newer consumer.
      malformed = !in_mailbox && refusal.cause == Cause::malformed;
      error = std::current_exception();
    } catch (...) {
      error = std::current_exception();
    }

    if (!error) return conclude(delivery, "+ACK");
    if (!actor_.alive()) return conclude(delivery, "-NAK");
    if (malformed || (max_attempts_ != 0 && delivery.count >= max_attempts_)) {
      if (give_up(delivery, describe(error))) return conclude(delivery, "+ACK");
    } else {
      report_error("the consumer of '" + name + "'", error);
    }
    conclude(delivery, retry_later(delivery));
  }

  /// Makes the message a dead letter. False if the brokers have not kept a copy, so that it must stay.
  bool give_up(const Delivery& delivery, const std::string& reason) {
    const InboundFrame& frame = delivery.frame;
    if (!try_brokers([&] { mailbox_->keep_dead_letter(delivery.identity(), frame.payload); })) return false;
    log(LogLevel::error, "cluster: a durable message has become a dead letter",
        {{"mailbox", name}, {"type", frame.head.type}, {"reason", reason}});
    const NodeTransport::Lock lock(*transport);
    transport->dead_letter({name, frame.head.type, frame.body, reason});
    return true;
  }

  /// The acknowledgement that asks for another delivery, after a pause that doubles.
  std::string retry_later(const Delivery& delivery) const {
    const auto delay = transport->heartbeats(1) * (1 << std::min<std::uint64_t>(delivery.count, 8)) / 4;
    return R"(-NAK {"delay":)" + std::to_string(delay.count()) + '}';
  }

  void conclude(const Delivery& delivery, std::string ack) {
    const NodeTransport::Lock lock(*transport);
    release(delivery.frame.from, std::move(ack));
    if (!actor_.alive()) withdraw();
    pull();
  }

  const std::shared_ptr<const DurableMailbox> mailbox_;
  const std::size_t max_attempts_;

  // Under the transport's lock.
  Prefetch prefetch_;
  std::deque<Delivery> arrived_;
  std::map<std::string, HeldMessage> held_;  ///< Not yet acknowledged, by reply subject.
  std::size_t held_bytes_ = 0;

  SharedMutex handling_;  ///< Held while the actor has a message, exclusively if that must run alone.
};

}  // namespace

Exposure consume(const TransportPtr& transport, std::string_view name, AnyActor actor,
                 std::vector<MessageHandler> handlers, const ConsumeOptions& options) {
  if (options.prefetch < 1 || options.prefetch > 4096)
    throw std::invalid_argument("prefetch is from 1 to 4096");
  if (options.prefetch_bytes < 1 || options.prefetch_bytes > std::size_t{64} << 20)
    throw std::invalid_argument("prefetch_bytes is from 1 byte to 64 MiB");
  std::shared_ptr<const DurableMailbox> mailbox = open_mailbox(transport, name, options.mailbox);
  mailbox->open_consumer();
  return Exposure(
      std::make_shared<DurableConsumer>(std::move(mailbox), std::move(actor), std::move(handlers), options));
}

}  // namespace weft::cluster::detail
