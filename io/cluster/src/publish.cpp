// Flows across processes. Each run of a flow is one link, from the publisher to the subscriber. The
// subscriber fails the run at the first item that is missing, and cancels it by detaching its endpoint.
#include <deque>

#include <weft/ext/at_exit.hpp>

#include "counters.hpp"
#include "link.hpp"
#include "provider.hpp"

namespace weft::cluster::detail {
namespace {

/// The publisher's end of a run.
class FlowSender final : public LinkSender {
 public:
  using LinkSender::LinkSender;

  void receive(InboundFrame& frame) override {
    if (says_gone(frame)) return abandon();
    if (frame.head.kind != FrameKind::grant) return;
    take_grant(frame.head);
    transport_.wake(credit_);
  }

  void on_heartbeat() override {
    if (abandoned_ || finished_ || keep_alive({.kind = FrameKind::probe})) return;
    counters().peers_lost.add();
    abandon();
  }

  void serve(const InboundFrame& request, const std::function<void(BodySink)>& flow,
             const RemoteFailure& stopped) {
    const NodeTransport::Attached attached(transport_, *this);
    // The subscriber learns of the end even if this task is cancelled.
    std::optional<RemoteFailure> failure = stopped;
    const ext::AtExit end([&] {
      const NodeTransport::Lock lock(transport_);
      OutboundFrame frame{.head = {.kind = FrameKind::probe, .last = true}};
      if (failure) {
        frame.head.code = failure->code;
        frame.body = failure->body;
      }
      post(std::move(frame));
    });

    const Task<> producer = spawn({.await_stack = true}, [&] {
      failure = produce(request, flow);
      const NodeTransport::Lock lock(transport_);
      finished_ = true;
      transport_.wake(ended_);
    });
    NodeTransport::Lock lock(transport_);
    take_grant(request.head);
    post({.head = {.kind = FrameKind::probe}});
    lock.wait(ended_, [&] { return finished_ || abandoned_; });
  }

 private:
  void abandon() {
    abandoned_ = true;
    transport_.wake(ended_);
  }

  std::optional<RemoteFailure> produce(const InboundFrame& request,
                                       const std::function<void(BodySink)>& flow) {
    try {
      const Context context = transport_.load_context(request);
      const ContextGuard guard(context);
      flow([&, no_context = std::string()](std::string_view body) {
        transport_.check_size({}, body);
        NodeTransport::Lock lock(transport_);
        lock.wait(credit_, [&] { return has_credit(); });
        send({}, no_context, body);
        counters().sent.add();
        return true;
      });
      return std::nullopt;
    } catch (const Cancelled&) {
      throw;
    } catch (const TooLarge& error) {
      return RemoteFailure(Cause::too_large, error.what());
    } catch (...) {
      return RemoteFailure(Cause::failed, describe(std::current_exception()));
    }
  }

  bool abandoned_ = false;
  bool finished_ = false;
  ext::Notify credit_;
  ext::Notify ended_;
};

class PublishedFlow final : public Provider {
 public:
  PublishedFlow(TransportPtr its_transport, std::string its_name, std::function<void(BodySink)> flow,
                std::size_t limit)
      : Provider(std::move(its_transport), std::move(its_name)), flow_(std::move(flow)), limit_(limit) {}

  void open() override { transport->subscribe(*this, transport->subject("flow", name), "weft"); }

  void abandon() override {
    for (const InboundFrame& request : std::exchange(requests_, {}))
      transport->post(stopped_.to(request.from, 0));
  }

  void receive(InboundFrame& frame) override {
    if (frame.from.empty()) return;
    if (frame.head.kind != FrameKind::subscribe)
      return transport->post_unless_flooded(malformed_.to(frame.from, 0));
    if (subscribers_ >= limit_) return transport->post_unless_flooded(busy_.to(frame.from, 0));
    ++subscribers_;
    requests_.push_back(std::move(frame));
    transport->wake(changed_);
  }

  void run() override {
    scope([&](Scope& runs) {
      while (await_request()) {
        runs.spawn({.await_stack = true}, [this] {
          const InboundFrame request = take_request();
          try {
            FlowSender(*transport, request.from).serve(request, flow_, stopped_);
          } catch (const Closed&) {  // NOLINT(bugprone-empty-catch): the wait for requests throws it too
          }
          const NodeTransport::Lock lock(*transport);
          --subscribers_;
        });
      }
      runs.cancel_tasks();
    });
  }

 private:
  /// Waits for a request that no run has been spawned for. False once the exposure is closing.
  bool await_request() {
    NodeTransport::Lock lock(*transport);
    lock.wait(changed_, [&] { return closing_ || requests_.size() > spawned_; });
    ++spawned_;
    return !closing_;
  }

  /// A run that is cancelled before its start leaves its request for `abandon` to answer.
  InboundFrame take_request() {
    const NodeTransport::Lock lock(*transport);
    --spawned_;
    InboundFrame request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  const std::function<void(BodySink)> flow_;
  const std::size_t limit_;
  const RemoteFailure stopped_{Cause::stopped, "'" + name + "' is no longer published"};
  const RemoteFailure busy_{Cause::busy, "'" + name + "' has too many subscribers"};
  const RemoteFailure malformed_{Cause::malformed, "a flow takes only a head of kind subscribe"};

  // Under the transport's lock.
  std::deque<InboundFrame> requests_;
  std::size_t subscribers_ = 0;
  std::size_t spawned_ = 0;  ///< Runs that have yet to take their request.
};

}  // namespace

Exposure publish(const TransportPtr& transport, std::string_view name, std::function<void(BodySink)> run,
                 const PublishOptions& options) {
  check_name(name);
  return Exposure(
      std::make_shared<PublishedFlow>(transport, std::string(name), std::move(run), options.max_subscribers));
}

}  // namespace weft::cluster::detail
