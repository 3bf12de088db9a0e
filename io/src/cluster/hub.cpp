#include "cluster/hub.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include <weft/actor/spawn.hpp>
#include <weft/cancel.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>
#include <weft/log.hpp>

#include "cluster/connection.hpp"
#include "cluster/counters.hpp"

namespace weft::cluster::detail {
namespace {

/// The subscription of all addresses. It is read first, so that replies come before new work.
constexpr std::uint64_t inbox_subscription = 0;

/// A broker that has been quiet for this many beats is sent an echo, and after the second number it is left.
/// That is less than a lease, so that the node has another before its peers give up on it.
constexpr int beats_before_echo = 2;
constexpr int beats_before_leaving = 7;

/// What a caller may write to the socket itself.
constexpr std::size_t small_packet = 2048;

struct Dustbin {
  void handle(const Undelivered&) {}
};

int make_eventfd() {
  const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (descriptor < 0) throw std::system_error(errno, std::system_category(), "eventfd");
  return descriptor;
}

/// Keeps the runtime alive during a wait, as other I/O does.
struct Referenced {
  Referenced() noexcept {
    if (ext::current_loop() != nullptr) ext::add_reference();
  }
  Referenced(const Referenced&) = delete;
  ~Referenced() {
    if (ext::current_loop() != nullptr) ext::drop_reference();
  }
};

}  // namespace

bool Hub::Lock::park(Bell& bell, TimePoint deadline) {
  hub_.check_open();
  const Referenced referenced;
  Waiter waiter({"another process"});
  bell.waiter = &waiter;
  hub_.bells_.push_back(bell);
  release();
  struct Relock {
    ~Relock() { mutex.lock(); }
    std::mutex& mutex;
  } const relock{hub_.mutex_};
  return waiter.park_until(deadline, [&] {
    const std::lock_guard lock(hub_.mutex_);
    return bell.unlink();
  });
}

void Hub::Lock::release() noexcept {
  Hub& hub = hub_;
  const bool unsent = hub.asleep_ && !hub.outbox_.empty();
  const bool here = std::exchange(hurried_, false) && unsent;
  if (unsent && !here) hub.asleep_ = false;
  const std::vector<Waiter*> woken = std::exchange(hub.woken_, {});
  std::vector<Undelivered> undelivered = std::exchange(hub.undelivered_, {});
  hub.mutex_.unlock();

  if (unsent && !(here && hub.transmit_here())) hub.kick();
  for (Undelivered& letter : undelivered) {
    counters().undelivered.add();
    try {
      shield([&] { hub.dustbin_.send(std::move(letter)); });
    } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): the runtime has ended, and it is counted
    }
  }
  for (Waiter* waiter : woken) waiter->wake();
}

Hub::Attached::Attached(Hub& hub, Endpoint& endpoint) : hub_(hub), endpoint_(endpoint) {
  const Lock lock(hub);
  hub.attach(endpoint);
}

Hub::Attached::~Attached() {
  const Lock lock(hub_);
  hub_.detach(endpoint_);
}

Hub::Hub(NodeOptions options)
    : options_(std::move(options)),
      inbox_(subject("to", to_hex(random_bytes(10))) + '.'),
      dustbin_(spawn_actor<Dustbin>(
          {.name = "cluster", .when_full = WhenFull::drop_newest, .manual_demand = true})),
      kicks_(make_eventfd()) {
  subscriptions_[inbox_subscription] = {{.to = inbox_ + '*', .action = Packet::Action::subscribe}, nullptr};
}

Hub::~Hub() { ::close(kicks_); }

void Hub::start() {
  thread_ = std::thread([self = shared_from_this()] { self->pump(); });
  try {
    Lock lock(*this);
    lock.wait(lifecycle_, [&] { return max_payload() > 0 || ended_; });
    if (max_payload() == 0) throw ConnectFailed("no broker took the connection" + failures_);
  } catch (...) {
    close();
    throw;
  }
}

void Hub::close() noexcept {
  decltype(routes) dropped;
  Waiter waiter;
  bool ended = false;
  {
    const Lock lock(*this);
    closed_ = true;
    connected_ = false;
    endpoints_.clear();
    dropped.swap(routes);
    ring_all();
    ended = ended_;
    lifecycle_.waiter = &waiter;
    if (!ended) bells_.push_back(lifecycle_);
  }
  kick();
  // Looking up a name or shaking hands cannot be interrupted. A pump that is stuck there ends by itself.
  ended = ended || shield([&] {
            return waiter.park_until(options_.lease.from_now(), [&] {
              const Lock lock(*this);
              return lifecycle_.unlink();
            });
          });
  ended ? thread_.join() : thread_.detach();
}

std::string Hub::subject(std::string_view purpose, std::string_view name) const {
  return (options_.space + ".v1.").append(purpose).append(".").append(name);
}

TimePoint Hub::deadline() const noexcept {
  const TimePoint own = this_task::deadline();
  return own != never ? own : options_.timeout.from_now();
}

std::optional<Frame> Hub::request(Packet packet, TimePoint deadline) {
  struct Request final : Endpoint {
    explicit Request(Hub& its_hub) noexcept : hub(its_hub) {}
    void receive(Frame& frame) override {
      if (!answer) answer = std::move(frame);
      hub.ring(bell);
    }
    Hub& hub;
    Bell bell;
    std::optional<Frame> answer;
  } request(*this);

  checkpoint();
  const Attached attached(*this, request);
  Lock lock(*this);
  if (!lock.wait(request.bell, [&] { return connected_; }, deadline)) return std::nullopt;
  (packet.to.empty() ? packet.to : packet.from) = request.address();
  post(std::move(packet));
  lock.wait(request.bell, [&] { return request.answer || !connected_; }, deadline);
  return std::move(request.answer);
}

void Hub::flush() {
  const TimePoint limit = deadline();
  while (!request({}, limit)) {
    if (now() >= limit) throw TimedOut();
  }
}

std::string Hub::save_context() const {
  std::string text;
  for (const Carried& key : options_.context) {
    const Bytes value = key.get();
    if (!value.empty())
      text.append(text.empty() ? "{\"" : ",\"").append(key.name).append("\":").append(value);
  }
  if (!text.empty()) text += '}';
  return text;
}

Context Hub::load_context(const Frame& frame) const {
  Context context;
  if (!frame.head.context) return context;
  for (const Carried& key : options_.context) {
    try {
      const std::optional<json::Value> value = frame.head.context->find(key.name);
      if (!value) continue;
      const Context outer = context;
      const ContextGuard guard(outer);
      context = key.with(*value);
    } catch (const json::Error& error) {
      throw RemoteError(RemoteError::Cause::malformed, "the context's " + key.name + ": " + error.what());
    }
  }
  return context;
}

void Hub::check_size(std::string_view context, std::string_view body) const {
  if (context.size() + head_room > longest_head) {
    throw TooLarge("a context of " + std::to_string(context.size()) + " bytes is too large to carry");
  }
  if (context.size() + body.size() + head_room > max_payload()) {
    throw TooLarge("a message of " + std::to_string(context.size() + body.size()) +
                   " bytes and its head exceed the broker's max_payload of " + std::to_string(max_payload()));
  }
}

void Hub::check_open() const {
  if (closed_) throw Closed();
}

void Hub::attach(Endpoint& endpoint) {
  check_open();
  endpoints_.erase(endpoint.number_);
  endpoint.number_ = ++numbers_;
  endpoint.address_ = inbox_ + std::to_string(endpoint.number_);
  endpoints_[endpoint.number_] = &endpoint;
}

void Hub::detach(Endpoint& endpoint) {
  unsubscribe(endpoint);
  endpoints_.erase(endpoint.number_);
}

void Hub::subscribe(Endpoint& endpoint, std::string subject, std::string group) {
  Packet packet{.to = std::move(subject),
                .from = std::move(group),
                .action = Packet::Action::subscribe,
                .subscription = ++numbers_};
  endpoint.subscriptions_.push_back(packet.subscription);
  subscriptions_[packet.subscription] = {packet, &endpoint};
  post(std::move(packet));
}

void Hub::unsubscribe(Endpoint& endpoint) {
  for (const std::uint64_t id : std::exchange(endpoint.subscriptions_, {})) {
    subscriptions_.erase(id);
    post({.action = Packet::Action::unsubscribe, .subscription = id});
  }
}

std::uint64_t Hub::post(Packet packet) {
  if (closed_) outbox_.clear();
  outbox_.push_back(std::move(packet));
  return ++tickets_;
}

Packet* Hub::unsent(std::uint64_t ticket) noexcept {
  const std::uint64_t later = tickets_ - ticket;
  return later < outbox_.size() ? &outbox_[outbox_.size() - 1 - later] : nullptr;
}

void Hub::ring(Bell& bell) {
  if (bell.unlink()) woken_.push_back(bell.waiter);
}

void Hub::ring_all() {
  while (!bells_.empty()) ring(bells_.front());
}

void Hub::bury(Undelivered letter) { undelivered_.push_back(std::move(letter)); }

void Hub::kick() const noexcept { eventfd_write(kicks_, 1); }

void Hub::transmit(Connection& connection) {
  for (const Packet& packet : leaving_) connection.put(packet);
  leaving_.clear();
  connection.write();
}

bool Hub::transmit_here() noexcept {
  const std::unique_lock wire(wire_, std::try_to_lock);
  if (!wire || connection_ == nullptr || !connection_->has_room()) return false;
  {
    const std::lock_guard lock(mutex_);
    if (outbox_.size() != 1 || outbox_[0].body.size() + outbox_[0].context.size() > small_packet)
      return false;
    leaving_.swap(outbox_);
  }
  transmit(*connection_);
  return connection_->open() && !connection_->backlog();
}

void Hub::pump() noexcept {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  pthread_setname_np(pthread_self(), "weft-cluster");

  const auto closed = [&] {
    const Lock lock(*this);
    return closed_;
  };
  std::string failures;
  for (int attempts = 0; !closed(); ++attempts) {
    const TimePoint began = now();
    if (const std::unique_ptr<Connection> connection = dial(failures)) {
      serve(*connection);
      if (now() - began > options_.lease.length()) attempts = 0;
    } else if (max_payload() == 0) {
      break;
    } else if (std::has_single_bit(static_cast<unsigned>(attempts))) {
      log(LogLevel::warning, "cluster: no broker took the connection" + failures);
    }
    // Up to a beat or two, spread so that the nodes of a broker that comes back do not arrive together.
    const auto pause = beats(1) * std::min(attempts, 8) / 8;
    const TimePoint until = now() + pause + pause * static_cast<unsigned char>(random_bytes(1)[0]) / 256;
    while (now() < until && !closed()) sleep(-1, 0, until);
  }
  const Lock lock(*this);
  failures_ = std::move(failures);
  ended_ = true;
  ring(lifecycle_);
}

std::unique_ptr<Connection> Hub::dial(std::string& failures) {
  failures.clear();
  for (std::size_t tried = 0; tried < options_.brokers.size(); ++tried) {
    const std::string& broker = options_.brokers[next_broker_++ % options_.brokers.size()];
    try {
      auto connection = std::make_unique<Connection>(options_, broker);
      if (max_payload() > 0) {
        counters().reconnects.add();
        log(LogLevel::info, "cluster: connected again", {{"broker", printable(broker)}});
      }
      return connection;
    } catch (const std::exception& error) {
      failures += "; " + printable(broker) + ": " + error.what();
    }
  }
  return nullptr;
}

/// Whether the socket has something to read, if only an error.
bool Hub::sleep(int socket, short events, TimePoint deadline) {
  std::array<pollfd, 2> watched{{{socket, events, 0}, {kicks_, POLLIN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
  poll(watched.data(), watched.size(), static_cast<int>(std::max<std::int64_t>(left, 0)));
  if (eventfd_t kicks = 0; watched[1].revents != 0) eventfd_read(kicks_, &kicks);
  return (watched[0].revents & ~POLLOUT) != 0;
}

void Hub::serve(Connection& connection) {
  std::unique_lock wire(wire_);
  connection_ = &connection;
  {
    const Lock lock(*this);
    for (const auto& [id, subscription] : subscriptions_) connection.put(subscription.packet);
    if (max_payload() > 0) unsettled_ = beats_in_lease;
    max_payload_.store(connection.max_payload(), std::memory_order_relaxed);
    connected_ = !closed_;
    if (connected_) ring_all();
  }
  counters().connections.add(1);

  std::vector<Frame> frames;
  TimePoint next_beat = now();
  for (int quiet = 0; connection.open() && quiet < beats_before_leaving;) {
    {
      const std::lock_guard lock(mutex_);
      if (closed_) break;
      // Behind a full socket the packets stay where later messages can join them.
      if (!connection.backlog()) leaving_.swap(outbox_);
      asleep_ = false;
    }
    transmit(connection);
    const bool idle = connection.open() && (connection.backlog() || [&] {
                        const std::lock_guard lock(mutex_);
                        return asleep_ = outbox_.empty();
                      }());
    const auto events = static_cast<short>(connection.backlog() ? POLLIN | POLLOUT : POLLIN);

    wire.unlock();
    const bool readable = sleep(connection.descriptor(), events, idle ? next_beat : TimePoint());
    wire.lock();
    if (readable) {
      quiet = 0;
      connection.read(frames);
    }
    const bool beat_due = now() >= next_beat;
    if (beat_due) connection.tidy();
    if (frames.empty() && !beat_due) continue;

    wire.unlock();
    for (Frame& frame : frames) frame.parse();
    {
      const Lock lock(*this);
      for (Frame& frame : frames) dispatch(frame);
      if (beat_due) {
        next_beat = now() + beats(1);
        if (++quiet > beats_before_echo) post({.to = inbox_ + '0'});
        beat();
      }
      // A task that these frames wake may answer before the pump is back in its sleep.
      asleep_ = outbox_.empty();
    }
    frames.clear();
    wire.lock();
  }

  connection_ = nullptr;
  wire.unlock();
  counters().connections.add(-1);
  bool closed = false;
  {
    const Lock lock(*this);
    closed = closed_;
    connected_ = asleep_ = false;
    if (!closed) ring_all();
  }
  if (!closed) log(LogLevel::warning, "cluster: the connection to the broker has broken");
}

void Hub::dispatch(Frame& frame) {
  if (closed_) return;
  if (frame.subscription != inbox_subscription) {
    const auto found = subscriptions_.find(frame.subscription);
    if (found != subscriptions_.end()) return found->second.endpoint->receive(frame);
  } else if (const auto found = endpoints_.find(frame.endpoint); found != endpoints_.end()) {
    return found->second->receive(frame);
  }
  const Kind kind = frame.head.kind;
  const bool on_link = kind == Kind::send || kind == Kind::ask || kind == Kind::probe;
  if (on_link && frame.subscription == inbox_subscription && !frame.from.empty()) {
    post({.to = std::move(frame.from), .head = {.kind = Kind::gone}});
  }
}

void Hub::beat() {
  if (unsettled_ > 0) --unsettled_;
  // A beat may detach any endpoint.
  std::vector<std::uint64_t> numbers;
  numbers.reserve(endpoints_.size());
  for (const auto& [number, endpoint] : endpoints_) numbers.push_back(number);
  for (const std::uint64_t number : numbers) {
    if (const auto found = endpoints_.find(number); found != endpoints_.end()) found->second->beat();
  }
}

}  // namespace weft::cluster::detail
