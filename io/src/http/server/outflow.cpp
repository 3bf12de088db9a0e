// How a call runs a streamed response.
#include <stdexcept>
#include <string>

#include <weft/timer.hpp>
#include <weft/waiter.hpp>

#include "http/message/status.hpp"
#include "http/message/streamed.hpp"
#include "http/server/call.hpp"

namespace weft::http {

/// One run of a response's flow. The head waits for the first piece, so that a flow which fails at once can
/// still be answered with an error.
class Call::Outflow {
 public:
  Outflow(Call& call, const Response& response, Responder& responder) noexcept
      : call_(call), response_(response), streamed_(*Streamed::of(response)), responder_(responder) {}
  Outflow(const Outflow&) = delete;
  Outflow& operator=(const Outflow&) = delete;
  ~Outflow() { heartbeat_.cancel(); }

  /// Throws the flow's failure.
  void run() {
    call_.running_ = streamed_.keep_alive ? Running::events : Running::flow;
    if (call_.lost_ || (streamed_.keep_alive && call_.draining_)) call_.cancel();
    if (streamed_.keep_alive) begin_events();
    const ContextGuard guard(streamed_.context);
    streamed_.flow.for_each([this](const Bytes& piece) { write(piece); });
    if (streamed_.length && size_ < *streamed_.length) throw wrong_length("shorter");
    send(last_);
    begin();
  }

  bool begun() const noexcept { return begun_; }

 private:
  void begin() {
    if (!std::exchange(begun_, true)) responder_.send_head(response_);
  }

  void begin_events() {
    begin();
    // A comment would corrupt a body that a filter has encoded or measured.
    if (streamed_.length || response_.header("Content-Encoding")) return;
    heartbeat_ = set_interval(*streamed_.keep_alive, [this] {
      if (std::exchange(size_, 0) == 0 && responder_.has_room()) send(Bytes(":\n\n"));
    });
    heartbeat_.unref();
  }

  void write(const Bytes& piece) {
    if (piece.empty()) return;
    size_ += piece.size();
    if (streamed_.length && size_ >= *streamed_.length) {
      if (size_ > *streamed_.length) throw wrong_length("longer");
      last_ = piece;
      return;
    }
    send(piece);
    checkpoint();
    while (!responder_.has_room()) {
      Waiter waiter;
      call_.blocked_ = &waiter;
      waiter.park([this] { return std::exchange(call_.blocked_, nullptr) != nullptr; });
    }
  }

  void send(const Bytes& piece) {
    if (piece.empty()) return;
    begin();
    responder_.send_piece(piece);
  }

  std::length_error wrong_length(const std::string& how) const {
    return std::length_error("the response's flow is " + how + " than its length of " +
                             std::to_string(streamed_.length.value_or(0)) + " bytes");
  }

  Call& call_;
  const Response& response_;
  const Streamed& streamed_;
  Responder& responder_;
  std::uint64_t size_ = 0;  ///< What the flow has given: in all, or since the last heartbeat.
  Bytes last_;              ///< It would make the body look complete, so it waits for the flow's end.
  Timer heartbeat_;
  bool begun_ = false;
};

void Call::stream(Response response, Request& request, Responder& responder) {
  std::exception_ptr failure;
  bool begun = false;
  bool cancelled = false;
  if (has_body(response.status()) && request.method() != "HEAD") {
    Outflow outflow(*this, response, responder);
    try {
      outflow.run();
    } catch (const Cancelled&) {
      cancelled = true;
      failure = std::current_exception();
    } catch (...) {
      failure = std::current_exception();
    }
    begun = outflow.begun();
  }
  if (!begun) {
    if (failure) response = respond_to(failure, request);
    // An error's own flow could fail in turn, without end.
    if (failure && response.is_streamed()) response.set_body({});
    close();
    return responder.send_whole(response);
  }
  if (failure && !cancelled) report_late(failure);
  close();
  responder.send_end(!failure || (cancelled && running_ == Running::events && draining_ && !lost_));
}

void Call::report_late(const std::exception_ptr& failure) const noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is the client's fault, and never logged
  } catch (...) {
    report_error(label().text(), failure);
  }
}

void Call::resume() noexcept {
  if (blocked_ != nullptr) std::exchange(blocked_, nullptr)->wake();
}

}  // namespace weft::http
