// The sender's side of a name.
//
// A route that is in use broadcasts `find` at every heartbeat, and opens a link to each exposure that
// answers. Each message goes to the link that is least busy. Nobody agrees on who the members are: a route
// knows only whom it has heard from.
#pragma once

#include <algorithm>
#include <list>

#include <weft/cancel.hpp>
#include <weft/cluster/node.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/mutex.hpp>

#include "counters.hpp"
#include "link.hpp"

namespace weft::cluster::detail {

class RouteLink;

/// Under the transport's lock.
struct PendingAsk {
  TimePoint deadline;
  std::uint64_t id = 0;
  RouteLink* link = nullptr;  ///< Null once it is answered, or its link has ended.
  std::optional<InboundFrame> answer{};
  ext::Notify notify{};
};

class RouteLink final : public LinkSender {
 public:
  RouteLink(RemoteRoute& route, NodeTransport& transport, std::string peer) noexcept
      : LinkSender(transport, std::move(peer)), route_(route) {}

  void receive(InboundFrame& frame) override;
  void on_heartbeat() override;

  /// Sends nothing more, and ends when its asks have.
  void close() {
    if (!std::exchange(closing, true)) post({.head = probe()});
  }

  /// The next probe, which carries the credit for replies.
  FrameHead probe() const;

  bool closing = false;
  bool granted = false;
  std::unordered_map<std::uint64_t, PendingAsk*> pending_asks;

 private:
  RemoteRoute& route_;
  std::uint64_t replied_ = 0;  ///< The highest total of replies' bytes that the exposure has told.
};

/// Under the transport's lock, except where noted.
class RemoteRoute final : public NodeEndpoint {
 public:
  RemoteRoute(TransportPtr its_transport, std::string its_name)
      : transport(std::move(its_transport)), name(std::move(its_name)) {}

  /// Calls `use(link, lock)` on a link that has credit. Senders that have to wait for one are served in
  /// order. Those without a deadline give up when no waiting sender has got credit for the node's timeout.
  /// Call it without the lock.
  template <class Use>
  void with_credit(TimePoint deadline, Use use) {
    std::uint64_t earlier_searches = 0;
    {
      NodeTransport::Lock lock(*transport);
      transport->check_open();
      unused_ = 0;
      if (RouteLink* const link = queued_ == 0 ? pick() : nullptr) return use(*link, lock);
      earlier_searches = searches_;
      ++queued_;
    }
    const ext::AtExit leaving([this] {
      const NodeTransport::Lock lock(*transport);
      --queued_;
    });

    const TimePoint arrived = now();
    const auto limit = [&] {
      return deadline != never ? never
                               : transport->options().timeout.after(std::max(arrived, last_progress_));
    };
    with_deadline(deadline, [&] {
      const std::unique_lock first_in_line = wait_in_line(limit);
      NodeTransport::Lock lock(*transport);
      if (!has_links() && searches_ == earlier_searches) search();
      if (has_links() && pick() == nullptr) counters().credit_waits.add();
      RouteLink* link = nullptr;
      const auto ready = [&] { return (link = pick()) != nullptr || failed_search_ > earlier_searches; };
      if (!lock.wait(credit_, ready, limit())) throw TimedOut();
      if (link == nullptr) throw NoResponder("nobody exposes '" + name + "'", false);
      last_progress_ = now();
      use(*link, lock);
    });
  }

  void receive(InboundFrame& frame) override;
  void on_heartbeat() override;
  void changed() { transport->wake(credit_); }

  void remove(RouteLink& link);
  /// Tells the exposures that this node sends no more, so that none of them waits a lease for it.
  void close_links();

  // These are constant, so they need no lock.
  const TransportPtr transport;
  const std::string name;

  std::uint64_t last_ask_id = 0;

 private:
  /// Waits to be first in line. `limit` is later each time that a sender ahead gets credit. Call it without
  /// the lock.
  std::unique_lock<Mutex> wait_in_line(ext::FunctionRef<TimePoint()> limit);
  bool has_links() const noexcept;
  RouteLink* pick() noexcept;

  /// Takes a new address, so that the answer to an earlier search cannot pass for this one's.
  void search();
  void find();
  void give_up();

  std::list<RouteLink> links_;
  Mutex first_in_line_;  ///< Taken without the transport's lock. Its holder waits on `credit_`.
  ext::Notify credit_;
  std::size_t queued_ = 0;
  TimePoint last_progress_;  ///< When a sender that had waited last got credit.
  std::uint64_t searches_ = 0;
  std::uint64_t failed_search_ = 0;
  // In heartbeats.
  int unused_ = 0;
  int unanswered_ = 0;
  int grace_ = 0;  ///< While a lost peer may only be changing brokers, searches do not fail.
};

}  // namespace weft::cluster::detail
