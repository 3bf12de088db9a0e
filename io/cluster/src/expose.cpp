// The receiver's side of a name.
//
// Frames from all links, and the calls that come without one, wait in one queue. One task moves them into the
// mailbox, and a message is done when it is there. So a full mailbox stops that task, then the grants, then
// the senders. A sender whose replies wait for it to read gets no credit either.
#include <deque>
#include <map>

#include <weft/ext/at_exit.hpp>

#include "counters.hpp"
#include "link.hpp"
#include "provider.hpp"
#include "replies.hpp"

namespace weft::cluster::detail {
namespace {

/// How long a sender's last link is remembered, so that its late frames are known as such.
constexpr int beats_remembered = 12 * beats_in_lease;

struct Sender : Inlet {
  using Inlet::Inlet;

  bool active = false;    ///< It has a share of the window.
  bool finished = false;  ///< It has said that it sends no more.
  ReplyWindow replies;
};

struct Entry {
  Frame frame;
  std::shared_ptr<Sender> sender;  ///< Null for a call.
  TimePoint arrived;

  bool asks() const noexcept { return frame.head.kind != Kind::send; }
  /// Whether anyone waits to hear of it.
  bool awaited() const noexcept { return !frame.from.empty() && (asks() || !sender); }
};

/// What the asker is told of the exception in flight.
Failure current_failure(bool admitted) {
  const std::string text = describe(std::current_exception());
  try {
    throw;
  } catch (const ActorStopped&) {
    return {Cause::stopped, text};
  } catch (const MailboxFull&) {
    return {Cause::busy, text};
  } catch (const RemoteError& error) {
    return {admitted ? Cause::failed : error.cause, text};
  } catch (...) {
    return {Cause::failed, text};
  }
}

class Exposed final : public ActorProvider {
 public:
  Exposed(HubPtr its_hub, std::string its_name, AnyActor actor, std::vector<Handler> handlers, Amount window)
      : ActorProvider(std::move(its_hub), std::move(its_name), std::move(actor), std::move(handlers)),
        window_(window) {}

  void open() override {
    hub->subscribe(*this, hub->subject("find", name));
    hub->subscribe(*this, hub->subject("call", name), "weft");
  }

  void withdraw() override {
    if (closing_) return;
    Provider::withdraw();
    for (const auto& [node, sender] : senders_) {
      if (sender->active) grant(*sender);
    }
  }

  void abandon() override {
    closing_ = true;
    for (const Entry& entry : std::exchange(queue_, {})) refuse(entry, stopped_, "the exposure has ended");
    for (const auto& [node, sender] : std::exchange(senders_, {})) {
      if (sender->silence <= beats_in_lease) hub->post({.to = sender->peer(), .head = {.kind = Kind::gone}});
    }
  }

  void receive(Frame& frame) override {
    if (frame.head.kind == Kind::find) {
      if (!frame.from.empty())
        hub->post_unless_flooded({.to = frame.from, .from = address(), .head = {.kind = Kind::offer}});
    } else if (frame.subscription != 0) {
      receive_call({std::move(frame), nullptr, now()});
    } else if (!frame.from.empty()) {
      receive_on_link({std::move(frame), nullptr, now()});
    }
  }

  void beat() override {
    if (!hub->caught_up()) return;
    std::erase_if(senders_, [&](const auto& item) {
      Sender& sender = *item.second;
      if (++sender.silence > beats_in_lease && sender.active) {
        counters().peers_lost.add();
        set_active(sender, false);
      }
      // One that is only paused may come back for its replies.
      if (sender.silence > (closing_ ? beats_in_lease : beats_remembered)) sender.replies.abandon(*hub);
      return sender.silence > beats_remembered;
    });
  }

 private:
  // Under the hub's lock.

  void receive_call(Entry entry) {
    Head& head = entry.frame.head;
    head.count = 1;
    if (head.kind != Kind::none && head.kind != Kind::ask && head.kind != Kind::send) {
      entry.frame.problem = "a call is an ask or a send";
    }
    if (entry.frame.from.empty()) head.kind = Kind::send;
    if (!calls_.below(window_) || hub->congested()) return refuse(entry, busy_, "too many calls are waiting");
    calls_ = calls_ + weight(entry);
    enqueue(std::move(entry));
  }

  void receive_on_link(Entry entry) {
    const Frame& frame = entry.frame;
    const Kind kind = frame.head.kind;
    if (!frame.problem.empty()) return hub->bury({name, {}, frame.body, frame.problem});
    if (kind != Kind::send && kind != Kind::ask && kind != Kind::probe) return;
    if (kind == Kind::ask) entry.frame.head.count = 1;

    const std::uint64_t number = number_in(frame.from);
    std::shared_ptr<Sender>& latest =
        senders_[frame.from.substr(0, number != 0 ? frame.from.rfind('.') : -1)];
    const bool fresh = !latest || number > number_in(latest->peer());
    if (fresh) {
      if (latest) {
        finish(*latest);
        latest->replies.abandon(*hub);
      }
      latest = std::make_shared<Sender>(frame.from);
    }
    Sender& sender = *(entry.sender = latest);
    const std::optional<std::uint64_t> lost =
        sender.peer() == frame.from ? sender.reach(frame) : std::nullopt;
    if (!lost) {
      if (kind != Kind::probe) refuse(entry, late_, "it came after later messages");
      return;
    }
    if (!fresh && *lost > 0) counters().lost.add(*lost);
    frame.head.last ? finish(sender) : set_active(sender, !sender.finished);
    if (kind == Kind::probe) {
      sender.replies.take_probe(*hub, frame.head, share().bytes);
      return grant(sender);
    }
    // What is refused is not moved past, so it counts as lost, and its credit goes back.
    if (!sender.fits(frame, window_)) return refuse(entry, busy_, "its sender had no credit");
    sender.accept(frame);
    enqueue(std::move(entry));
  }

  static Amount weight(const Entry& entry) noexcept {
    return {entry.frame.head.count, entry.frame.payload.size()};
  }

  void enqueue(Entry entry) {
    counters().received.add(entry.frame.head.count);
    if (entry.sender) queued_ = queued_ + weight(entry);
    queue_.push_back(std::move(entry));
    hub->ring(bell_);
  }

  void set_active(Sender& sender, bool active) {
    if (std::exchange(sender.active, active) == active) return;
    active ? ++active_ : --active_;
    if (closing_) hub->ring(bell_);
  }

  void finish(Sender& sender) {
    sender.finished = true;
    set_active(sender, false);
  }

  /// What each sender has of the window.
  Amount share() const noexcept {
    const std::uint64_t parts = std::max<std::uint64_t>(active_, 1);
    return {std::max<std::uint64_t>(window_.messages / parts, 1),
            std::max<std::uint64_t>(window_.bytes / parts, 1)};
  }

  /// Senders that have gone may have left full windows behind, so while twice the whole is queued, nobody
  /// gets any.
  void grant(Sender& sender) {
    const bool has_room = queued_.below(window_ + window_) && !sender.replies.has_waiters();
    Packet packet = sender.grant(has_room ? share() : Amount{}, closing_);
    packet.head.sent_bytes = sender.replies.sent();
    hub->post(std::move(packet));
  }

  void refuse(const Entry& entry, const Failure& failure, const char* reason) {
    if (entry.awaited()) return hub->post_unless_flooded(failure.to(entry.frame.from, entry.frame.head.id));
    bury(entry.frame, entry.frame.body, entry.frame.head.count, reason);
  }

  void bury(const Frame& frame, std::string_view rest, std::uint64_t left, const std::string& reason) {
    for (; left > 0; --left) {
      std::string_view body = next_body(rest, left);
      const std::string type(cut_type(body, frame.head));
      hub->bury({name, type, Bytes(body), reason});
    }
  }

  // The task's.

  void deliver(Scope& asks) override {
    for (std::shared_ptr<const Entry> entry;;) {
      {
        Hub::Lock lock(*hub);
        if (entry) settle(*entry);
        lock.wait(bell_, [&] { return !queue_.empty() || closing_; });
        lock.wait_for_peer(bell_, [&] { return !queue_.empty() || active_ == 0; }, hub->options().lease);
        if (queue_.empty()) return;
        entry = std::make_shared<const Entry>(std::move(queue_.front()));
        queue_.pop_front();
      }
      if (entry->awaited()) {
        start_in_order(asks, [this, entry](ext::FunctionRef<void()> admitted) { answer(*entry, admitted); });
        if (entry->sender) entry->sender->consume(Inlet::size_of(entry->frame));
      } else {
        send_all(*entry);
      }
    }
  }

  void settle(const Entry& entry) {
    if (entry.sender) {
      queued_ = queued_ - weight(entry);
      if (entry.sender->grant_due() && !entry.sender->finished) grant(*entry.sender);
    } else if (!entry.awaited()) {
      calls_ = calls_ - weight(entry);
    }
  }

  void send_all(const Entry& entry) {
    const Frame& frame = entry.frame;
    std::string_view rest = frame.body;
    std::uint64_t left = frame.head.count;
    const auto advance = [&](std::uint64_t messages, std::size_t bytes) {
      if (entry.sender) entry.sender->consume({messages, bytes});
    };
    const auto give_up = [&](std::string_view bodies, std::uint64_t messages, const std::string& reason) {
      const Hub::Lock lock(*hub);
      bury(frame, bodies, messages, reason);
    };
    try {
      const Context context = hub->load_context(frame);
      const ContextGuard guard(context);
      for (; left > 0; --left) {
        std::string_view after = rest;
        const std::string_view body = next_body(after, left);
        try {
          std::string_view message = body;
          const std::string_view type = cut_type(message, frame.head);
          handler_of(frame, type).send(message, frame.parse_options());
        } catch (const std::exception& error) {
          give_up(body, 1, error.what());
        }
        rest = after;
        advance(1, body.size());
      }
    } catch (const RemoteError& error) {
      give_up(rest, left, error.what());
      advance(left, rest.size());
    } catch (const Cancelled&) {
      give_up(rest, left, "the exposure has ended");
      throw;
    }
  }

  void answer(const Entry& entry, ext::FunctionRef<void()> admitted) {
    const Frame& frame = entry.frame;
    bool answered = false;
    const auto respond = [&](Hub::Lock& lock, Packet packet) {
      answered = true;
      if (!entry.sender) calls_ = calls_ - weight(entry);
      hub->post(std::move(packet));
      if (--answering_ == 0 && queue_.empty()) lock.hurry();
    };
    // However this ends, the asker hears of it.
    const ext::AtExit at_least([&] {
      if (answered) return;
      Hub::Lock lock(*hub);
      respond(lock, stopped_.to(frame.from, frame.head.id));
    });
    ++answering_;

    const Delay limit =
        frame.head.timeout_ms != 0
            ? std::chrono::duration<double, std::milli>(static_cast<double>(frame.head.timeout_ms))
            : hub->options().timeout;
    const TimePoint deadline = limit.after(entry.arrived);
    std::optional<Failure> failure;
    Bytes reply("null");
    try {
      if (now() >= deadline) throw TimedOut();
      with_deadline(deadline, [&] {
        bool in_mailbox = false;
        try {
          const Handler& handler = handler_of(frame);
          const Context context = hub->load_context(frame);
          const ContextGuard guard(context);
          if (!entry.asks()) return handler.send(frame.body, frame.parse_options());
          reply = asker_deadline.with(deadline, [&] {
            return handler.ask(frame.body, frame.parse_options(), Handler::Result::encoded, [&] {
              in_mailbox = true;
              admitted();
            });
          });
        } catch (const Cancelled&) {
          throw;
        } catch (...) {
          failure = current_failure(in_mailbox);
        }
      });
      hub->check_size({}, reply);
    } catch (const TimedOut& error) {
      counters().expired.add();
      failure.emplace("timeout", error.what());
    } catch (const TooLarge& error) {
      failure.emplace(Cause::too_large, error.what());
    }
    Packet packet = failure ? failure->to(frame.from, frame.head.id)
                            : Packet{.to = frame.from,
                                     .head = {.kind = Kind::reply, .id = frame.head.id},
                                     .body = std::string(reply)};
    reply = {};
    Hub::Lock lock(*hub);
    if (entry.sender && !failure) {
      ReplyWindow& replies = entry.sender->replies;
      if (replies.has_room() || await_room(lock, *entry.sender, deadline)) {
        replies.spend(packet);
      } else {
        counters().expired.add();
        packet = unread_.to(frame.from, frame.head.id);
      }
    }
    respond(lock, std::move(packet));
  }

  /// Whether a reply may go.
  bool await_room(Hub::Lock& lock, Sender& sender, TimePoint deadline) {
    bool has_room = false;
    try {
      has_room = with_deadline(deadline, [&] { return sender.replies.await_room(*hub, lock); });
    } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): the asker has given up
    } catch (const Closed&) {    // NOLINT(bugprone-empty-catch): the wait for messages throws it too
    }
    if (!sender.replies.has_waiters() && !sender.finished) grant(sender);
    return has_room;
  }

  const Amount window_;
  const Failure stopped_{Cause::stopped, "the exposure of '" + name + "' has ended"};
  const Failure busy_{Cause::busy, "'" + name + "' has no room for the message"};
  const Failure late_{"timeout", "the message came after later ones"};
  const Failure unread_{"timeout", "the asker has not read its earlier replies"};

  // Under the hub's lock.
  std::map<std::string, std::shared_ptr<Sender>> senders_;  ///< The latest link of each node.
  std::uint64_t active_ = 0;
  std::deque<Entry> queue_;
  Amount queued_;  ///< From links, until they are done.
  Amount calls_;   ///< Until they are answered.

  std::size_t answering_ = 0;  ///< The task's loop only.
};

}  // namespace

Exposure expose(const HubPtr& hub, std::string_view name, AnyActor actor, std::vector<Handler> handlers,
                const ExposeOptions& options) {
  check_name(name);
  const bool whole = options.shards == 0 && options.shard == 0;
  return Exposure(std::make_shared<Exposed>(
      hub, whole ? std::string(name) : shard_name(name, options.shard, options.shards), std::move(actor),
      std::move(handlers), checked(options.window)));
}

}  // namespace weft::cluster::detail
