#include "transport.hpp"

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

struct DeadLetterActor {
  void handle(const Undelivered&) {}
};

}  // namespace

bool NodeTransport::Lock::park(ext::Notify& notify, TimePoint deadline) {
  transport_.check_open();
  const ext::LoopReference alive;
  ParkedTask parked(notify);
  transport_.parked_.push_back(parked);
  const ext::AtExit unpark([&] { parked.unlink(); });
  return notify.wait(*this, {"another process"}, deadline);
}

void NodeTransport::Lock::unlock() noexcept {
  NodeTransport& transport = transport_;
  const bool unsent = transport.asleep_ && !transport.outbox_.empty();
  const bool here = std::exchange(writes_on_unlock_, false) && unsent;
  if (unsent && !here) transport.asleep_ = false;
  const ext::WakeList woken = std::move(transport.woken_);
  std::vector<Undelivered> undelivered = std::exchange(transport.undelivered_, {});
  transport.mutex_.unlock();

  if (unsent && !(here && transport.transmit_here())) transport.wake_io_thread();
  for (Undelivered& message : undelivered) {
    counters().undelivered.add();
    try {
      shield([&] { transport.dead_letter_actor_.send(std::move(message)); });
    } catch (const ActorStopped&) {  // NOLINT(bugprone-empty-catch): the runtime has ended, and it is counted
    }
  }
}

NodeTransport::Attached::Attached(NodeTransport& transport, NodeEndpoint& endpoint)
    : transport_(transport), endpoint_(endpoint) {
  const Lock lock(transport);
  transport.attach(endpoint);
}

NodeTransport::Attached::~Attached() {
  const Lock lock(transport_);
  transport_.detach(endpoint_);
}

NodeTransport::NodeTransport(NodeOptions options)
    : options_(std::move(options)),
      inbox_(subject("to", to_hex(random_bytes(10))) + '.'),
      dead_letter_actor_(spawn_actor<DeadLetterActor>(
          {.name = "cluster", .when_full = WhenFull::drop_newest, .manual_demand = true})),
      wakeup_fd_(io::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
  subscriptions_[inbox_subscription] = {{.to = inbox_ + '*', .action = OutboundFrame::Action::subscribe},
                                        nullptr};
}

void NodeTransport::start() {
  thread_ = std::thread([self = shared_from_this()] { self->run_io_thread(); });
  try {
    Lock lock(*this);
    lock.wait(lifecycle_, [&] { return max_payload() > 0 || ended_; });
    if (max_payload() == 0) throw ConnectFailed("no broker took the connection" + failures_);
  } catch (...) {
    close();
    throw;
  }
}

void NodeTransport::close() noexcept {
  decltype(routes) dropped;
  {
    const Lock lock(*this);
    closed_ = true;
    connected_ = false;
    endpoints_.clear();
    dropped.swap(routes);
    wake_all();
  }
  wake_io_thread();
  // A DNS lookup or a TLS handshake cannot be interrupted. If the I/O thread is in one, it is left to end by
  // itself.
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

std::string NodeTransport::subject(std::string_view purpose, std::string_view name) const {
  return (options_.space + ".v1.").append(purpose).append(".").append(name);
}

TimePoint NodeTransport::deadline() const noexcept {
  const TimePoint own = this_task::deadline();
  return own != never ? own : options_.timeout.from_now();
}

std::optional<InboundFrame> NodeTransport::request(OutboundFrame frame, TimePoint deadline) {
  struct PendingRequest final : NodeEndpoint {
    explicit PendingRequest(NodeTransport& its_transport) noexcept : transport(its_transport) {}
    void receive(InboundFrame& frame) override {
      if (!answer) answer = std::move(frame);
      transport.wake(notify);
    }
    void on_heartbeat() override {
      if (transport.last_echo() > posted_in && ++unanswered == heartbeats_before_loss) transport.wake(notify);
    }
    NodeTransport& transport;
    std::uint64_t posted_in = UINT64_MAX;
    int unanswered =
        0;  ///< Heartbeats since an echo has shown that the frame has reached the broker, or is lost.
    ext::Notify notify;
    std::optional<InboundFrame> answer;
  } request(*this);

  checkpoint();
  const Attached attached(*this, request);
  Lock lock(*this);
  if (!lock.wait(request.notify, [&] { return connected_; }, deadline)) return std::nullopt;
  (frame.to.empty() ? frame.to : frame.from) = request.address();
  request.posted_in = heartbeat_number_;
  const std::uint64_t sequence = post(std::move(frame));
  // Otherwise a caller that gives up and tries again would fill the outbox with copies.
  const ext::AtExit withdraw([&] {
    if (OutboundFrame* const queued = unsent(sequence)) *queued = {.action = OutboundFrame::Action::none};
  });
  const auto is_over = [&] {
    return request.answer || !connected_ || request.unanswered >= heartbeats_before_loss;
  };
  lock.wait(request.notify, is_over, deadline);
  return std::move(request.answer);
}

void NodeTransport::flush() {
  const TimePoint limit = deadline();
  while (!request({}, limit)) {
    if (now() >= limit) throw TimedOut();
  }
}

void NodeTransport::check_open() const {
  if (closed_) throw Closed();
}

void NodeTransport::attach(NodeEndpoint& endpoint) {
  check_open();
  endpoints_.erase(endpoint.number_);
  endpoint.number_ = ++numbers_;
  endpoint.address_ = inbox_ + std::to_string(endpoint.number_);
  endpoints_[endpoint.number_] = &endpoint;
}

void NodeTransport::detach(NodeEndpoint& endpoint) {
  unsubscribe(endpoint);
  endpoints_.erase(endpoint.number_);
}

std::uint64_t NodeTransport::subscribe(NodeEndpoint& endpoint, std::string subject, std::string group) {
  OutboundFrame frame{.to = std::move(subject),
                      .from = std::move(group),
                      .action = OutboundFrame::Action::subscribe,
                      .subscription = ++numbers_};
  endpoint.subscriptions_.push_back(frame.subscription);
  subscriptions_[frame.subscription] = {frame, &endpoint};
  post(std::move(frame));
  return endpoint.subscriptions_.back();
}

void NodeTransport::unsubscribe(NodeEndpoint& endpoint) {
  for (const std::uint64_t id : std::exchange(endpoint.subscriptions_, {})) {
    subscriptions_.erase(id);
    post({.action = OutboundFrame::Action::unsubscribe, .subscription = id});
  }
}

std::uint64_t NodeTransport::post(OutboundFrame frame) {
  if (closed_) outbox_.clear();
  if (outbox_.empty()) outbox_bytes_ = 0;
  outbox_bytes_ += frame.body.size();
  outbox_.push_back(std::move(frame));
  return ++posted_;
}

void NodeTransport::post_unless_flooded(OutboundFrame frame) {
  if (outbox_.size() < flooded_frames) post(std::move(frame));
}

bool NodeTransport::congested() const noexcept { return !outbox_.empty() && outbox_bytes_ > congested_bytes; }

OutboundFrame* NodeTransport::unsent(std::uint64_t sequence) noexcept {
  const std::uint64_t later = posted_ - sequence;
  return later < outbox_.size() ? &outbox_[outbox_.size() - 1 - later] : nullptr;
}

void NodeTransport::wake_all() {
  for (ParkedTask& parked : parked_) wake(parked.notify);
}

void NodeTransport::dead_letter(Undelivered message) { undelivered_.push_back(std::move(message)); }

}  // namespace weft::cluster::detail
