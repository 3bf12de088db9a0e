#include "hub.hpp"

#include <sys/eventfd.h>

#include <system_error>

#include <weft/actor/spawn.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/io/encoding.hpp>
#include <weft/io/secret.hpp>

#include "counters.hpp"

namespace weft::cluster::detail {
namespace {

/// The outbox is congested past this many bytes, and past this many frames it takes no more refusals.
constexpr std::size_t congested_bytes = std::size_t{16} << 20;
constexpr std::size_t flooded_frames = 65536;

struct Dustbin {
  void handle(const Undelivered&) {}
};

}  // namespace

bool Hub::Lock::park(ext::Notify& bell, TimePoint deadline) {
  hub_.check_open();
  const ext::LoopReference alive;
  ParkedTask parked(bell);
  hub_.parked_.push_back(parked);
  const ext::AtExit unpark([&] { parked.unlink(); });
  return bell.wait(*this, {"another process"}, deadline);
}

void Hub::Lock::unlock() noexcept {
  Hub& hub = hub_;
  const bool unsent = hub.asleep_ && !hub.outbox_.empty();
  const bool here = std::exchange(hurried_, false) && unsent;
  if (unsent && !here) hub.asleep_ = false;
  const ext::WakeList woken = std::move(hub.woken_);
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
      kicks_(io::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
  subscriptions_[inbox_subscription] = {{.to = inbox_ + '*', .action = Packet::Action::subscribe}, nullptr};
}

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
  {
    const Lock lock(*this);
    closed_ = true;
    connected_ = false;
    endpoints_.clear();
    dropped.swap(routes);
    ring_all();
  }
  kick();
  // Looking up a name or shaking hands cannot be interrupted. A pump that is stuck there ends by itself.
  const TimePoint limit = options_.lease.from_now();
  bool ended = false;
  try {
    shield([&] {
      Lock lock(*this);
      while (!ended_ && lifecycle_.wait(lock, {"the end of a node's thread"}, limit)) {
      }
      ended = ended_;
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller has no way to wait
  }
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
    void beat() override {
      if (hub.beat_echoed() > posted_in && ++unanswered == beats_before_loss) hub.ring(bell);
    }
    Hub& hub;
    std::uint64_t posted_in = UINT64_MAX;
    int unanswered = 0;  ///< Beats since an echo has shown that the frame has reached the broker, or is lost.
    ext::Notify bell;
    std::optional<Frame> answer;
  } request(*this);

  checkpoint();
  const Attached attached(*this, request);
  Lock lock(*this);
  if (!lock.wait(request.bell, [&] { return connected_; }, deadline)) return std::nullopt;
  (packet.to.empty() ? packet.to : packet.from) = request.address();
  request.posted_in = beat_number_;
  const std::uint64_t ticket = post(std::move(packet));
  // Otherwise a caller that gives up and tries again would fill the outbox with copies.
  const ext::AtExit withdraw([&] {
    if (Packet* const queued = unsent(ticket)) *queued = {.action = Packet::Action::none};
  });
  const auto is_over = [&] {
    return request.answer || !connected_ || request.unanswered >= beats_before_loss;
  };
  lock.wait(request.bell, is_over, deadline);
  return std::move(request.answer);
}

void Hub::flush() {
  const TimePoint limit = deadline();
  while (!request({}, limit)) {
    if (now() >= limit) throw TimedOut();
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

std::uint64_t Hub::subscribe(Endpoint& endpoint, std::string subject, std::string group) {
  Packet packet{.to = std::move(subject),
                .from = std::move(group),
                .action = Packet::Action::subscribe,
                .subscription = ++numbers_};
  endpoint.subscriptions_.push_back(packet.subscription);
  subscriptions_[packet.subscription] = {packet, &endpoint};
  post(std::move(packet));
  return endpoint.subscriptions_.back();
}

void Hub::unsubscribe(Endpoint& endpoint) {
  for (const std::uint64_t id : std::exchange(endpoint.subscriptions_, {})) {
    subscriptions_.erase(id);
    post({.action = Packet::Action::unsubscribe, .subscription = id});
  }
}

std::uint64_t Hub::post(Packet packet) {
  if (closed_) outbox_.clear();
  if (outbox_.empty()) outbox_bytes_ = 0;
  outbox_bytes_ += packet.body.size();
  outbox_.push_back(std::move(packet));
  return ++tickets_;
}

void Hub::post_unless_flooded(Packet packet) {
  if (outbox_.size() < flooded_frames) post(std::move(packet));
}

bool Hub::congested() const noexcept { return !outbox_.empty() && outbox_bytes_ > congested_bytes; }

Packet* Hub::unsent(std::uint64_t ticket) noexcept {
  const std::uint64_t later = tickets_ - ticket;
  return later < outbox_.size() ? &outbox_[outbox_.size() - 1 - later] : nullptr;
}

void Hub::ring_all() {
  for (ParkedTask& parked : parked_) ring(parked.notify);
}

void Hub::bury(Undelivered letter) { undelivered_.push_back(std::move(letter)); }

}  // namespace weft::cluster::detail
