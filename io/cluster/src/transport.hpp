// The transport is what the parts of one node share: its connection to a broker, its addresses, its outbox of
// frames and its heartbeat.
//
// Endpoints. An endpoint is an object that receives frames. It has a number that is never used again, and its
// address is the subject `SPACE.v1.to.NODE.NUMBER`. One subscription covers all addresses. A frame for an
// endpoint that has ended is answered with `gone`, just as the broker answers "no responders" for a process
// that has ended.
//
// The I/O thread. One thread connects, reads, writes the outbox, and gives each endpoint ten heartbeats in
// each lease. It runs no handler and waits for no mailbox. So the socket is always read, and a process whose
// loops are busy does not look dead. Leases are counted in heartbeats and not by the clock, so a process that
// was paused or cut off does not take all its peers for dead. At each heartbeat the node sends itself an
// *echo*, which queues behind all other traffic in both directions. While no echo comes back, the node's own
// connection is lagging, and the silence of a peer proves nothing.
//
// Locks. `mutex_`, "the transport's lock", guards the transport and all endpoints. It is never held during
// I/O, and tasks are woken only after it is released. `connection_mutex_` guards the connection and is taken
// first. Only the I/O thread waits for that one; other threads just try it.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <weft/actor/recipient.hpp>
#include <weft/cluster/options.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/notify.hpp>

#include <weft/io/ext/fd.hpp>
#include "frame.hpp"
#include "migration.hpp"

namespace weft::cluster::detail {

class NodeTransport;

inline constexpr int heartbeats_per_lease = 10;

/// A request to the broker counts as lost if it has no answer this long after it should have arrived.
inline constexpr int heartbeats_before_loss = 4;

/// An endpoint's functions are called under the transport's lock, and must not wait.
class NodeEndpoint {
 public:
  NodeEndpoint() = default;
  NodeEndpoint(const NodeEndpoint&) = delete;
  NodeEndpoint& operator=(const NodeEndpoint&) = delete;

  virtual void receive(InboundFrame& frame) = 0;
  virtual void on_heartbeat() {}

  const std::string& address() const noexcept { return address_; }

 protected:
  ~NodeEndpoint() = default;

 private:
  friend class NodeTransport;

  std::uint64_t number_ = 0;
  std::string address_;
  std::vector<std::uint64_t> subscriptions_;
};

class NodeTransport : public std::enable_shared_from_this<NodeTransport> {
 public:
  class [[nodiscard]] Lock {
   public:
    explicit Lock(NodeTransport& transport) : transport_(transport) { lock(); }
    Lock(const Lock&) = delete;
    ~Lock() { unlock(); }

    void lock() { transport_.mutex_.lock(); }
    /// Also does what was put off under the lock: it starts the writing, delivers dead letters and wakes
    /// tasks.
    void unlock() noexcept;

    /// Waits until `ready()`, with the lock released meanwhile. False at the deadline. Throws `Closed` or
    /// `Cancelled`, with the lock held.
    template <class Ready>
    bool wait(ext::Notify& notify, Ready ready, TimePoint deadline = never) {
      while (!ready()) {
        if (!park(notify, deadline)) return ready();
      }
      return true;
    }

    /// `wait`, for a condition that depends on a peer. Heartbeats end such a wait if the peer dies, but they
    /// stop while the node has no broker. So this returns false once the node has had none for `limit`.
    template <class Ready>
    bool wait_for_peer(ext::Notify& notify, Ready ready, Delay limit) {
      while (!ready()) {
        wait(notify, [&] { return ready() || !transport_.connected(); });
        if (!wait(notify, [&] { return ready() || transport_.connected(); }, limit.from_now())) return false;
      }
      return true;
    }

    /// Makes the caller write the posted frame to the socket itself, if that cannot block, which saves waking
    /// the I/O thread. Use it when a peer waits for the frame and no other is likely to follow.
    void write_on_unlock() noexcept { writes_on_unlock_ = true; }

   private:
    bool park(ext::Notify& notify, TimePoint deadline);

    NodeTransport& transport_;
    bool writes_on_unlock_ = false;
  };

  /// Keeps an endpoint attached until the end of the block.
  class [[nodiscard]] Attached {
   public:
    Attached(NodeTransport& transport, NodeEndpoint& endpoint);
    Attached(const Attached&) = delete;
    ~Attached();

   private:
    NodeTransport& transport_;
    NodeEndpoint& endpoint_;
  };

  /// Loops only.
  explicit NodeTransport(NodeOptions options);

  // Without the lock.

  /// Starts the I/O thread, and waits for its first connection.
  void start();
  /// Ends the I/O thread and every wait. It waits, shielded, for a lease at most.
  void close() noexcept;

  const NodeOptions& options() const noexcept { return options_; }
  std::chrono::nanoseconds heartbeats(int count) const noexcept {
    return options_.lease.length() * count / heartbeats_per_lease;
  }
  std::string subject(std::string_view purpose, std::string_view name) const;
  /// An address of this node that belongs to no endpoint.
  std::string echo_address() const { return inbox_ + '0'; }
  /// The caller's deadline if it has one, and else the end of the node's `timeout`.
  TimePoint deadline() const noexcept;

  /// Sends `frame` and waits for the first answer. A frame with no subject is sent to this node itself. Gives
  /// nothing at the deadline, or once the request is known to be lost. A slow connection loses no request.
  std::optional<InboundFrame> request(OutboundFrame frame, TimePoint deadline);
  void flush();

  /// The carried keys of the present context, as JSON or empty.
  std::string save_context() const;
  /// A context with the keys that the frame carries. Throws `RemoteError`.
  Context load_context(const InboundFrame& frame) const;
  /// Throws `TooLarge` unless a frame can hold these.
  void check_size(std::string_view context, std::string_view body) const;
  std::size_t max_payload() const noexcept { return max_payload_.load(std::memory_order_relaxed); }
  /// Whether a broker has refused this node's user the question whether it runs JetStream.
  bool jetstream_denied() const noexcept { return jetstream_denied_.load(std::memory_order_relaxed); }

  // Under the lock.

  void check_open() const;
  bool connected() const noexcept { return connected_; }
  /// True for a lease after reconnecting. Peers may be missing then only because their connections broke too.
  bool just_reconnected() const noexcept { return reconnect_grace_ > 0; }
  std::uint64_t heartbeat_number() const noexcept { return heartbeat_number_; }
  /// The latest heartbeat whose echo has come back.
  std::uint64_t last_echo() const noexcept { return last_echo_; }
  /// During a heartbeat: whether an echo has come back since the previous heartbeat.
  bool caught_up() const noexcept { return caught_up_; }

  /// Gives the endpoint a new address.
  void attach(NodeEndpoint& endpoint);
  /// Removes the endpoint's address and its subscriptions, if it has any.
  void detach(NodeEndpoint& endpoint);
  /// Returns the number that will be the `subscription` of the frames that arrive.
  std::uint64_t subscribe(NodeEndpoint& endpoint, std::string subject, std::string group = {});
  void unsubscribe(NodeEndpoint& endpoint);

  /// Queues the frame in the outbox. Returns its sequence number, which is never zero.
  std::uint64_t post(OutboundFrame frame);
  /// For a refusal or another small answer that no credit covers. A peer that provokes these faster than the
  /// connection carries them gets only some.
  void post_unless_flooded(OutboundFrame frame);
  /// Whether so much is queued that no work should be taken whose replies have no credit.
  bool congested() const noexcept;
  /// The frame with this sequence number, if it is still queued.
  OutboundFrame* unsent(std::uint64_t sequence) noexcept;

  void wake(ext::Notify& notify) noexcept { notify.notify_all(woken_); }
  void dead_letter(Undelivered message);

  /// The routes of this node, by name.
  std::unordered_map<std::string, std::shared_ptr<NodeEndpoint>> routes;
  /// How many links the routes have in all.
  std::size_t links = 0;

 private:
  /// The subscription of all addresses. It is read first, so that replies come before new work.
  static constexpr std::uint64_t inbox_subscription = 0;

  struct SubscriptionEntry {
    OutboundFrame frame;
    NodeEndpoint* endpoint;
  };

  /// Lets a change of the connection wake every task, whichever `Notify` it waits on.
  struct ParkedTask : ext::Link<ParkedTask> {
    explicit ParkedTask(ext::Notify& its_notify) noexcept : notify(its_notify) {}
    ext::Notify& notify;
  };

  void wake_all();  ///< Under the lock.

  // These are in io_thread.cpp, and only the I/O thread calls them, except where noted.
  void run_io_thread() noexcept;
  std::unique_ptr<BrokerConnection> connect(std::size_t tries, std::string& failures);
  /// Returns the connection that has taken over, if one has.
  std::unique_ptr<BrokerConnection> serve(BrokerConnection& connection);
  std::unique_ptr<BrokerConnection> migrate(
      BrokerConnection& connection, std::vector<InboundFrame>& frames);  ///< Under `connection_mutex_`.
  void dispatch(InboundFrame& frame);                                    ///< Under the lock, as is the next.
  void on_heartbeat();
  bool sleep(int socket, short events, TimePoint deadline);
  void transmit(BrokerConnection& connection);  ///< Any thread, under `connection_mutex_`.
  bool transmit_here() noexcept;                ///< Any thread, as is the next.
  void wake_io_thread() const noexcept;

  const NodeOptions options_;
  const std::string inbox_;  ///< An address without its number.
  const Recipient<Undelivered>
      dead_letter_actor_;   ///< Its mailbox has no room, so each message is a dead letter.
  const io::Fd wakeup_fd_;  ///< An eventfd, on which the I/O thread sleeps.
  /// Zero before the first connection. It publishes no other data, so it is relaxed.
  std::atomic<std::size_t> max_payload_{0};
  std::atomic<bool> jetstream_denied_{false};  ///< Relaxed as well.
  std::thread thread_;                         ///< Only `start` and `close` use it.
  std::size_t next_broker_ = 0;                ///< I/O thread only, as is the next.
  DuplicateFilter duplicates_;

  std::mutex connection_mutex_;
  BrokerConnection* connection_ = nullptr;
  std::vector<OutboundFrame> sending_;

  std::mutex mutex_;
  bool connected_ = false;
  bool closed_ = false;
  bool asleep_ = false;  ///< The I/O thread will not look at the outbox until it is woken.
  bool ended_ = false;   ///< The I/O thread has ended.
  int reconnect_grace_ = 0;
  std::uint64_t heartbeat_number_ = 0;
  std::uint64_t last_echo_ = 0;
  bool caught_up_ = false;
  std::string failures_;  ///< Why there has never been a connection.
  ext::Notify lifecycle_;
  std::uint64_t numbers_ = 0;
  std::unordered_map<std::uint64_t, NodeEndpoint*> endpoints_;
  std::map<std::uint64_t, SubscriptionEntry> subscriptions_;
  std::vector<OutboundFrame> outbox_;
  std::size_t outbox_bytes_ = 0;  ///< Of the bodies that were posted since the outbox was last empty.
  std::uint64_t posted_ = 0;
  ext::List<ParkedTask, ParkedTask> parked_;
  ext::WakeList woken_;
  std::vector<Undelivered> undelivered_;
};

}  // namespace weft::cluster::detail
