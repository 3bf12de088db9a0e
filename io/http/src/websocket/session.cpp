// A session's output, time limits and closing.
#include "websocket/session.hpp"

#include <chrono>
#include <new>
#include <system_error>

namespace weft::ws {

WebSocketSession::FlushTask::FlushTask(WebSocketSession& its_session) noexcept
    : Runnable([](Runnable& self) noexcept { static_cast<FlushTask&>(self).session.flush(); }),
      session(its_session) {}

void WebSocketSession::flush() noexcept {
  io::OutputQueue frames;
  queue().collect(frames);
  try {
    transport_.output().append(frames);
    transport_.send_output();
  } catch (const std::bad_alloc&) {
    close_as_lost("out of memory");
  }
  on_output();
}

void WebSocketSession::on_output() noexcept {
  update_state();
  if (run_context_ != nullptr) answer_pings();
  const bool may_read = has_input() || transport_.input_ended();
  if ((may_read && !is_paused()) || transport_closed_) schedule_processing();
}

/// Reacts to the transport's errors and progress, and moves the closing handshake on. A handler may be
/// waiting meanwhile.
void WebSocketSession::update_state() noexcept {
  const int error = transport_.output_error() != 0 ? transport_.output_error() : transport_.input_error();
  if (error != 0) [[unlikely]]
    close_as_lost(std::generic_category().message(error));
  const bool was_congested = queue().is_congested();
  const bool all_sent = queue().set_unsent(transport_.closing() ? 0 : transport_.output().size());
  if (queue().is_open()) [[likely]] {
    if (was_congested && !queue().is_congested()) on_peer_alive();
    return;
  }
  if (transport_.closing()) return;
  const bool all_read =
      read_state_ == ReadState::closed || (read_state_ > ReadState::frames && transport_.input_ended());
  if (aborted_ ? !queue().is_flush_posted() : all_sent && all_read) {
    if (all_sent) outcome_.clean = read_state_ == ReadState::closed;
    return transport_.close();
  }
  if (all_sent && read_state_ == ReadState::failed) transport_.end_output();
  // Until all is sent, the transport's stall timeout applies.
  if (alarm_purpose_ != AlarmPurpose::close &&
      (all_sent || queue().state() == SendQueue::QueueState::overflowed)) {
    set_alarm(AlarmPurpose::close);
  }
}

void WebSocketSession::begin_closing(int code, std::string_view reason) noexcept {
  try {
    queue().close({.code = code, .reason = std::string(reason)});
  } catch (const std::bad_alloc&) {
    close_as_lost("");
  }
}

void WebSocketSession::close_as_lost(std::string_view reason) noexcept {
  begin_closing(Close::lost, reason);
  transport_.close();
}

void WebSocketSession::set_alarm(AlarmPurpose purpose) noexcept {
  alarm_purpose_ = purpose;
  switch (purpose) {
    case AlarmPurpose::ping_time: return arm(ping_interval_.from_now());
    case AlarmPurpose::last_poll: return arm(now() + std::chrono::milliseconds(1));
    default: return arm(answer_timeout_.from_now());
  }
}

/// Ends the wait for the answer to a ping.
void WebSocketSession::on_peer_alive() noexcept {
  if (alarm_purpose_ == AlarmPurpose::answer || alarm_purpose_ == AlarmPurpose::last_poll) [[unlikely]]
    set_alarm(AlarmPurpose::ping_time);
}

void WebSocketSession::check_time() noexcept {
  if (alarm_purpose_ == AlarmPurpose::close) {
    // During a shutdown, the messages ahead of the client's close frame are still handled. The grace period
    // limits that.
    return processing_ && draining_ ? set_alarm(AlarmPurpose::close) : transport_.close();
  }
  if (!queue().is_open()) return;
  // The ping may be stuck behind our output, or the answer behind input that a handler has yet to take.
  if (queue().is_congested()) return set_alarm(AlarmPurpose::ping_time);
  if (alarm_purpose_ == AlarmPurpose::ping_time || (processing_ && has_input())) {
    try {
      if (server() != nullptr) reader_.check_rate(server()->options.stall_timeout);
      queue().send(Opcode::ping, {});
    } catch (const ProtocolViolation&) {
      fail();
    } catch (const std::bad_alloc&) {
      close_as_lost("out of memory");
    }
    return set_alarm(AlarmPurpose::answer);
  }
  // If the loop was held up, an answer that came in time may be unread.
  if (alarm_purpose_ == AlarmPurpose::answer) return set_alarm(AlarmPurpose::last_poll);
  close_as_lost(peer_of(queue().role()).append(" does not answer pings"));
}

void WebSocketSession::on_closed() noexcept {
  transport_closed_ = true;
  disarm();
  close_as_lost("the connection has ended");
  schedule_processing();
}

void WebSocketSession::drain() noexcept {
  draining_ = true;
  schedule_processing();
}

void WebSocketSession::abort() noexcept {
  aborted_ = true;
  close_for_shutdown();
  if (run_context_ != nullptr) run_context_->cancel();
  schedule_processing();
}

}  // namespace weft::ws
