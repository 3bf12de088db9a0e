// Flows across processes. A run is one link, from the publisher to the subscriber, which ends the run at the
// first item that is missing. To cancel it, the subscriber gives up its address.
#include <deque>

#include "cluster/counters.hpp"
#include "cluster/link.hpp"
#include "cluster/provider.hpp"

namespace weft::cluster::detail {
namespace {

using Cause = RemoteError::Cause;

/// The publisher's end of a run.
class Run final : public Outlet {
 public:
  using Outlet::Outlet;

  void receive(Frame& frame) override {
    if (says_gone(frame)) return abandon();
    if (frame.head.kind != Kind::grant) return;
    take_grant(frame.head);
    hub_.ring(credit_);
  }

  void beat() override {
    if (abandoned_ || finished_ || keep_alive()) return;
    counters().peers_lost.add();
    abandon();
  }

  void serve(const Frame& request, const std::function<void(BodySink)>& flow, const Failure& stopped) {
    const Hub::Attached attached(hub_, *this);
    // However this ends, the subscriber hears of it.
    struct End {
      ~End() {
        const Hub::Lock lock(run.hub_);
        Packet packet{.head = {.kind = Kind::probe, .last = true}};
        if (failure) {
          packet.head.code = failure->code;
          packet.body = failure->body;
        }
        run.post(std::move(packet));
      }
      Run& run;
      std::optional<Failure> failure;
    } end{*this, stopped};

    const Task<> producer = spawn({.await_stack = true}, [&] {
      end.failure = produce(request, flow);
      const Hub::Lock lock(hub_);
      finished_ = true;
      hub_.ring(over_);
    });
    Hub::Lock lock(hub_);
    take_grant(request.head);
    post({.head = {.kind = Kind::probe}});
    lock.wait(over_, [&] { return finished_ || abandoned_; });
  }

 private:
  void abandon() {
    abandoned_ = true;
    hub_.ring(over_);
  }

  std::optional<Failure> produce(const Frame& request, const std::function<void(BodySink)>& flow) {
    try {
      const Context context = hub_.load_context(request);
      const ContextGuard guard(context);
      flow([&, no_context = std::string()](std::string_view body) {
        hub_.check_size({}, body);
        Hub::Lock lock(hub_);
        lock.wait(credit_, [&] { return has_credit(); });
        send({}, no_context, body);
        counters().sent.add();
        return true;
      });
      return std::nullopt;
    } catch (const Cancelled&) {
      throw;
    } catch (const TooLarge& error) {
      return Failure(Cause::too_large, error.what());
    } catch (...) {
      return Failure(Cause::failed, describe(std::current_exception()));
    }
  }

  bool abandoned_ = false;
  bool finished_ = false;
  Bell credit_;
  Bell over_;
};

class Published final : public Provider {
 public:
  Published(HubPtr its_hub, std::string its_name, std::function<void(BodySink)> flow, std::size_t limit)
      : Provider(std::move(its_hub), std::move(its_name)), flow_(std::move(flow)), limit_(limit) {}

  void open() override { hub->subscribe(*this, hub->subject("flow", name), "weft"); }

  void withdraw() override {
    closing_ = true;
    hub->unsubscribe(*this);
    hub->ring(bell_);
  }

  void abandon() override {
    for (const Frame& request : std::exchange(requests_, {})) hub->post(stopped_.to(request.from, 0));
  }

  void receive(Frame& frame) override {
    if (frame.from.empty()) return;
    if (frame.head.kind != Kind::subscribe) return void(hub->post(malformed_.to(frame.from, 0)));
    if (subscribers_ >= limit_) return void(hub->post(busy_.to(frame.from, 0)));
    ++subscribers_;
    requests_.push_back(std::move(frame));
    hub->ring(bell_);
  }

  void run() override {
    scope([&](Scope& runs) {
      while (std::optional<Frame> next = next_request()) {
        runs.spawn({.await_stack = true}, [this, request = std::move(*next)] {
          try {
            Run(*hub, request.from).serve(request, flow_, stopped_);
          } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): the wait for requests throws it too
          }
          const Hub::Lock lock(*hub);
          --subscribers_;
        });
      }
      runs.cancel_tasks();
    });
  }

 private:
  std::optional<Frame> next_request() {
    Hub::Lock lock(*hub);
    lock.wait(bell_, [&] { return closing_ || !requests_.empty(); });
    if (closing_) return std::nullopt;
    Frame request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  const std::function<void(BodySink)> flow_;
  const std::size_t limit_;
  // Made beforehand, because that may wait.
  const Failure stopped_{Cause::stopped, "'" + name + "' is no longer published"};
  const Failure busy_{Cause::busy, "'" + name + "' has too many subscribers"};
  const Failure malformed_{Cause::malformed, "a flow takes only a head of kind subscribe"};

  // Under the hub's lock.
  std::deque<Frame> requests_;
  std::size_t subscribers_ = 0;
  bool closing_ = false;
  Bell bell_;
};

/// The subscriber's end of a run.
class Reader final : public Endpoint {
 public:
  Reader(Hub& hub, const std::string& name, Amount window) noexcept
      : hub_(hub), name_(name), window_(window) {}

  void receive(Frame& frame) override {
    if (ended_) return;
    const Kind kind = frame.head.kind;
    if (frame.no_responders) {
      // Just after a broken connection, the publisher may not be back yet.
      if (!hub_.unsettled())
        return end(std::make_exception_ptr(NoResponder("nobody publishes '" + name_ + "'", false)));
      refused_ = true;
      return hub_.ring(bell_);
    }
    if (kind == Kind::error) return end_with(frame);
    if ((kind != Kind::send && kind != Kind::probe) || frame.from.empty()) return;
    if (!inlet_) inlet_.emplace(frame.from);
    if (frame.from != inlet_->peer()) return;
    const std::optional<std::uint64_t> lost = inlet_->reach(frame);
    if (!lost) return;
    if (*lost > 0) {
      counters().lost.add(*lost);
      return interrupt("has lost " + std::to_string(*lost) + " items");
    }
    if (kind == Kind::probe)
      return frame.head.last ? end_with(frame) : void(hub_.post(inlet_->grant(window_)));
    if (!inlet_->fits(frame, window_)) return interrupt("has sent more than was asked for");
    counters().received.add(frame.head.count);
    inlet_->accept(frame);
    frames_.push_back(std::move(frame));
    hub_.ring(bell_);
  }

  void beat() override {
    if (ended_ || ++(inlet_ ? inlet_->silence : unanswered_) <= beats_in_lease) return;
    if (!inlet_) return end(std::make_exception_ptr(NoResponder("nobody answers for '" + name_ + "'", true)));
    counters().peers_lost.add();
    interrupt("has lost its publisher");
  }

  bool read(BodySink sink) {
    const Packet request{
        .to = hub_.subject("flow", name_),
        .head = {.kind = Kind::subscribe, .window = window_.messages, .window_bytes = window_.bytes},
        .context = hub_.save_context()};
    hub_.check_size(request.context, {});
    struct Leave {
      ~Leave() {
        const Hub::Lock lock(reader.hub_);
        if (reader.inlet_) reader.hub_.post({.to = reader.inlet_->peer(), .head = {.kind = Kind::gone}});
      }
      Reader& reader;
    } const leave{*this};
    const Hub::Attached attached(hub_, *this);
    while (!ask_for_run(request)) sleep_for(hub_.beats(1));

    while (const std::optional<Frame> frame = next()) {
      std::string_view rest = frame->body;
      for (std::uint64_t left = frame->head.count; left > 0; --left) {
        checkpoint();
        const std::string_view body = next_body(rest, left);
        if (!sink(body)) return false;
        inlet_->consume({1, body.size()});
        // So that the publisher works on while a slow reader is still in this frame.
        if (left % stride_ == 0) offer_room(Hub::Lock(hub_));
      }
    }
    if (error_) std::rethrow_exception(error_);
    if (!last_.head.code.empty() || last_.head.kind == Kind::error) throw_failure(last_);
    return true;
  }

 private:
  bool ask_for_run(Packet request) {
    Hub::Lock lock(hub_);
    if (!lock.wait(bell_, [&] { return hub_.connected(); }, hub_.deadline())) throw TimedOut();
    request.from = address();
    unanswered_ = 0;
    hub_.post(std::move(request));
    wait(lock, [&] { return refused_ || ended_ || !frames_.empty(); });
    return !std::exchange(refused_, false);
  }

  /// There are no beats without a broker, so that time is limited here.
  template <class Ready>
  void wait(Hub::Lock& lock, Ready ready) {
    while (!ready()) {
      lock.wait(bell_, [&] { return ready() || !hub_.connected(); });
      if (!lock.wait(bell_, [&] { return ready() || hub_.connected(); }, hub_.options().timeout.from_now())) {
        interrupt("has no broker");
      }
    }
  }

  std::optional<Frame> next() {
    Hub::Lock lock(hub_);
    offer_room(lock);
    wait(lock, [&] { return ended_ || !frames_.empty(); });
    if (frames_.empty()) return std::nullopt;
    Frame frame = std::move(frames_.front());
    frames_.pop_front();
    return frame;
  }

  void offer_room(const Hub::Lock&) {
    if (inlet_ && !ended_ && inlet_->grant_due()) hub_.post(inlet_->grant(window_));
  }

  void end(std::exception_ptr error) {
    ended_ = true;
    error_ = std::move(error);
    hub_.ring(bell_);
  }

  void end_with(Frame& frame) {
    last_ = std::move(frame);
    end(nullptr);
  }

  void interrupt(const std::string& how) {
    end(std::make_exception_ptr(Interrupted("the flow '" + name_ + "' " + how)));
  }

  Hub& hub_;
  const std::string& name_;
  const Amount window_;
  const std::uint64_t stride_ = window_.messages / 4 + 1;

  // Under the hub's lock. The last two are constant once it has ended.
  std::optional<Inlet> inlet_;
  std::deque<Frame> frames_;
  Bell bell_;
  int unanswered_ = 0;
  bool refused_ = false;
  bool ended_ = false;
  std::exception_ptr error_;
  Frame last_;
};

}  // namespace

Exposure publish(const HubPtr& hub, std::string_view name, std::function<void(BodySink)> run,
                 const PublishOptions& options) {
  check_name(name);
  return Exposure(
      std::make_shared<Published>(hub, std::string(name), std::move(run), options.max_subscribers));
}

bool subscribe(const HubPtr& hub, const std::string& name, const SubscribeOptions& options, BodySink sink) {
  checkpoint();
  return Reader(*hub, name, checked(options.window)).read(sink);
}

}  // namespace weft::cluster::detail
