// Flows across processes. A run is one link, from the publisher to the subscriber, which ends the run at the
// first item that is missing. To cancel it, the subscriber gives up its address.
#include <deque>

#include <weft/ext/at_exit.hpp>

#include "counters.hpp"
#include "link.hpp"
#include "provider.hpp"

namespace weft::cluster::detail {
namespace {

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
    if (abandoned_ || finished_ || keep_alive({.kind = Kind::probe})) return;
    counters().peers_lost.add();
    abandon();
  }

  void serve(const Frame& request, const std::function<void(BodySink)>& flow, const Failure& stopped) {
    const Hub::Attached attached(hub_, *this);
    // However this ends, the subscriber hears of it.
    std::optional<Failure> failure = stopped;
    const ext::AtExit end([&] {
      const Hub::Lock lock(hub_);
      Packet packet{.head = {.kind = Kind::probe, .last = true}};
      if (failure) {
        packet.head.code = failure->code;
        packet.body = failure->body;
      }
      post(std::move(packet));
    });

    const Task<> producer = spawn({.await_stack = true}, [&] {
      failure = produce(request, flow);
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
  ext::Notify credit_;
  ext::Notify over_;
};

class Published final : public Provider {
 public:
  Published(HubPtr its_hub, std::string its_name, std::function<void(BodySink)> flow, std::size_t limit)
      : Provider(std::move(its_hub), std::move(its_name)), flow_(std::move(flow)), limit_(limit) {}

  void open() override { hub->subscribe(*this, hub->subject("flow", name), "weft"); }

  void abandon() override {
    for (const Frame& request : std::exchange(requests_, {})) hub->post(stopped_.to(request.from, 0));
  }

  void receive(Frame& frame) override {
    if (frame.from.empty()) return;
    if (frame.head.kind != Kind::subscribe) return hub->post_unless_flooded(malformed_.to(frame.from, 0));
    if (subscribers_ >= limit_) return hub->post_unless_flooded(busy_.to(frame.from, 0));
    ++subscribers_;
    requests_.push_back(std::move(frame));
    hub->ring(bell_);
  }

  void run() override {
    scope([&](Scope& runs) {
      while (await_request()) {
        runs.spawn({.await_stack = true}, [this] {
          const Frame request = take_request();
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
  /// False when it closes.
  bool await_request() {
    Hub::Lock lock(*hub);
    lock.wait(bell_, [&] { return closing_ || requests_.size() > spawned_; });
    ++spawned_;
    return !closing_;
  }

  /// A run that is cancelled before its start leaves its request for `abandon` to answer.
  Frame take_request() {
    const Hub::Lock lock(*hub);
    --spawned_;
    Frame request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  const std::function<void(BodySink)> flow_;
  const std::size_t limit_;
  const Failure stopped_{Cause::stopped, "'" + name + "' is no longer published"};
  const Failure busy_{Cause::busy, "'" + name + "' has too many subscribers"};
  const Failure malformed_{Cause::malformed, "a flow takes only a head of kind subscribe"};

  // Under the hub's lock.
  std::deque<Frame> requests_;
  std::size_t subscribers_ = 0;
  std::size_t spawned_ = 0;  ///< Runs that have yet to take their request.
};

}  // namespace

Exposure publish(const HubPtr& hub, std::string_view name, std::function<void(BodySink)> run,
                 const PublishOptions& options) {
  check_name(name);
  return Exposure(
      std::make_shared<Published>(hub, std::string(name), std::move(run), options.max_subscribers));
}

}  // namespace weft::cluster::detail
