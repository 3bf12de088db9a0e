// The sender's side of a name.
//
// A route that is in use broadcasts `find` at every beat, and opens a link to each exposure that answers.
// Each message goes to the link that is least busy. Nobody agrees on who the members are: a route knows only
// whom it has heard from.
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

class Link;

/// Under the hub's lock.
struct Call {
  TimePoint deadline;
  std::uint64_t id = 0;
  Link* link = nullptr;  ///< Null once it is answered, or its link has ended.
  std::optional<Frame> answer{};
  ext::Notify bell{};
};

class Link final : public Outlet {
 public:
  Link(Route& route, Hub& hub, std::string peer) noexcept : Outlet(hub, std::move(peer)), route_(route) {}

  void receive(Frame& frame) override;
  void beat() override;

  /// Sends nothing more, and ends when its asks have.
  void close() {
    if (!std::exchange(closing, true)) post({.head = probe()});
  }

  /// It has the credit for replies.
  Head probe() const;

  bool closing = false;
  bool granted = false;
  std::unordered_map<std::uint64_t, Call*> calls;

 private:
  Route& route_;
  std::uint64_t replied_ = 0;  ///< The highest total of replies' bytes that the exposure has told.
};

/// Under the hub's lock, except where noted.
class Route final : public Endpoint {
 public:
  Route(HubPtr its_hub, std::string its_name) : hub(std::move(its_hub)), name(std::move(its_name)) {}

  /// Calls `use(link, lock)` on a link with credit. Senders that have to wait for one take turns. With no
  /// deadline they give up when none of them has moved for the node's timeout. Without the lock.
  template <class Use>
  void with_credit(TimePoint deadline, Use use) {
    std::uint64_t earlier_searches = 0;
    {
      Hub::Lock lock(*hub);
      hub->check_open();
      unused_ = 0;
      if (Link* const link = queued_ == 0 ? pick() : nullptr) return use(*link, lock);
      earlier_searches = searches_;
      ++queued_;
    }
    const ext::AtExit leaving([this] {
      const Hub::Lock lock(*hub);
      --queued_;
    });

    const TimePoint arrived = now();
    const auto limit = [&] {
      return deadline != never ? never : hub->options().timeout.after(std::max(arrived, moved_));
    };
    with_deadline(deadline, [&] {
      const std::unique_lock turn = take_turn(limit);
      Hub::Lock lock(*hub);
      if (!has_links() && searches_ == earlier_searches) search();
      if (has_links() && pick() == nullptr) counters().credit_waits.add();
      Link* link = nullptr;
      const auto ready = [&] { return (link = pick()) != nullptr || failed_search_ > earlier_searches; };
      if (!lock.wait(bell_, ready, limit())) throw TimedOut();
      if (link == nullptr) throw NoResponder("nobody exposes '" + name + "'", false);
      moved_ = now();
      use(*link, lock);
    });
  }

  void receive(Frame& frame) override;
  void beat() override;
  void changed() { hub->ring(bell_); }

  void remove(Link& link);

  // Constant, and so is the address of each.
  const HubPtr hub;
  const std::string name;

  std::uint64_t asks = 0;

 private:
  /// The limit moves while the senders ahead do. Without the lock.
  std::unique_lock<Mutex> take_turn(ext::FunctionRef<TimePoint()> limit);
  bool has_links() const noexcept;
  Link* pick() noexcept;

  /// Takes a new address, so that the answer to an earlier search cannot pass for this one's.
  void search();
  void find();
  void give_up();

  std::list<Link> links_;
  Mutex turn_;  ///< Taken without the hub's lock. Whoever holds it may wait at the bell.
  ext::Notify bell_;
  std::size_t queued_ = 0;
  TimePoint moved_;  ///< When a sender that had waited last got credit.
  std::uint64_t searches_ = 0;
  std::uint64_t failed_search_ = 0;
  // In beats.
  int unused_ = 0;
  int unanswered_ = 0;
  int patience_ = 0;  ///< A peer that was lost may only be changing brokers, or restarting.
};

}  // namespace weft::cluster::detail
