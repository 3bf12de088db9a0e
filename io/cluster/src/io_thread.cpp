// The thread that keeps a node connected. See `transport.hpp`.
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
#include "transport.hpp"

namespace weft::cluster::detail {
namespace {

/// The node disconnects from a broker that sends nothing, not even echoes, for this long. That is less than a
/// lease, so the node has another broker before its peers give up on it.
constexpr int heartbeats_before_disconnect = 7;

/// How often another broker is tried while this one is in lame duck mode.
constexpr int heartbeats_between_migrations = 2;

/// The largest frame that a caller writes to the socket itself.
constexpr std::size_t small_frame = 2048;

}  // namespace

void NodeTransport::wake_io_thread() const noexcept { eventfd_write(wakeup_fd_.get(), 1); }

void NodeTransport::transmit(BrokerConnection& connection) {
  for (const OutboundFrame& frame : sending_) connection.put(frame);
  sending_.clear();
  connection.write();
}

bool NodeTransport::transmit_here() noexcept {
  const std::unique_lock connection_lock(connection_mutex_, std::try_to_lock);
  if (!connection_lock || connection_ == nullptr || !connection_->has_room()) return false;
  {
    const std::lock_guard lock(mutex_);
    if (outbox_.size() != 1 || outbox_[0].body.size() + outbox_[0].context.size() > small_frame) return false;
    sending_.swap(outbox_);
  }
  transmit(*connection_);
  return connection_->open() && !connection_->backlog();
}

void NodeTransport::run_io_thread() noexcept {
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
    if (std::unique_ptr<BrokerConnection> connection = connect(options_.brokers.size(), failures)) {
      while (connection) connection = serve(*connection);
      if (now() - began > options_.lease.length()) attempts = 0;
    } else if (max_payload() == 0) {
      break;
    } else if (std::has_single_bit(static_cast<unsigned>(attempts))) {
      log(LogLevel::warning, "cluster: no broker took the connection" + failures);
    }
    // Up to a heartbeat or two, spread so that the nodes of a broker that comes back do not arrive together.
    const auto pause = heartbeats(1) * std::min(attempts, 8) / 8;
    const TimePoint until = now() + pause + pause * static_cast<unsigned char>(random_bytes(1)[0]) / 256;
    while (now() < until && !closed()) sleep(-1, 0, until);
  }
  const Lock lock(*this);
  failures_ = std::move(failures);
  ended_ = true;
  wake(lifecycle_);
}

std::unique_ptr<BrokerConnection> NodeTransport::connect(std::size_t tries, std::string& failures) {
  failures.clear();
  for (std::size_t tried = 0; tried < tries; ++tried) {
    const BrokerAddress broker(options_.brokers[next_broker_++ % options_.brokers.size()]);
    try {
      auto connection = std::make_unique<BrokerConnection>(options_, broker, [this] { wake_io_thread(); });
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
bool NodeTransport::sleep(int socket, short events, TimePoint deadline) {
  std::array<pollfd, 2> watched{{{socket, events, 0}, {wakeup_fd_.get(), POLLIN, 0}}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
  poll(watched.data(), watched.size(), static_cast<int>(std::max<std::int64_t>(left, 0)));
  if (eventfd_t count = 0; watched[1].revents != 0) eventfd_read(wakeup_fd_.get(), &count);
  return (watched[0].revents & ~POLLOUT) != 0;
}

std::unique_ptr<BrokerConnection> NodeTransport::migrate(BrokerConnection& connection,
                                                         std::vector<InboundFrame>& frames) {
  std::string failures;
  std::unique_ptr<BrokerConnection> next = connect(1, failures);
  if (!next) return nullptr;
  // A message for a queue group comes on one connection only.
  std::unordered_set<std::uint64_t> on_both;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, subscription] : subscriptions_) {
      next->put(subscription.frame);
      if (subscription.frame.from.empty()) on_both.insert(id);
    }
  }
  Migration migration(connection, *next, echo_address());
  const bool moved = migration.run(heartbeats(1));
  frames = std::move(migration.from_old);
  if (!moved) {
    // These come on the old connection too.
    std::erase_if(migration.from_next,
                  [&](const InboundFrame& frame) { return on_both.contains(frame.subscription); });
    next.reset();
  } else {
    for (const InboundFrame& frame : frames) {
      if (on_both.contains(frame.subscription) && !frame.no_responders) duplicates_.expect(frame);
    }
    duplicates_.drop_from(migration.from_next);
    connection_ = nullptr;
  }
  std::ranges::move(migration.from_next, std::back_inserter(frames));
  return next;
}

std::unique_ptr<BrokerConnection> NodeTransport::serve(BrokerConnection& connection) {
  std::unique_lock connection_lock(connection_mutex_);
  connection_ = &connection;
  {
    const Lock lock(*this);
    for (const auto& [id, subscription] : subscriptions_) connection.put(subscription.frame);
    if (max_payload() > 0) reconnect_grace_ = heartbeats_per_lease;
    max_payload_.store(connection.max_payload(), std::memory_order_relaxed);
    connected_ = !closed_;
    if (connected_) wake_all();
  }
  counters().connections.add(1);

  std::vector<InboundFrame> frames;
  std::unique_ptr<BrokerConnection> successor;
  TimePoint next_heartbeat = now();
  TimePoint next_migration = now();
  for (int quiet = 0; !successor && connection.open() && quiet < heartbeats_before_disconnect;) {
    {
      const std::lock_guard lock(mutex_);
      if (closed_) break;
      // While the socket is full, frames stay in the outbox, where later messages can still join them.
      if (!connection.backlog()) sending_.swap(outbox_);
      asleep_ = false;
    }
    transmit(connection);
    const bool idle = connection.open() && (connection.backlog() || [&] {
                        const std::lock_guard lock(mutex_);
                        return asleep_ = outbox_.empty();
                      }());
    const short events = connection.events();

    connection_lock.unlock();
    const bool readable = sleep(connection.descriptor(), events, idle ? next_heartbeat : TimePoint());
    connection_lock.lock();
    if (connection.lame_duck() && now() >= next_migration) {
      successor = migrate(connection, frames);
      next_migration = now() + heartbeats(heartbeats_between_migrations);
    } else if (readable) {
      quiet = 0;
      connection.read(frames);
      duplicates_.drop_from(frames);
      if (connection.denies_jetstream()) jetstream_denied_.store(true, std::memory_order_relaxed);
    }
    const bool heartbeat_due = now() >= next_heartbeat;
    if (heartbeat_due) connection.free_messages();
    if (frames.empty() && !heartbeat_due) continue;

    connection_lock.unlock();
    for (InboundFrame& frame : frames) frame.parse();
    {
      const Lock lock(*this);
      for (InboundFrame& frame : frames) dispatch(frame);
      if (heartbeat_due) {
        next_heartbeat = now() + heartbeats(1);
        ++quiet;
        on_heartbeat();
      }
      // A task that these frames wake may answer before the I/O thread is back in its sleep.
      asleep_ = outbox_.empty();
    }
    frames.clear();
    connection_lock.lock();
  }

  connection_ = nullptr;
  connection_lock.unlock();
  counters().connections.add(-1);
  if (successor) return successor;
  bool closed = false;
  {
    const Lock lock(*this);
    closed = closed_;
    connected_ = asleep_ = false;
    if (!closed) wake_all();
  }
  if (!closed) log(LogLevel::warning, "cluster: the connection to the broker has broken");
  return nullptr;
}

void NodeTransport::dispatch(InboundFrame& frame) {
  if (closed_) return;
  if (frame.is_echo()) {
    caught_up_ = true;
    last_echo_ = std::max(last_echo_, frame.head.id);
  } else if (frame.subscription != inbox_subscription) {
    const auto found = subscriptions_.find(frame.subscription);
    if (found != subscriptions_.end()) return found->second.endpoint->receive(frame);
  } else if (const auto found = endpoints_.find(frame.endpoint); found != endpoints_.end()) {
    return found->second->receive(frame);
  }
  const FrameKind kind = frame.head.kind;
  const bool on_link = kind == FrameKind::send || kind == FrameKind::ask || kind == FrameKind::probe;
  if (on_link && frame.subscription == inbox_subscription && !frame.from.empty()) {
    post_unless_flooded({.to = std::move(frame.from), .head = {.kind = FrameKind::gone}});
  }
}

void NodeTransport::on_heartbeat() {
  if (reconnect_grace_ == 1) duplicates_.clear();
  if (reconnect_grace_ > 0) --reconnect_grace_;
  post({.to = echo_address(), .head = {.kind = FrameKind::probe, .id = ++heartbeat_number_}});
  // A heartbeat may detach any endpoint.
  std::vector<std::uint64_t> numbers;
  numbers.reserve(endpoints_.size());
  for (const auto& [number, endpoint] : endpoints_) numbers.push_back(number);
  for (const std::uint64_t number : numbers) {
    if (const auto found = endpoints_.find(number); found != endpoints_.end()) found->second->on_heartbeat();
  }
  caught_up_ = false;
}

}  // namespace weft::cluster::detail
