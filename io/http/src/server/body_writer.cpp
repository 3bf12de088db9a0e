// How a streamed response gets from its flow to the sink.
//
// A client that has closed its sending half may still be reading, or may have gone. Only a write tells which.
// So an event stream sends comments to such a client, and any other flow is cancelled once it has produced
// nothing for a while.
#include <chrono>
#include <stdexcept>
#include <string>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/ext/notify.hpp>

#include "message/status.hpp"
#include "message/streamed_body.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

constexpr std::chrono::milliseconds first_probe(10);
constexpr std::chrono::seconds longest_silence(1);

void report_unless_http_error(const std::string& source, const std::exception_ptr& failure) noexcept {
  try {
    std::rethrow_exception(failure);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): as from a handler, it is not logged
  } catch (...) {
    report_error(source, failure);
  }
}

}  // namespace

/// One run of a response's flow. The head is not sent before the first piece, so that a flow which fails at
/// once can still be answered with an error.
class HandlerCall::BodyWriter : ext::Alarm {
 public:
  BodyWriter(HandlerCall& call, const Response& response, ResponseSink& sink) noexcept
      : Alarm([](Alarm& self) noexcept { static_cast<BodyWriter&>(self).check_silence(); }),
        call_(call),
        response_(response),
        streamed_(*StreamedBody::of(response)),
        sink_(sink),
        // A comment would corrupt a body that a filter has encoded or measured.
        takes_comments_(is_events() && !streamed_.length && !response.header("Content-Encoding")) {
    set_referenced(false);
    call.writer_ = this;
  }
  BodyWriter(const BodyWriter&) = delete;
  BodyWriter& operator=(const BodyWriter&) = delete;
  ~BodyWriter() { call_.writer_ = nullptr; }

  /// Returns the lines of the trailers. Throws the flow's failure.
  Bytes run() {
    if (is_events() || streamed_.flushes_head) begin();
    if (takes_comments_) watch(streamed_.keep_alive->length());
    if (call_.input_ended_) on_input_ended();
    if (call_.client_gone_) call_.abandon();
    if (is_events() && call_.draining_) call_.cancel();
    const ContextGuard guard(streamed_.context);
    const auto write_piece = [this](const Bytes& piece) { write(piece); };
    if (streamed_.file && sink_.is_transparent()) {
      send_file(*streamed_.file);
      if (size_ < streamed_.file->length) streamed_.file->chunks(size_).for_each(write_piece);
    } else {
      streamed_.flow.for_each(write_piece);
    }
    if (streamed_.length && size_ < *streamed_.length) throw wrong_length("shorter");
    if (!last_.empty()) send(last_);
    Bytes trailers = streamed_.trailers ? streamed_.trailers() : Bytes();
    begin();
    return trailers;
  }

  bool begun() const noexcept { return begun_; }
  std::uint64_t sent() const noexcept { return sent_; }
  bool is_events() const noexcept { return streamed_.keep_alive.has_value(); }

  void on_input_ended() noexcept { takes_comments_ ? watch(first_probe) : watch(longest_silence); }

  void resume() noexcept {
    if (room_.has_waiters()) silent_ = false;
    room_.notify_all();
  }

 private:
  void begin() {
    if (!std::exchange(begun_, true)) sink_.send_head(response_);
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
    while (!sink_.has_room()) room_.wait({"the client to read"});
  }

  /// Sends as much as it can without a copy. At the start, and whenever the socket is full, a small piece
  /// goes through the sink, which thus does all the waiting for the client, within its time limits.
  void send_file(const FilePart& part) {
    constexpr std::uint64_t small_piece = 2048;
    constexpr std::uint64_t most_at_once = std::uint64_t{4} << 20;
    for (bool was_full = true; part.length - size_ > small_piece;) {
      if (was_full) {
        const Bytes piece = part.file.read_at(part.offset + size_, small_piece);
        if (piece.size() < small_piece) return;
        write(piece);
      }
      while (sink_.idle_socket() < 0) room_.wait({"the client to read"});
      const std::size_t wanted = std::min(part.length - size_, most_at_once);
      const std::optional<std::size_t> sent =
          part.file.send_to(sink_.idle_socket(), part.offset + size_, wanted);
      if (!sent) return;
      silent_ = false;
      size_ += *sent;
      sent_ += *sent;
      was_full = *sent < wanted;
    }
  }

  void send(const Bytes& piece) {
    if (piece.size() > MemoryBudget::small) [[unlikely]] {
      const Bytes held = call_.charge_body(piece, !begun_);
      begin();
      sink_.send_piece(held);
    } else {
      begin();
      sink_.send_piece(piece);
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
    if (!takes_comments_) return silent ? call_.on_client_gone() : watch(period_);
    try {
      if (silent && sink_.has_room()) send(Bytes(":\n\n"));
    } catch (const std::bad_alloc&) {
      return call_.on_client_gone();
    }
    const std::chrono::nanoseconds usual = streamed_.keep_alive->length();
    watch(period_ < usual / 2 ? 2 * period_ : usual);
    if (!silent && comment_due_ < deadline()) arm(std::exchange(comment_due_, never));
  }

  std::length_error wrong_length(const std::string& how) const {
    return std::length_error("the response's flow is " + how + " than its length of " +
                             std::to_string(streamed_.length.value_or(0)) + " bytes");
  }

  HandlerCall& call_;
  const Response& response_;
  const StreamedBody& streamed_;
  ResponseSink& sink_;
  const bool takes_comments_;
  bool begun_ = false;
  bool silent_ = false;  ///< The flow has done nothing since `watch`.
  std::chrono::nanoseconds period_{};
  TimePoint comment_due_ = never;  ///< When to send a comment if no piece follows.
  std::uint64_t size_ = 0;         ///< The bytes that the flow has produced.
  std::uint64_t sent_ = 0;
  Bytes last_;        ///< The piece that completes the length, held until the flow ends.
  ext::Notify room_;  ///< The flow waits here while the sink has no room.
};

void HandlerCall::stream(Response response, ResponseSink& sink) {
  std::exception_ptr failure;
  ResponseOutcome outcome{response.status(), 0};
  bool begun = false;
  Bytes trailers;
  if (sends_body(request_.method(), response)) {
    BodyWriter writer(*this, response, sink);
    try {
      trailers = writer.run();
    } catch (const Cancelled&) {
      // At a shutdown an event stream ends normally, and its client reconnects.
      if (!(writer.is_events() && draining_)) {
        failure = std::current_exception();
        outcome.broken_by = request_.is_abandoned() ? "client" : "server";
      }
    } catch (...) {
      failure = std::current_exception();
      outcome.broken_by = "failure";
      const ContextGuard guard(StreamedBody::of(response)->context);
      if (writer.begun()) report_unless_http_error(label().text(), failure);
    }
    begun = writer.begun();
    outcome.bytes = writer.sent();
  }
  if (failure && !begun) {
    const Context context = StreamedBody::of(response)->context;
    const ContextGuard guard(context);
    response = endpoint_.answer(failure, request_);
    // An error's own flow could fail in turn, without end.
    if (response.is_streamed()) response.set_body({});
    outcome = {response.status(), response.body().size()};
  }
  close();
  outcome.headers = response.headers();
  outcome.trailers = Headers(trailers);
  report_outcome(outcome);
  if (!trailers.empty()) return sink.send_trailers(trailers);
  begun ? sink.send_end(!failure) : sink.send_whole(response);
}

void HandlerCall::on_input_ended() noexcept {
  if (std::exchange(input_ended_, true)) return;
  if (endpoint_.route.options.cancel_on_disconnect) abandon();
  if (writer_ != nullptr) writer_->on_input_ended();
}

void HandlerCall::on_client_gone() noexcept {
  on_input_ended();
  client_gone_ = true;
  if (writer_ != nullptr) abandon();
}

void HandlerCall::abandon() noexcept {
  request_.abandon();
  cancel();
}

void HandlerCall::drain() noexcept {
  draining_ = true;
  if (writer_ != nullptr && writer_->is_events()) cancel();
}

void HandlerCall::resume() noexcept {
  if (writer_ != nullptr) writer_->resume();
}

}  // namespace weft::http
