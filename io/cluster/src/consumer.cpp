// The reading end of a durable mailbox.
//
// A message that kills its process gives no verdict, and the brokers count another delivery for it and for
// all that were held with it. So their count cannot say which is to blame. Instead, a message's last attempt
// is recorded with the brokers before it begins, and runs alone. One that comes again with that record in
// place has ended a process, and becomes a dead letter.
#include <algorithm>
#include <deque>
#include <map>

#include "counters.hpp"
#include "mailbox.hpp"
#include "prefetch.hpp"
#include "provider.hpp"

namespace weft::cluster::detail {
namespace {

/// A message, and what its reply subject says:
/// `$JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.COUNT.SEQUENCE.ORDER.TIME...`.
struct Delivery {
  explicit Delivery(Frame its_frame) noexcept : frame(std::move(its_frame)) {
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

  Frame frame;
  std::uint64_t count = 0;     ///< Of this message's deliveries.
  std::uint64_t sequence = 0;  ///< Its place in the stream.
  std::uint64_t order = 0;     ///< This delivery's place among all.
  std::uint64_t time = 0;      ///< When it was stored.
};

class Consumer final : public ActorProvider {
 public:
  Consumer(std::shared_ptr<const Mailbox> mailbox, AnyActor actor, std::vector<Handler> handlers,
           const ConsumeOptions& options)
      : ActorProvider(mailbox->hub, mailbox->name, std::move(actor), std::move(handlers)),
        mailbox_(std::move(mailbox)),
        max_attempts_(options.max_attempts),
        prefetch_(*hub, mailbox_->pull_subject(), {options.prefetch, options.prefetch_bytes}) {}

  void open() override { prefetch_.open(*this); }

  void abandon() override {
    arrived_.clear();
    erase_record();
    held_bytes_ = 0;
    for (const auto& [receipt, size] : std::exchange(held_, {})) hub->post({.to = receipt, .body = "-NAK"});
  }

  void receive(Frame& frame) override {
    prefetch_.receive(frame);
    if (!frame.from.empty() && held_.emplace(frame.from, frame.payload.size()).second) {
      counters().received.add();
      held_bytes_ += frame.payload.size();
      // The frames of one read come subscription by subscription, under one hold of the lock.
      Delivery delivery(std::move(frame));
      const auto place = std::ranges::upper_bound(arrived_, delivery.order, {}, &Delivery::order);
      arrived_.insert(place, std::move(delivery));
      hub->ring(bell_);
    }
    pull();
  }

  void beat() override {
    // However long a handler takes, its message is not given to another while this process lives.
    if (hub->beat_number() % 3 == 0) {
      for (const auto& [receipt, size] : held_) hub->post({.to = receipt, .body = "+WPI"});
    }
    prefetch_.beat();
    if (prefetch_.is_ignored()) hub->ring(bell_);
    pull();
  }

 private:
  // Under the hub's lock.

  void pull() {
    if (!closing_) prefetch_.pull({held_.size(), held_bytes_});
  }

  void erase_record() {
    if (!recorded_.empty()) hub->post(mailbox_->erasure_of(std::exchange(recorded_, {})));
  }

  // The task's.

  void deliver(Scope& asks) override {
    for (;;) {
      std::shared_ptr<const Delivery> next;
      {
        Hub::Lock lock(*hub);
        pull();
        lock.wait(bell_, [&] { return closing_ || !arrived_.empty() || prefetch_.is_ignored(); });
        if (closing_) return;
        prefetch_.start_over();
        if (!arrived_.empty()) {
          next = std::make_shared<const Delivery>(std::move(arrived_.front()));
          arrived_.pop_front();
        }
      }
      if (!next) {
        reopen();
      } else if (max_attempts_ != 0 && next->count >= std::max<std::size_t>(max_attempts_, 2)) {
        make_last_attempt(*next);
      } else {
        start_in_order(asks, [this, next](ext::FunctionRef<void()> admitted) { handle(*next, admitted); });
      }
    }
  }

  /// The consumer goes on without what the brokers fail to do.
  void try_brokers(ext::FunctionRef<void()> requests) const {
    try {
      with_timeout(hub->options().lease, requests);
    } catch (const Closed&) {
      throw;
    } catch (const std::exception&) {
      report_error("the consumer of '" + name + "'", std::current_exception());
    }
  }

  /// The consumer may have been deleted, or the brokers may have lost their disks.
  void reopen() const {
    try_brokers([&] {
      mailbox_->open();
      mailbox_->open_consumer();
    });
  }

  void make_last_attempt(const Delivery& delivery) {
    {
      Hub::Lock lock(*hub);
      lock.wait(idle_, [&] { return running_ == 0; });
      if (closing_) return;
      recorded_ = delivery.identity();
    }
    bool first = true;
    try_brokers([&] { first = mailbox_->record_attempt(delivery.identity()); });
    if (first) {
      handle(delivery, [] {});
    } else {
      const Hub::Lock lock(*hub);
      hub->bury(
          {name, delivery.frame.head.type, delivery.frame.body, "a process has died while handling it"});
      conclude(delivery, "+ACK");
    }
    // If the next message kills the process, the verdict on this one must be out.
    try_brokers([&] { hub->flush(); });
  }

  void handle(const Delivery& delivery, ext::FunctionRef<void()> admitted) {
    const Frame& frame = delivery.frame;
    if (delivery.count > 1) counters().redelivered.add();
    ++running_;
    bool in_mailbox = false;
    bool hopeless = false;
    std::exception_ptr error;
    try {
      const Handler& handler = handler_of(frame);
      const Context context = hub->load_context(frame);
      const ContextGuard guard(context);
      handler.ask(frame.body, frame.parse_options(), Handler::Result::dropped, [&] {
        in_mailbox = true;
        admitted();
      });
    } catch (const Cancelled&) {
      throw;
    } catch (const RemoteError& refusal) {
      // A type that is unknown here may be known to a newer consumer.
      hopeless = !in_mailbox && refusal.cause == Cause::malformed;
      error = std::current_exception();
    } catch (...) {
      error = std::current_exception();
    }

    std::string verdict = "+ACK";
    if (error && !actor_.alive()) {
      verdict = "-NAK";
    } else if (hopeless || (error && max_attempts_ != 0 && delivery.count >= max_attempts_)) {
      const Hub::Lock lock(*hub);
      hub->bury({name, frame.head.type, frame.body, describe(error)});
    } else if (error) {
      report_error("the consumer of '" + name + "'", error);
      const auto delay = hub->beats(1) * (1 << std::min<std::uint64_t>(delivery.count, 8)) / 4;
      verdict = R"(-NAK {"delay":)" + std::to_string(delay.count()) + '}';
    }
    const Hub::Lock lock(*hub);
    if (--running_ == 0) hub->ring(idle_);
    conclude(delivery, std::move(verdict));
  }

  /// Under the hub's lock.
  void conclude(const Delivery& delivery, std::string verdict) {
    erase_record();
    hub->post({.to = delivery.frame.from, .body = std::move(verdict)});
    if (const auto held = held_.extract(delivery.frame.from)) held_bytes_ -= held.mapped();
    if (!actor_.alive()) withdraw();
    pull();
  }

  const std::shared_ptr<const Mailbox> mailbox_;
  const std::size_t max_attempts_;

  // Under the hub's lock.
  Prefetch prefetch_;
  std::deque<Delivery> arrived_;
  std::map<std::string, std::size_t>
      held_;  ///< The size of each that has arrived, by where to acknowledge it.
  std::size_t held_bytes_ = 0;
  std::string recorded_;  ///< The identity of the message whose last attempt is under way.
  Bell idle_;

  std::size_t running_ = 0;  ///< Messages that the actor has. The task's loop only.
};

}  // namespace

Exposure consume(const HubPtr& hub, std::string_view name, AnyActor actor, std::vector<Handler> handlers,
                 const ConsumeOptions& options) {
  if (options.prefetch < 1 || options.prefetch > 4096)
    throw std::invalid_argument("prefetch is from 1 to 4096");
  if (options.prefetch_bytes < 1 || options.prefetch_bytes > std::size_t{64} << 20)
    throw std::invalid_argument("prefetch_bytes is from 1 byte to 64 MiB");
  std::shared_ptr<const Mailbox> mailbox = open_mailbox(hub, name, options.mailbox);
  mailbox->open_consumer();
  return Exposure(
      std::make_shared<Consumer>(std::move(mailbox), std::move(actor), std::move(handlers), options));
}

}  // namespace weft::cluster::detail
