// How a call runs a streamed response.
//
// A client that has closed its sending half may still be reading, or may have gone, and only writing to it
// tells. So an event stream sends it comments, and any other flow is ended once it gives nothing to write.
#include <chrono>
#include <stdexcept>
#include <string>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/ext/notify.hpp>

#include "message/status.hpp"
#include "message/streamed.hpp"
#include "server/call.hpp"

namespace weft::http {
namespace {

constexpr std::chrono::milliseconds first_probe(10);
constexpr std::chrono::seconds longest_silence(1);

void report_unless_clients(const std::string& source, const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): as from a handler, it is not logged
  } catch (...) {
    report_error(source, failure);
  }
}

}  // namespace

/// One run of a response's flow. The head waits for the first piece, so that a flow which fails at once can
/// still be answered with an error.
class Call::Outflow : ext::Alarm {
 public:
  Outflow(Call& call, const Response& response, Responder& responder) noexcept
      : Alarm([](Alarm& self) noexcept { static_cast<Outflow&>(self).check_silence(); }),
        call_(call),
        response_(response),
        streamed_(*Streamed::of(response)),
        responder_(responder),
        // A comment would corrupt a body that a filter has encoded or measured.
        takes_comments_(is_events() && !streamed_.length && !response.header("Content-Encoding")) {
    set_referenced(false);
    call.outflow_ = this;
  }
  Outflow(const Outflow&) = delete;
  Outflow& operator=(const Outflow&) = delete;
  ~Outflow() { call_.outflow_ = nullptr; }

  /// Throws the flow's failure.
  void run() {
    if (is_events()) begin();
    if (takes_comments_) watch(streamed_.keep_alive->length());
    if (call_.left_) client_left();
    if (call_.lost_) call_.abandon();
    if (is_events() && call_.draining_) call_.cancel();
    const ContextGuard guard(streamed_.context);
    streamed_.flow.for_each([this](const Bytes& piece) { write(piece); });
    if (streamed_.length && size_ < *streamed_.length) throw wrong_length("shorter");
    if (!last_.empty()) send(last_);
    begin();
  }

  bool begun() const noexcept { return begun_; }
  std::uint64_t sent() const noexcept { return sent_; }
  bool is_events() const noexcept { return streamed_.keep_alive.has_value(); }

  void client_left() noexcept { takes_comments_ ? watch(first_probe) : watch(longest_silence); }

  void resume() noexcept {
    if (room_.has_waiters()) silent_ = false;
    room_.notify_all();
  }

 private:
  void begin() {
    if (!std::exchange(begun_, true)) responder_.send_head(response_);
  }

  void write(const Bytes& piece) {
    if (piece.empty()) return;
    silent_ = false;
    if (takes_comments_) comment_due_ = streamed_.keep_alive->from_now();
    size_ += piece.size();
    if (streamed_.length && size_ >= *streamed_.length) {
      if (size_ > *streamed_.length) throw wrong_length("longer");
      last_ = piece;
      return;
    }
    send(piece);
    checkpoint();
    while (!responder_.has_room()) room_.wait({"the client to read"});
  }

  void send(const Bytes& piece) {
    if (piece.size() > Budget::small) [[unlikely]] {
      const Bytes held = call_.hold(piece, !begun_);
      begin();
      responder_.send_piece(held);
    } else {
      begin();
      responder_.send_piece(piece);
    }
    sent_ += piece.size();
  }

  void watch(std::chrono::nanoseconds period) noexcept {
    silent_ = true;
    period_ = period;
    arm(Delay(period).from_now());
  }

  void check_silence() noexcept {
    const bool silent = silent_ && !room_.has_waiters();
    if (!takes_comments_) return silent ? call_.client_lost() : watch(period_);
    try {
      if (silent && responder_.has_room()) send(Bytes(":\n\n"));
    } catch (const std::bad_alloc&) {
      return call_.client_lost();
    }
    const std::chrono::nanoseconds usual = streamed_.keep_alive->length();
    watch(period_ < usual / 2 ? 2 * period_ : usual);
    if (!silent && comment_due_ < deadline()) arm(std::exchange(comment_due_, never));
  }

  std::length_error wrong_length(const std::string& how) const {
    return std::length_error("the response's flow is " + how + " than its length of " +
                             std::to_string(streamed_.length.value_or(0)) + " bytes");
  }

  Call& call_;
  const Response& response_;
  const Streamed& streamed_;
  Responder& responder_;
  const bool takes_comments_;
  bool begun_ = false;
  bool silent_ = false;  ///< The flow has done nothing since `watch`.
  std::chrono::nanoseconds period_{};
  TimePoint comment_due_ = never;  ///< If nothing follows the latest piece.
  std::uint64_t size_ = 0;         ///< Of what the flow has given.
  std::uint64_t sent_ = 0;
  Bytes last_;        ///< It would make the body look complete, so it waits for the flow's end.
  ext::Notify room_;  ///< The flow waits here while the responder has no room.
};

void Call::stream(Response response, Responder& responder) {
  std::exception_ptr failure;
  Outcome outcome{response.status(), 0};
  bool begun = false;
  if (has_body(response.status()) && request_.method() != "HEAD") {
    Outflow outflow(*this, response, responder);
    try {
      outflow.run();
    } catch (const Cancelled&) {
      // The client of an event stream reconnects after its end, which is all that a shutdown asks of it.
      if (!(outflow.is_events() && draining_)) {
        failure = std::current_exception();
        outcome.broken_by = request_.is_abandoned() ? "client" : "server";
      }
    } catch (...) {
      failure = std::current_exception();
      outcome.broken_by = "failure";
      const ContextGuard guard(Streamed::of(response)->context);
      if (outflow.begun()) report_unless_clients(label().text(), failure);
    }
    begun = outflow.begun();
    outcome.bytes = outflow.sent();
  }
  if (failure && !begun) {
    const Context context = Streamed::of(response)->context;
    const ContextGuard guard(context);
    response = endpoint_.answer(failure, request_);
    // An error's own flow could fail in turn, without end.
    if (response.is_streamed()) response.set_body({});
    outcome = {response.status(), response.body().size()};
  }
  close();
  announce(outcome);
  begun ? responder.send_end(!failure) : responder.send_whole(response);
}

void Call::client_left() noexcept {
  if (std::exchange(left_, true)) return;
  if (endpoint_.route.options.cancel_on_disconnect) abandon();
  if (outflow_ != nullptr) outflow_->client_left();
}

void Call::client_lost() noexcept {
  client_left();
  lost_ = true;
  if (outflow_ != nullptr) abandon();
}

void Call::abandon() noexcept {
  request_.abandon();
  cancel();
}

void Call::drain() noexcept {
  draining_ = true;
  if (outflow_ != nullptr && outflow_->is_events()) cancel();
}

void Call::resume() noexcept {
  if (outflow_ != nullptr) outflow_->resume();
}

}  // namespace weft::http
