// A session's events, time limits and end.
#include "h2/session.hpp"

#include <algorithm>
#include <chrono>

#include <weft/errors.hpp>

#include "h2/exchange.hpp"

namespace weft::http::h2 {
namespace {

/// How long a client may take to react to a GOAWAY.
constexpr std::chrono::seconds round_trip(1);

}  // namespace

Http2Session::Http2Session(ServerTransport& transport)
    : Runnable([](Runnable& self) noexcept { static_cast<Http2Session&>(self).process(); }),
      // If the loop was held up, what the client sent in time may be unread, so `process` decides after a
      // poll.
      Alarm([](Alarm& self) noexcept {
        static_cast<Http2Session&>(self).expired_ = true;
        static_cast<Http2Session&>(self).schedule_processing();
      }),
      transport_(transport),
      charge_(*server().budget) {
  set_referenced(false);
  open_nghttp2();
}

void Http2Session::schedule_processing() noexcept {
  if (!std::exchange(queued_, true)) ext::schedule(*this, ext::Queue::immediate);
}

void Http2Session::fail(const std::exception_ptr& error) noexcept {
  report_error("http connection from " + transport_.peer().text(), error);
  transport_.close();
}

void Http2Session::on_input() noexcept {
  if (transport_.closing()) return;
  event_time_ = now();
  try {
    receive();
  } catch (...) {
    fail(std::current_exception());
  }
  schedule_processing();
}

void Http2Session::on_output() noexcept {
  if (transport_.output_error() != 0) return transport_.close();
  if (!transport_.output().empty()) last_sent_ = now();
  const bool has_more = phase_ != SessionPhase::serving || !transport_.input().empty() ||
                        nghttp2_session_want_write(nghttp2()) != 0;
  if (has_more) schedule_processing();
}

void Http2Session::process() noexcept {
  queued_ = false;
  if (phase_ == SessionPhase::closed && count_ == 0) return transport_.dispose();
  if (transport_.closing()) return;
  event_time_ = now();
  try {
    receive();
    if (transport_.closing()) return;  // After a fatal error, nghttp2 may only be deleted.
    if (std::exchange(expired_, false)) check_time();
    send();
  } catch (...) {
    return fail(std::current_exception());
  }
  charge_.resize(backlog_ > MemoryBudget::small ? backlog_ : 0);
  // A client of HTTP/2 cannot open its windows without writing, so one that has stopped writing has gone.
  if (transport_.input_ended()) return transport_.close();
  if (nghttp2_session_want_read(nghttp2()) == 0 && nghttp2_session_want_write(nghttp2()) == 0) {
    return finish();
  }
  // No timeout that has started in this turn can end sooner than this.
  const ServerOptions& options = server().options;
  arm_by(std::min({options.header_timeout.after(event_time_), options.stall_timeout.after(event_time_),
                   options.idle_timeout.after(event_time_)}));
}

void Http2Session::arm_by(TimePoint deadline) noexcept {
  if (deadline != never && (!armed() || deadline < Alarm::deadline())) arm(deadline);
}

void Http2Session::check_time() {
  const auto is_due = [this](TimePoint deadline) {
    if (deadline > event_time_) arm_by(deadline);
    return deadline <= event_time_;
  };
  if (phase_ == SessionPhase::shutdown_announced && is_due(phase_began_ + round_trip)) send_final_goaway();
  if (count_ == 0 && is_due(server().options.idle_timeout.after(idle_since_))) send_final_goaway();
  if (guard_.held() != 0 && is_due(server().options.header_timeout.after(held_since_)))
    check(nghttp2_session_terminate_session(nghttp2(), NGHTTP2_CANCEL));
  check_read_rate();
  for (Http2Exchange& exchange : exchanges_) {
    if (!is_due(exchange.deadline())) continue;
    // Until a head is complete, no other frame can come.
    &exchange == opening_ ? check(nghttp2_session_terminate_session(nghttp2(), NGHTTP2_CANCEL))
                          : exchange.time_out();
  }
}

/// Resets the responses that hold memory which others need, if the client reads too slowly.
void Http2Session::check_read_rate() {
  bool blocks = false;
  for (const Http2Exchange& exchange : exchanges_) blocks = blocks || exchange.response_blocks_others();
  const std::size_t least = blocks ? MemoryBudget::small : 0;
  if (!read_rate_.is_stalled(transport_.output().consumed(), least, server().options.stall_timeout)) return;
  for (Http2Exchange& exchange : exchanges_) {
    if (exchange.response_blocks_others()) exchange.time_out();
  }
}

void Http2Session::drain() noexcept {
  for (Http2Exchange& exchange : exchanges_) exchange.forward_events();
  if (phase_ != SessionPhase::serving) return;
  phase_ = SessionPhase::shutdown_announced;
  phase_began_ = now();
  nghttp2_submit_shutdown_notice(nghttp2());
  arm_by(phase_began_ + round_trip);
  schedule_processing();
}

void Http2Session::send_final_goaway() {
  if (phase_ >= SessionPhase::draining) return;
  phase_ = SessionPhase::draining;
  const std::int32_t last = nghttp2_session_get_last_proc_stream_id(nghttp2());
  check(nghttp2_submit_goaway(nghttp2(), NGHTTP2_FLAG_NONE, last, NGHTTP2_NO_ERROR, nullptr, 0));
}

void Http2Session::finish() noexcept {
  if (phase_ == SessionPhase::lingering) return;
  phase_ = SessionPhase::draining;
  if (!transport_.output().empty()) return;
  phase_ = SessionPhase::lingering;
  // A client answers what it reads with window updates, so it may write for as long as a body is on its way.
  transport_.linger({.timeout = std::max(server().linger_time().after(last_sent_), event_time_ + round_trip) -
                                event_time_});
}

void Http2Session::abort() noexcept {
  for (Http2Exchange& exchange : exchanges_) exchange.abort();
  transport_.close();
}

void Http2Session::on_closed() noexcept {
  phase_ = SessionPhase::closed;
  disarm();
  for (auto rest = exchanges_.begin(); rest != exchanges_.end();) {
    Http2Exchange& exchange = *rest;
    ++rest;
    exchange.on_stream_closed();
  }
  charge_.resize(0);
  // Dispose of the connection now, because a loop that is ending would run nothing that is queued later.
  if (count_ == 0 && !queued_) transport_.dispose();
}

void Http2Session::destroy(Http2Exchange& exchange) noexcept {
  if (&exchange == opening_) opening_ = nullptr;
  backlog_ -= exchange.backlog();
  exchange.unlink();
  delete &exchange;
  if (--count_ == 0) idle_since_ = now();
}

}  // namespace weft::http::h2
