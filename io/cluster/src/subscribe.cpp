// Reading a flow that another process publishes. See `publish.cpp`.
#include <deque>

#include <weft/cluster/node.hpp>
#include <weft/ext/at_exit.hpp>

#include "counters.hpp"
#include "link.hpp"

namespace weft::cluster::detail {
namespace {

/// The subscriber's end of a run.
class FlowReceiver final : public NodeEndpoint {
 public:
  FlowReceiver(NodeTransport& transport, const std::string& name, Amount window) noexcept
      : transport_(transport), name_(name), window_(window) {}

  void receive(InboundFrame& frame) override {
    if (ended_) return;
    const FrameKind kind = frame.head.kind;
    if (frame.no_responders) {
      // Just after a broken connection, the publisher may not be back yet.
      if (!transport_.just_reconnected())
        return end(std::make_exception_ptr(NoResponder("nobody publishes '" + name_ + "'", false)));
      refused_ = true;
      return transport_.wake(changed_);
    }
    if (kind == FrameKind::error) return end_with(frame);
    if ((kind != FrameKind::send && kind != FrameKind::probe) || frame.from.empty()) return;
    if (!link_) link_.emplace(frame.from);
    if (frame.from != link_->peer()) return;
    const std::optional<std::uint64_t> lost = link_->reach(frame);
    if (!lost) return;
    if (*lost > 0) {
      counters().lost.add(*lost);
      return interrupt("has lost " + std::to_string(*lost) + " items");
    }
    if (kind == FrameKind::probe)
      return frame.head.last ? end_with(frame) : void(transport_.post(link_->grant(window_)));
    if (!link_->fits(frame, window_)) return interrupt("has sent more than was asked for");
    counters().received.add(frame.head.count);
    link_->accept(frame);
    frames_.push_back(std::move(frame));
    transport_.wake(changed_);
  }

  void on_heartbeat() override {
    if (ended_ || !transport_.caught_up() || ++(link_ ? link_->silence : unanswered_) <= heartbeats_per_lease)
      return;
    if (!link_) return end(std::make_exception_ptr(NoResponder("nobody answers for '" + name_ + "'", true)));
    counters().peers_lost.add();
    interrupt("has lost its publisher");
  }

  bool read(BodySink sink) {
    const OutboundFrame request{
        .to = transport_.subject("flow", name_),
        .head = {.kind = FrameKind::subscribe, .window = window_.messages, .window_bytes = window_.bytes},
        .context = transport_.save_context()};
    transport_.check_size(request.context, {});
    const ext::AtExit leaving([this] {
      const NodeTransport::Lock lock(transport_);
      if (link_) transport_.post({.to = link_->peer(), .head = {.kind = FrameKind::gone}});
    });
    const NodeTransport::Attached attached(transport_, *this);
    while (!ask_for_run(request)) sleep_for(transport_.heartbeats(1));

    while (const std::optional<InboundFrame> frame = next()) {
      std::string_view rest = frame->body;
      for (std::uint64_t left = frame->head.count; left > 0; --left) {
        checkpoint();
        const std::string_view body = next_body(rest, left);
        if (!sink(body)) return false;
        link_->consume({1, body.size()});
        // So that the publisher works on while a slow reader is still in this frame.
        if (left % stride_ == 0) offer_room(NodeTransport::Lock(transport_));
      }
    }
    if (error_) std::rethrow_exception(error_);
    if (!last_.head.code.empty() || last_.head.kind == FrameKind::error) throw_failure(last_);
    return true;
  }

 private:
  bool ask_for_run(OutboundFrame request) {
    NodeTransport::Lock lock(transport_);
    if (!lock.wait(changed_, [&] { return transport_.connected(); }, transport_.deadline())) throw TimedOut();
    request.from = address();
    unanswered_ = 0;
    transport_.post(std::move(request));
    wait(lock, [&] { return refused_ || ended_ || !frames_.empty(); });
    return !std::exchange(refused_, false);
  }

  void wait(NodeTransport::Lock& lock, ext::FunctionRef<bool()> ready) {
    if (!lock.wait_for_peer(changed_, ready, transport_.options().timeout)) interrupt("has no broker");
  }

  std::optional<InboundFrame> next() {
    NodeTransport::Lock lock(transport_);
    offer_room(lock);
    wait(lock, [&] { return ended_ || !frames_.empty(); });
    if (frames_.empty()) return std::nullopt;
    InboundFrame frame = std::move(frames_.front());
    frames_.pop_front();
    return frame;
  }

  void offer_room(const NodeTransport::Lock&) {
    if (link_ && !ended_ && link_->grant_due()) transport_.post(link_->grant(window_));
  }

  void end(std::exception_ptr error) {
    ended_ = true;
    error_ = std::move(error);
    transport_.wake(changed_);
  }

  void end_with(InboundFrame& frame) {
    last_ = std::move(frame);
    end(nullptr);
  }

  void interrupt(const std::string& how) {
    end(std::make_exception_ptr(Interrupted("the flow '" + name_ + "' " + how)));
  }

  NodeTransport& transport_;
  const std::string& name_;
  const Amount window_;
  const std::uint64_t stride_ = window_.messages / 4 + 1;

  // Under the transport's lock. `error_` and `last_` are constant once `ended_` is set.
  std::optional<LinkReceiver> link_;
  std::deque<InboundFrame> frames_;
  ext::Notify changed_;
  int unanswered_ = 0;
  bool refused_ = false;
  bool ended_ = false;
  std::exception_ptr error_;
  InboundFrame last_;
};

}  // namespace

bool subscribe(const TransportPtr& transport, const std::string& name, const SubscribeOptions& options,
               BodySink sink) {
  checkpoint();
  return FlowReceiver(*transport, name, checked(options.window)).read(sink);
}

}  // namespace weft::cluster::detail
