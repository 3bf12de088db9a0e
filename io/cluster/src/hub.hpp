// What the parts of one node share: its connection, its addresses and its clock.
//
// Endpoints. Whatever can be written to is an endpoint, with a number that is never used again and the
// subject `SPACE.v1.to.NODE.NUMBER`. One subscription covers them all. A frame for a number that is no more
// is answered with `gone`, as the broker answers one for a process that is no more.
//
// The pump. One thread connects, reads, writes what has been queued, and gives each endpoint ten beats to a
// lease. It runs no handler and waits for no mailbox, so the socket is always read, and a process whose loops
// are busy does not pass for dead. Leases are counted in beats, and not by the clock, so that a process that
// has been paused or cut off does not take everyone else for dead. At each beat the node sends itself an
// *echo*, which queues with all else that it sends and receives. While none comes back, its own connection
// lags, and the silence of a peer proves nothing.
//
// Locks. `mutex_` guards the hub and all endpoints, and is held for no I/O. Wake-ups are put off until it has
// been released. `wire_` guards the connection and comes first; other threads than the pump only try it.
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
#include "handover.hpp"

namespace weft::cluster::detail {

class Hub;

inline constexpr int beats_in_lease = 10;

/// A request to the broker counts as lost if it has no answer this long after it should have arrived.
inline constexpr int beats_before_loss = 4;

/// All of it is under the hub's lock, and nothing in it may wait.
class Endpoint {
 public:
  Endpoint() = default;
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  virtual void receive(Frame& frame) = 0;
  virtual void beat() {}

  const std::string& address() const noexcept { return address_; }

 protected:
  ~Endpoint() = default;

 private:
  friend class Hub;

  std::uint64_t number_ = 0;
  std::string address_;
  std::vector<std::uint64_t> subscriptions_;
};

class Hub : public std::enable_shared_from_this<Hub> {
 public:
  class [[nodiscard]] Lock {
   public:
    explicit Lock(Hub& hub) : hub_(hub) { lock(); }
    Lock(const Lock&) = delete;
    ~Lock() { unlock(); }

    void lock() { hub_.mutex_.lock(); }
    /// Also does what was put off under the lock: it starts the writing, delivers dead letters and wakes
    /// tasks.
    void unlock() noexcept;

    /// Waits, unlocked, until `ready()`. False at the deadline. Throws `Closed` or `Cancelled`, locked.
    template <class Ready>
    bool wait(ext::Notify& bell, Ready ready, TimePoint deadline = never) {
      while (!ready()) {
        if (!park(bell, deadline)) return ready();
      }
      return true;
    }

    /// `wait`, for what a peer must bring about. Beats would end that wait, but there are none without a
    /// broker, so it is false after `patience` without one.
    template <class Ready>
    bool wait_for_peer(ext::Notify& bell, Ready ready, Delay patience) {
      while (!ready()) {
        wait(bell, [&] { return ready() || !hub_.connected(); });
        if (!wait(bell, [&] { return ready() || hub_.connected(); }, patience.from_now())) return false;
      }
      return true;
    }

    /// Someone waits for what has been posted, and nothing is likely to follow it. So the caller writes it to
    /// the socket itself if that cannot block, which saves waking the pump.
    void hurry() noexcept { hurried_ = true; }

   private:
    bool park(ext::Notify& bell, TimePoint deadline);

    Hub& hub_;
    bool hurried_ = false;
  };

  /// Keeps an endpoint attached until the end of the block.
  class [[nodiscard]] Attached {
   public:
    Attached(Hub& hub, Endpoint& endpoint);
    Attached(const Attached&) = delete;
    ~Attached();

   private:
    Hub& hub_;
    Endpoint& endpoint_;
  };

  /// Loops only.
  explicit Hub(NodeOptions options);

  // Without the lock.

  /// Starts the pump, and waits for its first connection.
  void start();
  /// Ends the pump and every wait. It waits, shielded, for a lease at most.
  void close() noexcept;

  const NodeOptions& options() const noexcept { return options_; }
  std::chrono::nanoseconds beats(int count) const noexcept {
    return options_.lease.length() * count / beats_in_lease;
  }
  std::string subject(std::string_view purpose, std::string_view name) const;
  /// What is sent there reaches no endpoint.
  std::string echo_address() const { return inbox_ + '0'; }
  /// The caller's own deadline, or else the default.
  TimePoint deadline() const noexcept;

  /// Waits for the first frame that answers the packet. One with no subject is sent to its own sender.
  /// Gives nothing at the deadline, or once the request is lost. A slow connection loses none.
  std::optional<Frame> request(Packet packet, TimePoint deadline);
  void flush();

  /// The carried keys of the present context, as JSON or empty.
  std::string save_context() const;
  /// A context with the keys that the frame carries. Throws `RemoteError`.
  Context load_context(const Frame& frame) const;
  /// Throws `TooLarge` unless a frame can hold these.
  void check_size(std::string_view context, std::string_view body) const;
  std::size_t max_payload() const noexcept { return max_payload_.load(std::memory_order_relaxed); }

  // Under the lock.

  void check_open() const;
  bool connected() const noexcept { return connected_; }
  /// For a lease after a broken connection, in which others may be missing only because theirs broke too.
  bool unsettled() const noexcept { return unsettled_ > 0; }
  std::uint64_t beat_number() const noexcept { return beat_number_; }
  /// The latest beat whose echo has come back.
  std::uint64_t beat_echoed() const noexcept { return beat_echoed_; }
  /// In a beat: whether an echo has come since the last one.
  bool caught_up() const noexcept { return caught_up_; }

  /// Gives the endpoint a new address.
  void attach(Endpoint& endpoint);
  /// Takes away its address and its subscriptions, if it has any.
  void detach(Endpoint& endpoint);
  /// Returns the number that its frames have.
  std::uint64_t subscribe(Endpoint& endpoint, std::string subject, std::string group = {});
  void unsubscribe(Endpoint& endpoint);

  /// Returns a ticket, which is never zero.
  std::uint64_t post(Packet packet);
  /// For a refusal or another small answer that no credit covers. A peer that provokes these faster than the
  /// connection carries them gets only some.
  void post_unless_flooded(Packet packet);
  /// Whether so much is queued that no work should be taken whose replies have no credit.
  bool congested() const noexcept;
  /// The packet with this ticket, if it is still queued.
  Packet* unsent(std::uint64_t ticket) noexcept;

  void ring(ext::Notify& bell) noexcept { bell.notify_all(woken_); }
  void bury(Undelivered letter);

  /// The routes of this node, by name.
  std::unordered_map<std::string, std::shared_ptr<Endpoint>> routes;
  /// How many links they have in all.
  std::size_t links = 0;

 private:
  /// The subscription of all addresses. It is read first, so that replies come before new work.
  static constexpr std::uint64_t inbox_subscription = 0;

  struct Subscription {
    Packet packet;
    Endpoint* endpoint;
  };

  /// Lets a change of the connection wake every task, whichever `Notify` it waits on.
  struct ParkedTask : ext::Link<ParkedTask> {
    explicit ParkedTask(ext::Notify& its_notify) noexcept : notify(its_notify) {}
    ext::Notify& notify;
  };

  void ring_all();  ///< Under the lock.

  // pump.cpp: the pump's own, except where noted.
  void pump() noexcept;
  std::unique_ptr<Connection> dial(std::size_t tries, std::string& failures);
  /// Returns the connection that has taken over, if one has.
  std::unique_ptr<Connection> serve(Connection& connection);
  std::unique_ptr<Connection> leave(Connection& connection, std::vector<Frame>& frames);  ///< Under `wire_`.
  void dispatch(Frame& frame);  ///< Under the lock, as is the next.
  void beat();
  bool sleep(int socket, short events, TimePoint deadline);
  void transmit(Connection& connection);  ///< Any thread, under `wire_`.
  bool transmit_here() noexcept;          ///< Any thread, as is the next.
  void kick() const noexcept;

  const NodeOptions options_;
  const std::string inbox_;               ///< An address without its number.
  const Recipient<Undelivered> dustbin_;  ///< It has no room, so what it is sent becomes a dead letter.
  const io::Fd kicks_;                    ///< An eventfd, on which the pump sleeps.
  /// It stands alone, so it is relaxed.
  std::atomic<std::size_t> max_payload_{0};
  std::thread thread_;           ///< The node's alone.
  std::size_t next_broker_ = 0;  ///< The pump's alone, as is the next.
  Repeats repeats_;

  std::mutex wire_;
  Connection* connection_ = nullptr;
  std::vector<Packet> leaving_;

  std::mutex mutex_;
  bool connected_ = false;
  bool closed_ = false;
  bool asleep_ = false;  ///< The pump must be kicked to look at the outbox.
  bool ended_ = false;   ///< The pump has.
  int unsettled_ = 0;
  std::uint64_t beat_number_ = 0;
  std::uint64_t beat_echoed_ = 0;
  bool caught_up_ = false;
  std::string failures_;  ///< Why there has never been a connection.
  ext::Notify lifecycle_;
  std::uint64_t numbers_ = 0;
  std::unordered_map<std::uint64_t, Endpoint*> endpoints_;
  std::map<std::uint64_t, Subscription> subscriptions_;
  std::vector<Packet> outbox_;
  std::size_t outbox_bytes_ = 0;  ///< Of the bodies that were posted since the outbox was last empty.
  std::uint64_t tickets_ = 0;
  ext::List<ParkedTask, ParkedTask> parked_;
  ext::WakeList woken_;
  std::vector<Undelivered> undelivered_;
};

}  // namespace weft::cluster::detail
