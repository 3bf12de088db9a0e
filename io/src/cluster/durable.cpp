// Durable mailboxes: a JetStream work queue for each name, with one consumer that all processes pull from.
//
// The JetStream calls of nats.c block a thread each, and belong to one connection. These are the same
// requests, made through the hub.
#include <algorithm>
#include <deque>
#include <set>

#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>

#include "cluster/counters.hpp"
#include "cluster/provider.hpp"

namespace weft::cluster::detail {
namespace {

using Cause = RemoteError::Cause;

constexpr std::string_view consumer_name = "weft";

// JetStream's numbers for errors.
constexpr int stream_exists = 10058;
constexpr int stream_missing = 10059;
constexpr int not_clustered = 10074;

struct Refusal {
  int code = 0;  ///< As in HTTP.
  int err_code = 0;
  std::string description{};
};
BOOST_DESCRIBE_STRUCT(Refusal, (), (code, err_code, description))

struct StreamConfig {
  std::string name{};
  std::vector<std::string> subjects{};
  std::string retention = "workqueue";
  std::string storage = "file";
  std::string discard = "new";
  std::int64_t max_bytes = -1;
  std::size_t num_replicas = 0;
};
BOOST_DESCRIBE_STRUCT(StreamConfig, (),
                      (name, subjects, retention, storage, discard, max_bytes, num_replicas))

struct ConsumerConfig {
  std::string_view durable_name = consumer_name;
  std::string_view ack_policy = "explicit";
  std::int64_t ack_wait = 0;
  /// Each process limits what it holds. A limit here would let messages that keep failing hold up the rest.
  std::int64_t max_ack_pending = -1;
};
BOOST_DESCRIBE_STRUCT(ConsumerConfig, (), (durable_name, ack_policy, ack_wait, max_ack_pending))

struct ConsumerRequest {
  std::string_view stream_name;
  ConsumerConfig config;
};
BOOST_DESCRIBE_STRUCT(ConsumerRequest, (), (stream_name, config))

struct Response {
  std::optional<Refusal> error{};
  StreamConfig config{};
  std::uint64_t seq = 0;
};
BOOST_DESCRIBE_STRUCT(Response, (), (error, config, seq))

/// Which delivery of its message this is, from the subject
/// `$JS.ACK.[DOMAIN.ACCOUNT.]STREAM.CONSUMER.DELIVERY...`.
std::uint64_t delivery_of(std::string_view subject) noexcept {
  std::size_t end = 0;
  for (auto dots = std::ranges::count(subject, '.') == 8 ? 5 : 7; dots > 0; --dots)
    end = subject.find('.', end + 1);
  return number_in(subject.substr(0, end));
}

}  // namespace

/// Constant once it is open. Any thread.
class Mailbox {
 public:
  Mailbox(HubPtr its_hub, std::string_view its_name, const DurableOptions& options)
      : hub(std::move(its_hub)),
        name(its_name),
        stream(stream_name(hub->options().space, name)),
        subject_(hub->subject("keep", name)),
        options_(options) {}

  /// Makes the stream unless it exists.
  void open() const {
    const TimePoint deadline = hub->deadline();
    Response found = manage("STREAM.INFO." + stream, {}, deadline);
    if (failed_with(found, stream_missing)) {
      found = create(options_.replicas != 0 ? options_.replicas : 3, deadline);
      if (failed_with(found, not_clustered) && options_.replicas == 0) found = create(1, deadline);
      if (failed_with(found, stream_exists)) found = manage("STREAM.INFO." + stream, {}, deadline);
    }
    if (found.error) refuse(Cause::failed, found.error->description);
    if (found.config.num_replicas < options_.replicas) {
      refuse(Cause::failed, "it exists with only " + std::to_string(found.config.num_replicas) + " replicas");
    }
  }

  /// Makes the consumer, or leaves it as it is.
  void open_consumer() const {
    const ConsumerRequest request{stream, {.ack_wait = hub->options().lease.length().count()}};
    const std::string path = "CONSUMER.DURABLE.CREATE." + stream + '.' + std::string(consumer_name);
    const Response made = manage(path, json::write(request), hub->deadline());
    if (made.error) refuse(Cause::failed, made.error->description);
  }

  void store(std::string_view type, std::string_view body) const {
    Packet packet{.to = subject_,
                  .head = {.kind = Kind::send, .type = std::string(type)},
                  .context = hub->save_context(),
                  .body = std::string(body)};
    hub->check_size(packet.context, body);
    const TimePoint deadline = hub->deadline();
    for (int attempt = 0;; ++attempt) {
      // A repeat keeps its id, so that it is stored once. But a broker may remember the id of one that it
      // refused.
      if (packet.message_id.empty()) packet.message_id = to_hex(random_bytes(12));
      const std::optional<Frame> answer = hub->request(packet, std::min(deadline, now() + hub->beats(4)));
      const std::optional<Response> response = read(answer);
      if (response && !response->error && response->seq != 0) return counters().stored.add();
      if (response) packet.message_id.clear();
      if (response && response->error && response->error->code < 500)
        refuse(Cause::failed, response->error->description);
      if (pause(attempt, deadline)) continue;
      if (response && response->error) refuse(Cause::busy, response->error->description);
      throw TimedOut();
    }
  }

  const HubPtr hub;
  const std::string name;
  const std::string stream;

 private:
  /// A stream's name has no dots.
  static std::string stream_name(const std::string& space, const std::string& name) {
    std::string whole = space + "~~" + name;
    std::ranges::replace(whole, '.', '~');
    return whole;
  }

  static bool failed_with(const Response& response, int number) noexcept {
    return response.error && response.error->err_code == number;
  }

  [[noreturn]] void refuse(Cause cause, const std::string& why) const {
    throw RemoteError(cause, "the durable mailbox '" + name + "': " + why);
  }

  std::optional<Response> read(const std::optional<Frame>& answer) const {
    if (!answer || answer->payload.empty()) return std::nullopt;
    try {
      return json::parse<Response>(answer->payload, {.allow_missing = true});
    } catch (const json::Error& error) {
      refuse(Cause::malformed, error.what());
    }
  }

  /// False if there is no time for another attempt.
  bool pause(int attempt, TimePoint deadline) const {
    sleep_until(std::min(deadline, now() + hub->beats(1) * std::min(attempt + 1, 16) / 16));
    return now() < deadline;
  }

  Response create(std::size_t replicas, TimePoint deadline) const {
    const StreamConfig config{
        .name = stream,
        .subjects = {subject_},
        .max_bytes = options_.max_bytes != 0 ? static_cast<std::int64_t>(options_.max_bytes) : -1,
        .num_replicas = replicas};
    return manage("STREAM.CREATE." + stream, json::write(config), deadline);
  }

  /// Keeps asking while the brokers have no leader, or too few of them know each other.
  Response manage(const std::string& path, std::string_view body, TimePoint deadline) const {
    constexpr std::array passing{10005, 10008, 10023};
    for (int attempt = 0, absent = 0;; ++attempt) {
      const std::optional<Frame> answer = hub->request({.to = "$JS.API." + path, .body = std::string(body)},
                                                       std::min(deadline, now() + hub->beats(4)));
      if (answer && answer->no_responders && ++absent > 8) {
        throw NoResponder("the durable mailbox '" + name + "' needs JetStream, which the broker does not run",
                          false);
      }
      const std::optional<Response> response = read(answer);
      if (response && std::ranges::none_of(passing, [&](int each) { return failed_with(*response, each); }))
        return *response;
      if (pause(attempt, deadline)) continue;
      if (response) return *response;
      throw TimedOut();
    }
  }

  const std::string subject_;
  const DurableOptions options_;
};

namespace {

class Consumer final : public ActorProvider {
 public:
  Consumer(std::shared_ptr<const Mailbox> mailbox, AnyActor actor, std::vector<Handler> handlers,
           const ConsumeOptions& options)
      : ActorProvider(mailbox->hub, mailbox->name, std::move(actor), std::move(handlers)),
        mailbox_(std::move(mailbox)),
        options_(options) {}

  // A delivery keeps the subject that it was stored under, so only a subscription can tell whose it is.
  void open() override { hub->subscribe(*this, deliveries()); }

  void withdraw() override {
    closing_ = true;
    hub->unsubscribe(*this);
    hub->ring(bell_);
  }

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
    hub->post({.to = "$JS.API.CONSUMER.MSG.NEXT." + mailbox_->stream + '.' + std::string(consumer_name),
               .from = deliveries(),
               .body = R"({"batch":)" + std::to_string(room) + R"(,"expires":)" +
                       std::to_string(lasts.count()) + '}'});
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
  bool closing_ = false;
  Bell bell_;
};

}  // namespace

std::shared_ptr<const Mailbox> open_mailbox(const HubPtr& hub, std::string_view name,
                                            const DurableOptions& options) {
  check_name(name);
  auto mailbox = std::make_shared<const Mailbox>(hub, name, options);
  mailbox->open();
  return mailbox;
}

void store(const std::shared_ptr<const Mailbox>& mailbox, std::string_view type, std::string_view body) {
  if (!mailbox) throw std::logic_error("the durable reference is empty");
  // While this waits, other code may reassign the caller's reference.
  std::shared_ptr<const Mailbox>(mailbox)->store(type, body);
}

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
