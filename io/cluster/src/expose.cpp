// The receiver's side of a name.
//
// Frames from all links wait in one queue, and so do *calls*, which are single messages sent without a link
// or credit. One task moves the messages into the mailbox, and a message counts as done once it is there. So
// a full mailbox stops that task, which stops the grants, which stops the senders. A sender that is behind
// with reading its replies gets no credit either.
#include <deque>
#include <map>

#include <weft/ext/at_exit.hpp>
#include <weft/log.hpp>

#include "counters.hpp"
#include "link.hpp"
#include "provider.hpp"
#include "replies.hpp"
#include "singleton.hpp"

namespace weft::cluster::detail {
namespace {

/// How long a sender's last link is remembered, so that its late frames are known as such.
constexpr int heartbeats_remembered = 12 * heartbeats_per_lease;

struct SenderLink : LinkReceiver {
  using LinkReceiver::LinkReceiver;

  bool active = false;    ///< It has a share of the window.
  bool finished = false;  ///< It has said that it sends no more.
  ReplyWindow replies;
};

struct QueuedFrame {
  InboundFrame frame;
  std::shared_ptr<SenderLink> sender;  ///< Null for a call.
  TimePoint arrived;

  bool asks() const noexcept { return frame.head.kind != FrameKind::send; }
  /// Whether its sender waits for an answer.
  bool awaited() const noexcept { return !frame.from.empty() && (asks() || !sender); }
};

/// What the asker is told of the exception in flight.
RemoteFailure current_failure(bool admitted) {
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

class ExposedActor final : public ActorProvider {
 public:
  ExposedActor(TransportPtr its_transport, std::string its_name, AnyActor actor,
               std::vector<MessageHandler> handlers, Amount window,
               std::shared_ptr<const Ownership> ownership)
      : ActorProvider(std::move(its_transport), std::move(its_name), std::move(actor), std::move(handlers)),
        window_(window),
        ownership_(std::move(ownership)) {}

  void open() override {
    transport->subscribe(*this, transport->subject("find", name));
    transport->subscribe(*this, transport->subject("call", name), "weft");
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
    for (const QueuedFrame& queued : std::exchange(queue_, {}))
      refuse(queued, stopped_, "the exposure has ended");
    for (const auto& [node, sender] : std::exchange(senders_, {})) {
      if (sender->silence <= heartbeats_per_lease)
        transport->post({.to = sender->peer(), .head = {.kind = FrameKind::gone}});
    }
  }

  void receive(InboundFrame& frame) override {
    if (frame.head.kind == FrameKind::find) {
      if (!frame.from.empty())
        transport->post_unless_flooded(
            {.to = frame.from, .from = address(), .head = {.kind = FrameKind::offer}});
    } else if (frame.subscription != 0) {
      receive_call({std::move(frame), nullptr, now()});
    } else if (!frame.from.empty()) {
      receive_on_link({std::move(frame), nullptr, now()});
    }
  }

  void on_heartbeat() override {
    if (!transport->caught_up()) return;
    std::erase_if(senders_, [&](const auto& item) {
      SenderLink& sender = *item.second;
      if (++sender.silence > heartbeats_per_lease && sender.active) {
        counters().peers_lost.add();
        set_active(sender, false);
      }
      // A sender that is only paused may come back for its replies.
      if (sender.silence > (closing_ ? heartbeats_per_lease : heartbeats_remembered))
        sender.replies.abandon(*transport);
      return sender.silence > heartbeats_remembered;
    });
  }

 private:
  // Under the transport's lock.

  void receive_call(QueuedFrame queued) {
    FrameHead& head = queued.frame.head;
    head.count = 1;
    if (head.kind != FrameKind::none && head.kind != FrameKind::ask && head.kind != FrameKind::send) {
      queued.frame.problem = "a call is an ask or a send";
    }
    if (queued.frame.from.empty()) head.kind = FrameKind::send;
    if (!calls_.below(window_) || transport->congested())
      return refuse(queued, busy_, "too many calls are waiting");
    calls_ = calls_ + size_of(queued);
    enqueue(std::move(queued));
  }

  void receive_on_link(QueuedFrame queued) {
    const InboundFrame& frame = queued.frame;
    const FrameKind kind = frame.head.kind;
    if (!frame.problem.empty()) return transport->dead_letter({name, {}, frame.body, frame.problem});
    if (kind != FrameKind::send && kind != FrameKind::ask && kind != FrameKind::probe) return;
    if (kind == FrameKind::ask) queued.frame.head.count = 1;

    const std::uint64_t number = number_in(frame.from);
    std::shared_ptr<SenderLink>& latest =
        senders_[frame.from.substr(0, number != 0 ? frame.from.rfind('.') : -1)];
    const bool fresh = !latest || number > number_in(latest->peer());
    if (fresh) {
      if (latest) {
        finish(*latest);
        latest->replies.abandon(*transport);
      }
      latest = std::make_shared<SenderLink>(frame.from);
    }
    SenderLink& sender = *(queued.sender = latest);
    const std::optional<std::uint64_t> lost =
        sender.peer() == frame.from ? sender.reach(frame) : std::nullopt;
    if (!lost) {
      if (kind != FrameKind::probe) refuse(queued, late_, "it came after later messages");
      return;
    }
    if (!fresh && *lost > 0) counters().lost.add(*lost);
    frame.head.last ? finish(sender) : set_active(sender, !sender.finished);
    if (kind == FrameKind::probe) {
      sender.replies.take_probe(*transport, frame.head, share().bytes);
      return grant(sender);
    }
    // The link's position does not move past a refused frame, so the frame counts as lost and its credit goes
    // back.
    if (!sender.fits(frame, window_)) return refuse(queued, busy_, "its sender had no credit");
    sender.accept(frame);
    enqueue(std::move(queued));
  }

  static Amount size_of(const QueuedFrame& queued) noexcept {
    return {queued.frame.head.count, queued.frame.payload.size()};
  }

  void enqueue(QueuedFrame queued) {
    counters().received.add(queued.frame.head.count);
    if (queued.sender) queued_ = queued_ + size_of(queued);
    queue_.push_back(std::move(queued));
    transport->wake(changed_);
  }

  void set_active(SenderLink& sender, bool active) {
    if (std::exchange(sender.active, active) == active) return;
    active ? ++active_ : --active_;
    if (closing_) transport->wake(changed_);
  }

  void finish(SenderLink& sender) {
    sender.finished = true;
    set_active(sender, false);
  }

  /// Each active sender's part of the window.
  Amount share() const noexcept {
    const std::uint64_t parts = std::max<std::uint64_t>(active_, 1);
    return {std::max<std::uint64_t>(window_.messages / parts, 1),
            std::max<std::uint64_t>(window_.bytes / parts, 1)};
  }

  /// Senders that have gone may have left full windows in the queue. So no sender gets credit while twice the
  /// whole window is queued.
  void grant(SenderLink& sender) {
    const bool has_room = queued_.below(window_ + window_) && !sender.replies.has_waiters();
    OutboundFrame response = sender.grant(has_room ? share() : Amount{}, closing_);
    response.head.sent_bytes = sender.replies.sent();
    transport->post(std::move(response));
  }

  void refuse(const QueuedFrame& queued, const RemoteFailure& failure, const char* reason) {
    if (queued.awaited())
      return transport->post_unless_flooded(failure.to(queued.frame.from, queued.frame.head.id));
    dead_letter(queued.frame, queued.frame.body, queued.frame.head.count, reason);
  }

  void dead_letter(const InboundFrame& frame, std::string_view rest, std::uint64_t left,
                   const std::string& reason) {
    for (; left > 0; --left) {
      std::string_view body = next_body(rest, left);
      const std::string type(cut_type(body, frame.head));
      transport->dead_letter({name, type, Bytes(body), reason});
    }
  }

  // For the exposure's task and the tasks that it starts.

  void deliver(Scope& asks) override {
    for (std::shared_ptr<const QueuedFrame> queued;;) {
      {
        NodeTransport::Lock lock(*transport);
        if (queued) release_credit(*queued);
        lock.wait(changed_, [&] { return !queue_.empty() || closing_; });
        lock.wait_for_peer(
            changed_, [&] { return !queue_.empty() || active_ == 0; }, transport->options().lease);
        if (queue_.empty()) return;
        // A process that was paused may get here before it is cancelled.
        if (ownership_ && ownership_->epoch(0) == 0) return;
        queued = std::make_shared<const QueuedFrame>(std::move(queue_.front()));
        queue_.pop_front();
      }
      if (queued->awaited()) {
        start_in_order(asks,
                       [this, queued](ext::FunctionRef<void()> admitted) { answer(*queued, admitted); });
        if (queued->sender) queued->sender->consume(LinkReceiver::size_of(queued->frame));
      } else {
        send_all(*queued);
      }
    }
  }

  void release_credit(const QueuedFrame& queued) {
    if (queued.sender) {
      queued_ = queued_ - size_of(queued);
      if (queued.sender->grant_due() && !queued.sender->finished) grant(*queued.sender);
    } else if (!queued.awaited()) {
      calls_ = calls_ - size_of(queued);
    }
  }

  void send_all(const QueuedFrame& queued) {
    const InboundFrame& frame = queued.frame;
    std::string_view rest = frame.body;
    std::uint64_t left = frame.head.count;
    const auto advance = [&](std::uint64_t messages, std::size_t bytes) {
      if (queued.sender) queued.sender->consume({messages, bytes});
    };
    const auto give_up = [&](std::string_view bodies, std::uint64_t messages, const std::string& reason) {
      const NodeTransport::Lock lock(*transport);
      dead_letter(frame, bodies, messages, reason);
    };
    try {
      const Context context = transport->load_context(frame);
      const ContextGuard guard(context);
      for (; left > 0; --left) {
        if (ownership_ && ownership_->epoch(0) == 0)
          throw RemoteError(Cause::stopped, "the lease has run out");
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

  void answer(const QueuedFrame& queued, ext::FunctionRef<void()> admitted) {
    const InboundFrame& frame = queued.frame;
    bool answered = false;
    const auto respond = [&](NodeTransport::Lock& lock, OutboundFrame response) {
      answered = true;
      if (!queued.sender) calls_ = calls_ - size_of(queued);
      transport->post(std::move(response));
      if (--answering_ == 0 && queue_.empty()) lock.write_on_unlock();
    };
    // The asker gets an answer even if this task is cancelled.
    const ext::AtExit always_respond([&] {
      if (answered) return;
      NodeTransport::Lock lock(*transport);
      respond(lock, stopped_.to(frame.from, frame.head.id));
    });
    ++answering_;

    const Delay limit =
        frame.head.timeout_ms != 0
            ? std::chrono::duration<double, std::milli>(static_cast<double>(frame.head.timeout_ms))
            : transport->options().timeout;
    const TimePoint deadline = limit.after(queued.arrived);
    std::optional<RemoteFailure> failure;
    Bytes reply("null");
    try {
      if (now() >= deadline) throw TimedOut();
      with_deadline(deadline, [&] {
        bool in_mailbox = false;
        try {
          const MessageHandler& handler = handler_of(frame);
          const Context context = transport->load_context(frame);
          const ContextGuard guard(context);
          if (!queued.asks()) return handler.send(frame.body, frame.parse_options());
          reply = asker_deadline.with(deadline, [&] {
            return handler.ask(frame.body, frame.parse_options(), MessageHandler::Result::encoded, [&] {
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
      transport->check_size({}, reply);
    } catch (const TimedOut& error) {
      counters().expired.add();
      failure.emplace("timeout", error.what());
    } catch (const TooLarge& error) {
      failure.emplace(Cause::too_large, error.what());
    }
    OutboundFrame response = failure ? failure->to(frame.from, frame.head.id)
                                     : OutboundFrame{.to = frame.from,
                                                     .head = {.kind = FrameKind::reply, .id = frame.head.id},
                                                     .body = std::string(reply)};
    reply = {};
    NodeTransport::Lock lock(*transport);
    if (queued.sender && !failure) {
      ReplyWindow& replies = queued.sender->replies;
      if (replies.has_room() || await_room(lock, *queued.sender, deadline)) {
        replies.spend(response);
      } else {
        counters().expired.add();
        response = unread_.to(frame.from, frame.head.id);
      }
    }
    respond(lock, std::move(response));
  }

  /// Waits for the asker's credit for a reply. False if the reply is given up.
  bool await_room(NodeTransport::Lock& lock, SenderLink& sender, TimePoint deadline) {
    bool has_room = false;
    try {
      has_room = with_deadline(deadline, [&] { return sender.replies.await_room(*transport, lock); });
    } catch (const TimedOut&) {  // NOLINT(bugprone-empty-catch): the asker has given up
    } catch (const Closed&) {    // NOLINT(bugprone-empty-catch): the wait for messages throws it too
    }
    if (!sender.replies.has_waiters() && !sender.finished) grant(sender);
    return has_room;
  }

  const Amount window_;
  const std::shared_ptr<const Ownership> ownership_;  ///< Null unless only one process may serve the name.
  const RemoteFailure stopped_{Cause::stopped, "the exposure of '" + name + "' has ended"};
  const RemoteFailure busy_{Cause::busy, "'" + name + "' has no room for the message"};
  const RemoteFailure late_{"timeout", "the message came after later ones"};
  const RemoteFailure unread_{"timeout", "the asker has not read its earlier replies"};

  // Under the transport's lock.
  std::map<std::string, std::shared_ptr<SenderLink>> senders_;  ///< The latest link of each node.
  std::uint64_t active_ = 0;
  std::deque<QueuedFrame> queue_;
  Amount queued_;  ///< What has come on links and is not done.
  Amount calls_;   ///< The calls that have not been answered.

  std::size_t answering_ = 0;  ///< Asks under way. Only the task's loop uses it.
};

}  // namespace

Exposure expose(const TransportPtr& transport, std::string_view name, AnyActor actor,
                std::vector<MessageHandler> handlers, const ExposeOptions& options) {
  check_name(name);
  const bool whole = options.shards == 0 && options.shard == 0;
  const std::string full_name = whole ? std::string(name) : shard_name(name, options.shard, options.shards);
  const auto make = [transport, full_name, actor, handlers = std::move(handlers),
                     window = checked(options.window)](std::shared_ptr<const Ownership> ownership) {
    return std::make_shared<ExposedActor>(transport, full_name, actor, handlers, window,
                                          std::move(ownership));
  };
  std::shared_ptr<Provider> unowned = make(nullptr);  // Making it checks the arguments.
  if (options.singleton || (!whole && has_jetstream(*transport)))
    return expose_in_owner(transport, full_name, std::move(actor), make);
  if (!whole) {
    log(LogLevel::warning,
        "cluster: without JetStream, nothing keeps a second process from serving this shard",
        {{"name", full_name}});
  }
  return Exposure(std::move(unowned));
}

}  // namespace weft::cluster::detail
