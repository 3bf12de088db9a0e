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

Session::Session(Wire& wire)
    : Runnable([](Runnable& self) noexcept { static_cast<Session&>(self).work(); }),
      // If the loop was held up, what the client sent in time may be unread, so `work` decides after a poll.
      Alarm([](Alarm& self) noexcept {
        static_cast<Session&>(self).expired_ = true;
        static_cast<Session&>(self).wake();
      }),
      wire_(wire),
      charge_(*site().budget) {
  set_referenced(false);
  open_library();
}

void Session::wake() noexcept {
  if (!std::exchange(queued_, true)) ext::schedule(*this, ext::Queue::immediate);
}

void Session::fail(const std::exception_ptr& error) noexcept {
  report_error("http connection from " + wire_.peer().text(), error);
  wire_.close();
}

void Session::on_input() noexcept {
  if (wire_.closing()) return;
  present_ = now();
  try {
    receive();
  } catch (...) {
    fail(std::current_exception());
  }
  wake();
}

void Session::on_output() noexcept {
  if (wire_.output_error() != 0) return wire_.close();
  if (!wire_.output().empty()) last_sent_ = now();
  const bool has_more =
      phase_ != Phase::serving || !wire_.input().empty() || nghttp2_session_want_write(library()) != 0;
  if (has_more) wake();
}

void Session::work() noexcept {
  queued_ = false;
  if (phase_ == Phase::closed && count_ == 0) return wire_.dispose();
  if (wire_.closing()) return;
  present_ = now();
  try {
    receive();
    if (wire_.closing()) return;  // After a fatal error, nghttp2 may only be deleted.
    if (std::exchange(expired_, false)) check_time();
    send();
  } catch (...) {
    return fail(std::current_exception());
  }
  charge_.resize(backlog_ > Budget::small ? backlog_ : 0);
  // A client of HTTP/2 cannot open its windows without writing, so one that has stopped writing has gone.
  if (wire_.input_ended()) return wire_.close();
  if (nghttp2_session_want_read(library()) == 0 && nghttp2_session_want_write(library()) == 0) {
    return finish();
  }
  // Whatever has begun in this turn has at least this long.
  const ServerOptions& options = site().options;
  look_by(std::min({options.header_timeout.after(present_), options.stall_timeout.after(present_),
                    options.idle_timeout.after(present_)}));
}

void Session::look_by(TimePoint deadline) noexcept {
  if (deadline != never && (!armed() || deadline < Alarm::deadline())) arm(deadline);
}

void Session::check_time() {
  const auto has_come = [this](TimePoint deadline) {
    if (deadline > present_) look_by(deadline);
    return deadline <= present_;
  };
  if (phase_ == Phase::warned && has_come(phase_began_ + round_trip)) refuse_more();
  if (count_ == 0 && has_come(site().options.idle_timeout.after(idle_since_))) refuse_more();
  if (guard_.held() != 0 && has_come(site().options.header_timeout.after(held_since_)))
    check(nghttp2_session_terminate_session(library(), NGHTTP2_CANCEL));
  for (Exchange& exchange : exchanges_) {
    if (!has_come(exchange.deadline())) continue;
    // Until a head is complete, no other frame can come.
    &exchange == opening_ ? check(nghttp2_session_terminate_session(library(), NGHTTP2_CANCEL))
                          : exchange.time_out();
  }
}

void Session::drain() noexcept {
  for (Exchange& exchange : exchanges_) exchange.notice();
  if (phase_ != Phase::serving) return;
  phase_ = Phase::warned;
  phase_began_ = now();
  nghttp2_submit_shutdown_notice(library());
  look_by(phase_began_ + round_trip);
  wake();
}

void Session::refuse_more() {
  if (phase_ >= Phase::draining) return;
  phase_ = Phase::draining;
  const std::int32_t last = nghttp2_session_get_last_proc_stream_id(library());
  check(nghttp2_submit_goaway(library(), NGHTTP2_FLAG_NONE, last, NGHTTP2_NO_ERROR, nullptr, 0));
}

void Session::finish() noexcept {
  if (phase_ == Phase::lingering) return;
  phase_ = Phase::draining;
  if (!wire_.output().empty()) return;
  phase_ = Phase::lingering;
  // A client answers what it reads with window updates, so it may write for as long as a body is on its way.
  wire_.linger(
      {.timeout = std::max(site().linger_time().after(last_sent_), present_ + round_trip) - present_});
}

void Session::abort() noexcept {
  for (Exchange& exchange : exchanges_) exchange.abort();
  wire_.close();
}

void Session::on_closed() noexcept {
  phase_ = Phase::closed;
  disarm();
  for (auto rest = exchanges_.begin(); rest != exchanges_.end();) {
    Exchange& exchange = *rest;
    ++rest;
    exchange.on_stream_closed();
  }
  charge_.resize(0);
  // The loop may be ending, and would then run nothing more.
  if (count_ == 0 && !queued_) wire_.dispose();
}

void Session::forget(Exchange& exchange) noexcept {
  if (&exchange == opening_) opening_ = nullptr;
  backlog_ -= exchange.backlog();
  exchange.unlink();
  delete &exchange;
  if (--count_ == 0) idle_since_ = now();
}

}  // namespace weft::http::h2
