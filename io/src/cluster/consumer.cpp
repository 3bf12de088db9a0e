// The reading end of a durable mailbox.
#include <algorithm>
#include <deque>
#include <set>

#include "cluster/counters.hpp"
#include "cluster/mailbox.hpp"
#include "cluster/provider.hpp"

namespace weft::cluster::detail {
namespace {

/// Which delivery of its message this is, from the subject
/// `$JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.DELIVERY...`.
std::uint64_t delivery_of(std::string_view subject) noexcept {
  std::size_t end = 0;
  for (auto dots = std::ranges::count(subject, '.') == 8 ? 5 : 7; dots > 0; --dots)
    end = subject.find('.', end + 1);
  return number_in(subject.substr(0, end));
}

class Consumer final : public ActorProvider {
 public:
  Consumer(std::shared_ptr<const Mailbox> mailbox, AnyActor actor, std::vector<Handler> handlers,
           const ConsumeOptions& options)
      : ActorProvider(mailbox->hub, mailbox->name, std::move(actor), std::move(handlers)),
        mailbox_(std::move(mailbox)),
        options_(options) {}

  // A delivery keeps the subject that it was stored under, so only a subscription can tell whose it is.
  void open() override { hub->subscribe(*this, deliveries()); }

  void abandon() override {
    arrived_.clear();
    for (const std::string& receipt : std::exchange(held_, {})) hub->post({.to = receipt, .body = "-NAK"});
  }

  void receive(Frame& frame) override {
    if (frame.from.empty()) {
      // The pull has expired, or cannot be served just now. The next beat makes another.
      if (!frame.no_responders) unanswered_ = 0;
      return;
    }
    unanswered_ = 0;
    if (pulled_ > 0) --pulled_;
    counters().received.add();
    held_.insert(frame.from);
    arrived_.push_back(std::move(frame));
    hub->ring(bell_);
  }

  void beat() override {
    // However long a handler takes, its message is not given to another while this process lives.
    if (++beats_ % 3 == 0) {
      for (const std::string& receipt : held_) hub->post({.to = receipt, .body = "+WPI"});
    }
    if (pulled_ > 0 && ++unanswered_ > 2 * beats_in_lease) hub->ring(bell_);
    pulled_ = 0;
    next_beat_ = now() + hub->beats(1);
    pull();
  }

 private:
  std::string deliveries() const { return address() + ".pull"; }

  /// Asks for as many as there is room for. A pull lasts until the next beat, so one that was lost costs no
  /// more. Under the hub's lock.
  void pull() {
    if (closing_ || !hub->connected() || held_.size() + pulled_ > options_.prefetch / 2) return;
    const std::size_t room = options_.prefetch - held_.size() - pulled_;
    pulled_ += room;
    const auto lasts = std::max<std::chrono::nanoseconds>(next_beat_ - now(), std::chrono::milliseconds(1));
    hub->post(
        {.to = "$JS.API.CONSUMER.MSG.NEXT." + mailbox_->stream + '.' + std::string(Mailbox::consumer_name),
         .from = deliveries(),
         .body =
             R"({"batch":)" + std::to_string(room) + R"(,"expires":)" + std::to_string(lasts.count()) + '}'});
  }

  void deliver(Scope& asks) override {
    for (;;) {
      std::shared_ptr<const Frame> frame;
      {
        Hub::Lock lock(*hub);
        pull();
        lock.wait(bell_, [&] { return closing_ || !arrived_.empty() || unanswered_ > 2 * beats_in_lease; });
        if (closing_) return;
        unanswered_ = 0;
        if (!arrived_.empty()) {
          frame = std::make_shared<const Frame>(std::move(arrived_.front()));
          arrived_.pop_front();
        }
      }
      if (frame) {
        start_in_order(asks, [this, frame](ext::FunctionRef<void()> admitted) { handle(*frame, admitted); });
      } else {
        reopen();
      }
    }
  }

  /// The consumer may have been deleted, or the brokers may have lost their disks.
  void reopen() const {
    try {
      with_timeout(hub->options().lease, [&] {
        mailbox_->open();
        mailbox_->open_consumer();
      });
    } catch (const Closed&) {
      throw;
    } catch (const std::exception&) {
      report_error("the consumer of '" + name + "'", std::current_exception());
    }
  }

  void handle(const Frame& frame, ext::FunctionRef<void()> admitted) {
    const std::uint64_t delivery = delivery_of(frame.from);
    if (delivery > 1) counters().redelivered.add();
    bool in_mailbox = false;
    bool hopeless = false;
    std::exception_ptr error;
    try {
      const Handler& handler = handler_of(frame);
      const Context context = hub->load_context(frame);
      const ContextGuard guard(context);
      handler.ask(frame.body, Handler::Result::dropped, [&] {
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
    } else if (hopeless || (error && options_.max_attempts != 0 && delivery >= options_.max_attempts)) {
      const Hub::Lock lock(*hub);
      hub->bury({name, frame.head.type, frame.body, describe(error)});
    } else if (error) {
      report_error("the consumer of '" + name + "'", error);
      const auto delay = hub->beats(1) * (1 << std::min<std::uint64_t>(delivery, 8)) / 4;
      verdict = R"(-NAK {"delay":)" + std::to_string(delay.count()) + '}';
    }
    const Hub::Lock lock(*hub);
    hub->post({.to = frame.from, .body = std::move(verdict)});
    held_.erase(frame.from);
    if (!actor_.alive()) withdraw();
    pull();
  }

  const std::shared_ptr<const Mailbox> mailbox_;
  const ConsumeOptions options_;

  // Under the hub's lock.
  std::deque<Frame> arrived_;
  std::set<std::string> held_;  ///< The subjects at which to acknowledge what has arrived.
  std::size_t pulled_ = 0;      ///< Asked for in this beat, and not yet here.
  TimePoint next_beat_ = now() + hub->beats(1);
  unsigned beats_ = 0;
  int unanswered_ = 0;  ///< Beats in which a pull got no word at all.
};

}  // namespace

Exposure consume(const HubPtr& hub, std::string_view name, AnyActor actor, std::vector<Handler> handlers,
                 const ConsumeOptions& options) {
  if (options.prefetch < 1 || options.prefetch > 4096)
    throw std::invalid_argument("prefetch is from 1 to 4096");
  std::shared_ptr<const Mailbox> mailbox = open_mailbox(hub, name, options.mailbox);
  mailbox->open_consumer();
  return Exposure(
      std::make_shared<Consumer>(std::move(mailbox), std::move(actor), std::move(handlers), options));
}

}  // namespace weft::cluster::detail
