// How a session turns bytes into calls of its handlers.
#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>

#include "websocket/session.hpp"

namespace weft::ws {

Session::Session(http::Wire& wire, Terms&& terms)
    : Runnable([](Runnable& self) noexcept { static_cast<Session&>(self).work(); }),
      Alarm([](Alarm& self) noexcept { static_cast<Session&>(self).check_time(); }),
      wire_(wire),
      handlers_(std::move(terms.handlers)),
      context_(std::move(terms.context)),
      reader_(terms.max_message_size, *wire.shard().site().budget),
      ping_interval_(terms.ping_interval),
      answer_timeout_(terms.answer_timeout) {
  socket_.channel_ = ext::Ref<Channel>::adopt(
      new Channel(courier_, outcome_, terms.max_send_queue, std::move(terms.subprotocol), site().budget));
  set_referenced(false);
}

void Session::start() noexcept {
  await(Awaited::ping_time);
  wire_.receive_up_to(http::Wire::high_water);
  settle();
  // Ahead of the flush, so that a client that has its 101 has been through the open handler, unless that
  // waits.
  working_ = true;
  ext::schedule(*this, ext::Queue::tick);
}

void Session::on_input() noexcept {
  heard();
  run_context_ != nullptr ? answer_pings() : read_ahead();
  if (wire_.input_error() != 0) settle();
  wake();
}

/// One poll may bring a megabyte in pieces. Each is unmasked while it is in the cache, and the input stays
/// small.
void Session::read_ahead() noexcept {
  if (reading_ != Reading::frames) return;
  try {
    reader_.read_ahead(wire_.input());
  } catch (...) {
    fail();
  }
  wire_.receive_up_to(http::Wire::high_water);
}

void Session::wake() noexcept {
  if (!std::exchange(working_, true)) ext::schedule(*this, ext::Queue::io);
}

void Session::work() noexcept {
  if (!handle_frames()) return ext::schedule(*this, ext::Queue::io);
  rest();
  if (released_ && (aborted_ || reading_ != Reading::frames) && !channel().is_courier_posted()) return end();
  working_ = false;
}

/// False if its turn is over before it has done all that it can.
bool Session::handle_frames() noexcept {
  const ContextGuard guard(context_);
  ext::RunContext run_context(*this, this);
  run_context_ = &run_context;
  bool more = true;
  do {
    try {
      more = handle_next();
    } catch (...) {
      fail();
    }
  } while (more && ext::spend_budget());
  run_context_ = nullptr;
  return !more;
}

bool Session::handle_next() {
  if (aborted_) return false;
  if (reading_ == Reading::not_yet) [[unlikely]] {
    reading_ = Reading::frames;
    handlers_->on_open(socket_);
    return true;
  }
  if (wire_.shard().draining() && channel().is_open()) [[unlikely]]
    say_goodbye();
  if (reading_ != Reading::frames || !admit_frame()) return false;
  if (std::optional<Frame> frame = reader_.read(wire_.input())) {
    handle(std::move(*frame));
    return true;
  }
  if (wire_.input_ended() || released_) {
    reading_ = Reading::ended;
    begin_closing(Close::lost, "the connection has ended");
  }
  return false;
}

/// Whether the client may be given another answer. It begins and ends pauses.
bool Session::admit_frame() noexcept {
  if (is_paused()) return false;
  const std::size_t queued = channel().queued();
  const bool was_paused = std::exchange(pause_end_, 0) != 0;
  excused_ = was_paused && channel().is_congested() ? queued : std::min(excused_, queued);
  if (!channel().is_congested(excused_)) [[likely]]
    return true;
  pause_end_ = wire_.output().consumed() + queued;
  return false;
}

void Session::handle(Frame frame) {
  heard();
  if (frame.opcode < Opcode::close) [[likely]] {
    if (channel().is_dismissed()) return;
    const bool is_large = frame.payload.size() > http::Budget::small;
    const Bytes counted = is_large ? site().budget->hold(frame.payload) : Bytes();  // The handler may wait.
    handlers_->on_message(socket_, Message(std::move(frame.payload), frame.opcode == Opcode::text));
  } else if (frame.opcode == Opcode::ping) {
    channel().send(Opcode::pong, frame.payload);
  } else if (frame.opcode == Opcode::close) {
    Close close = parse_close(frame.payload);
    reading_ = Reading::closed;
    begin_closing(close.code, close.reason);
    // A client that did not wait for the answer has still said why it left.
    if (outcome_.code == Close::lost) outcome_ = std::move(close);
  }
}

void Session::suspending() noexcept {
  if (run_context_ != nullptr) answer_pings();
}

/// While a handler waits, those that no message is ahead of.
void Session::answer_pings() noexcept {
  try {
    while (reading_ == Reading::frames && reader_.is_at_ping_or_pong(wire_.input()) && admit_frame()) {
      std::optional<Frame> frame = reader_.read(wire_.input());
      if (!frame) break;
      handle(std::move(*frame));
    }
  } catch (const Violation&) {  // NOLINT(bugprone-empty-catch): it comes again in its turn
  } catch (...) {
    fail();
  }
  wire_.receive_up_to(http::Wire::high_water);
}

/// Closes for the exception that is being handled.
void Session::fail() noexcept {
  try {
    throw;
  } catch (const Violation& violation) {
    reading_ = Reading::failed;
    begin_closing(violation.code, violation.what());
  } catch (const Cancelled&) {
    if (!aborted_) report_failure();
  } catch (...) {
    report_failure();
  }
}

void Session::report_failure() noexcept {
  report_error("websocket from " + wire_.peer().text(), std::current_exception());
  channel().dismiss();
  begin_closing(Close::internal_error, "");
}

/// Nothing can be handled now.
void Session::rest() noexcept {
  if (reading_ != Reading::frames) wire_.input().clear();
  wire_.receive_up_to(http::Wire::high_water);
  if (!channel().is_open()) settle();
}

void Session::end() noexcept {
  {
    const ContextGuard guard(context_);
    const ext::RunContext run_context(*this, this);
    Owner::close();
    if (reading_ != Reading::not_yet) {
      const auto last = defer([&] { handlers_->on_close(socket_, outcome_); });
    }
    Owner::close();
    handlers_.reset();
    Owner::close();
  }
  wire_.dispose();
}

}  // namespace weft::ws
