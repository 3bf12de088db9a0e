// Reading a flow that another process publishes. See `publish.cpp`.
#include <deque>

#include <weft/cluster/node.hpp>
#include <weft/ext/at_exit.hpp>

#include "counters.hpp"
#include "link.hpp"

namespace weft::cluster::detail {
namespace {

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
    if (ended_ || !hub_.caught_up() || ++(inlet_ ? inlet_->silence : unanswered_) <= beats_in_lease) return;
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
    const ext::AtExit leaving([this] {
      const Hub::Lock lock(hub_);
      if (inlet_) hub_.post({.to = inlet_->peer(), .head = {.kind = Kind::gone}});
    });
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

  void wait(Hub::Lock& lock, ext::FunctionRef<bool()> ready) {
    if (!lock.wait_for_peer(bell_, ready, hub_.options().timeout)) interrupt("has no broker");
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
  ext::Notify bell_;
  int unanswered_ = 0;
  bool refused_ = false;
  bool ended_ = false;
  std::exception_ptr error_;
  Frame last_;
};

}  // namespace

bool subscribe(const HubPtr& hub, const std::string& name, const SubscribeOptions& options, BodySink sink) {
  checkpoint();
  return Reader(*hub, name, checked(options.window)).read(sink);
}

}  // namespace weft::cluster::detail
