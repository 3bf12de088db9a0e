// The thread that keeps a node connected. See `hub.hpp`.
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <unordered_set>

#include <weft/io/secret.hpp>
#include <weft/log.hpp>

#include "address.hpp"
#include "connection.hpp"
#include "counters.hpp"
#include "hub.hpp"

namespace weft::cluster::detail {
namespace {

/// A broker that has been quiet for this long, in spite of the echoes, is left. That is less than a lease, so
/// that the node has another before its peers give up on it.
constexpr int beats_before_leaving = 7;

/// How often another broker is tried while this one is in lame duck mode.
constexpr int beats_between_moves = 2;

/// What a caller may write to the socket itself.
constexpr std::size_t small_packet = 2048;

}  // namespace

void Hub::kick() const noexcept { eventfd_write(kicks_.get(), 1); }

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
    if (std::unique_ptr<Connection> connection = dial(options_.brokers.size(), failures)) {
      while (connection) connection = serve(*connection);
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

std::unique_ptr<Connection> Hub::dial(std::size_t tries, std::string& failures) {
  failures.clear();
  for (std::size_t tried = 0; tried < tries; ++tried) {
    const BrokerAddress broker(options_.brokers[next_broker_++ % options_.brokers.size()]);
    try {
      auto connection = std::make_unique<Connection>(options_, broker, [this] { kick(); });
      if (max_payload() > 0) {
        counters().reconnects.add();
        log(LogLevel::info, "cluster: connected again", {{"broker", broker.host}});
      }
      return connection;
    } catch (const std::exception& error) {
      failures += "; " + broker.host + ": " + error.what();
    }
  }
  return nullptr;
}

/// Whether the socket has something to read, if only an error.
bool Hub::sleep(int socket, short events, TimePoint deadline) {
  std::array<pollfd, 2> watched{{{socket, events, 0}, {kicks_.get(), POLLIN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
  poll(watched.data(), watched.size(), static_cast<int>(std::max<std::int64_t>(left, 0)));
  if (eventfd_t kicks = 0; watched[1].revents != 0) eventfd_read(kicks_.get(), &kicks);
  return (watched[0].revents & ~POLLOUT) != 0;
}

std::unique_ptr<Connection> Hub::leave(Connection& connection, std::vector<Frame>& frames) {
  std::string failures;
  std::unique_ptr<Connection> next = dial(1, failures);
  if (!next) return nullptr;
  // A message for a queue group comes on one connection only.
  std::unordered_set<std::uint64_t> on_both;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, subscription] : subscriptions_) {
      next->put(subscription.packet);
      if (subscription.packet.from.empty()) on_both.insert(id);
    }
  }
  Handover handover(connection, *next, echo_address());
  const bool moved = handover.run(beats(1));
  frames = std::move(handover.from_old);
  if (!moved) {
    // These come on the old connection too.
    std::erase_if(handover.from_next,
                  [&](const Frame& frame) { return on_both.contains(frame.subscription); });
    next.reset();
  } else {
    for (const Frame& frame : frames) {
      if (on_both.contains(frame.subscription) && !frame.no_responders) repeats_.expect(frame);
    }
    repeats_.drop_from(handover.from_next);
    connection_ = nullptr;
  }
  std::ranges::move(handover.from_next, std::back_inserter(frames));
  return next;
}

std::unique_ptr<Connection> Hub::serve(Connection& connection) {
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
  std::unique_ptr<Connection> successor;
  TimePoint next_beat = now();
  TimePoint next_move = now();
  for (int quiet = 0; !successor && connection.open() && quiet < beats_before_leaving;) {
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
    const short events = connection.events();

    wire.unlock();
    const bool readable = sleep(connection.descriptor(), events, idle ? next_beat : TimePoint());
    wire.lock();
    if (connection.lame_duck() && now() >= next_move) {
      successor = leave(connection, frames);
      next_move = now() + beats(beats_between_moves);
    } else if (readable) {
      quiet = 0;
      connection.read(frames);
      repeats_.drop_from(frames);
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
        ++quiet;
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
  if (successor) return successor;
  bool closed = false;
  {
    const Lock lock(*this);
    closed = closed_;
    connected_ = asleep_ = false;
    if (!closed) ring_all();
  }
  if (!closed) log(LogLevel::warning, "cluster: the connection to the broker has broken");
  return nullptr;
}

void Hub::dispatch(Frame& frame) {
  if (closed_) return;
  if (frame.is_echo()) {
    caught_up_ = true;
    beat_echoed_ = std::max(beat_echoed_, frame.head.id);
  } else if (frame.subscription != inbox_subscription) {
    const auto found = subscriptions_.find(frame.subscription);
    if (found != subscriptions_.end()) return found->second.endpoint->receive(frame);
  } else if (const auto found = endpoints_.find(frame.endpoint); found != endpoints_.end()) {
    return found->second->receive(frame);
  }
  const Kind kind = frame.head.kind;
  const bool on_link = kind == Kind::send || kind == Kind::ask || kind == Kind::probe;
  if (on_link && frame.subscription == inbox_subscription && !frame.from.empty()) {
    post_unless_flooded({.to = std::move(frame.from), .head = {.kind = Kind::gone}});
  }
}

void Hub::beat() {
  if (unsettled_ == 1) repeats_.clear();
  if (unsettled_ > 0) --unsettled_;
  post({.to = echo_address(), .head = {.kind = Kind::probe, .id = ++beat_number_}});
  // A beat may detach any endpoint.
  std::vector<std::uint64_t> numbers;
  numbers.reserve(endpoints_.size());
  for (const auto& [number, endpoint] : endpoints_) numbers.push_back(number);
  for (const std::uint64_t number : numbers) {
    if (const auto found = endpoints_.find(number); found != endpoints_.end()) found->second->beat();
  }
  caught_up_ = false;
}

}  // namespace weft::cluster::detail
