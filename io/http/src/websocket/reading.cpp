// How a session turns bytes into calls of its handlers.
#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/errors.hpp>

#include "websocket/deflate.hpp"
#include "websocket/session.hpp"

namespace weft::ws {

WebSocketSession::WebSocketSession(Role role, io::ProtocolTransport& transport,
                                   std::shared_ptr<http::MemoryBudget> budget, WebSocketConfig&& config)
    : Runnable([](Runnable& self) noexcept { static_cast<WebSocketSession&>(self).process(); }),
      Alarm([](Alarm& self) noexcept { static_cast<WebSocketSession&>(self).check_time(); }),
      transport_(transport),
      handlers_(std::move(config.handlers)),
      context_(std::move(config.context)),
      reader_(role, config.max_message_size, *budget),
      ping_interval_(config.ping_interval),
      answer_timeout_(config.answer_timeout) {
  socket_.queue_ = ext::Ref<SendQueue>::adopt(new SendQueue(
      role, flush_task_, outcome_, config.max_send_queue, config.subprotocol, std::move(budget)));
  if (config.deflate_window_bits != 0) {
    reader_.allow_compression();
    queue().start_compressing(config.deflate_window_bits);
  }
  set_referenced(false);
}

void WebSocketSession::start() noexcept {
  set_alarm(AlarmPurpose::ping_time);
  transport_.receive_up_to(io::ProtocolTransport::high_water);
  update_state();
  // Run before the output is flushed. A client that has received its 101 then knows that the open handler has
  // run, unless that handler waits.
  processing_ = true;
  ext::schedule(*this, ext::Queue::tick);
}

void WebSocketSession::on_input() noexcept {
  on_peer_alive();
  run_context_ != nullptr ? answer_pings() : read_ahead();
  if (transport_.input_error() != 0) update_state();
  schedule_processing();
}

/// One poll may bring a megabyte in pieces. Unmasking each piece on arrival finds it in the cache, and keeps
/// the input small.
void WebSocketSession::read_ahead() noexcept {
  if (read_state_ != ReadState::frames) return;
  try {
    reader_.read_ahead(transport_.input());
  } catch (...) {
    fail();
  }
  transport_.receive_up_to(io::ProtocolTransport::high_water);
}

void WebSocketSession::schedule_processing() noexcept {
  if (!std::exchange(processing_, true)) ext::schedule(*this, ext::Queue::io);
}

void WebSocketSession::process() noexcept {
  if (!handle_frames()) return ext::schedule(*this, ext::Queue::io);
  go_idle();
  if (transport_closed_ && (aborted_ || read_state_ != ReadState::frames) && !queue().is_flush_posted())
    return end();
  processing_ = false;
}

/// False if the loop's time slice has ended before all frames were handled.
bool WebSocketSession::handle_frames() noexcept {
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

bool WebSocketSession::handle_next() {
  if (aborted_) return false;
  if (read_state_ == ReadState::not_yet) [[unlikely]] {
    read_state_ = ReadState::frames;
    handlers_->on_open(socket_);
    return true;
  }
  if (draining_ && queue().is_open()) [[unlikely]]
    close_for_shutdown();
  if (read_state_ != ReadState::frames || !admit_frame()) return false;
  if (std::optional<ReceivedFrame> frame = reader_.read(transport_.input())) {
    handle(std::move(*frame));
    return true;
  }
  if (transport_.input_ended() || transport_closed_) {
    read_state_ = ReadState::ended;
    begin_closing(Close::lost, "the connection has ended");
  }
  return false;
}

/// Whether the next frame may be handled, which may add to the send queue. Begins and ends the pauses.
bool WebSocketSession::admit_frame() noexcept {
  if (is_paused()) return false;
  const std::size_t queued = queue().queued();
  const bool was_paused = std::exchange(pause_end_, 0) != 0;
  allowance_ = was_paused && queue().is_congested() ? queued : std::min(allowance_, queued);
  if (!queue().is_congested(allowance_) || queue().role() == Role::client) [[likely]]
    return true;
  pause_end_ = transport_.output().consumed() + queued;
  return false;
}

void WebSocketSession::handle(ReceivedFrame frame) {
  on_peer_alive();
  if (frame.opcode < Opcode::close) [[likely]] {
    if (queue().is_handling_stopped()) return;
    const bool is_large = frame.payload.size() > http::MemoryBudget::small;
    const Bytes counted =
        is_large ? queue().budget().charge(frame.payload) : Bytes();  // The handler may wait.
    handlers_->on_message(socket_, Message(std::move(frame.payload), frame.opcode == Opcode::text));
  } else if (frame.opcode == Opcode::ping) {
    queue().send(Opcode::pong, frame.payload);
  } else if (frame.opcode == Opcode::close) {
    Close close = parse_close(frame.payload);
    read_state_ = ReadState::closed;
    begin_closing(close.code, close.reason);
    // A peer that did not wait for the answer has still said why it left.
    if (outcome_.code == Close::lost) outcome_ = std::move(close);
  } else if (!is_control(frame.opcode) && !queue().is_handling_stopped()) {
    handle_compressed(std::move(frame));
  }
}

/// A large message is decompressed on the pool. The session waits for that as it would for a handler.
void WebSocketSession::handle_compressed(ReceivedFrame frame) {
  {
    const bool is_large = frame.payload.size() > http::MemoryBudget::small;
    const Bytes counted = is_large ? queue().budget().charge(frame.payload) : Bytes();
    http::MemoryCharge charge(queue().budget());
    frame.payload = inflate_message(frame.payload, reader_.max_message_size(), charge);
  }
  frame.opcode = frame.opcode == Opcode::compressed_text ? Opcode::text : Opcode::binary;
  if (frame.opcode == Opcode::text) check_text(frame.payload);
  handle(std::move(frame));
}

void WebSocketSession::suspending() noexcept {
  if (run_context_ != nullptr) answer_pings();
}

/// While a handler waits, answers the pings that have no message ahead of them.
void WebSocketSession::answer_pings() noexcept {
  try {
    while (read_state_ == ReadState::frames && reader_.is_at_ping_or_pong(transport_.input()) &&
           admit_frame()) {
      std::optional<ReceivedFrame> frame = reader_.read(transport_.input());
      if (!frame) break;
      handle(std::move(*frame));
    }
  } catch (const ProtocolViolation&) {  // NOLINT(bugprone-empty-catch): it comes again in its turn
  } catch (...) {
    fail();
  }
  transport_.receive_up_to(io::ProtocolTransport::high_water);
}

/// Closes the socket because of the current exception.
void WebSocketSession::fail() noexcept {
  try {
    throw;
  } catch (const ProtocolViolation& violation) {
    read_state_ = ReadState::failed;
    begin_closing(violation.code, violation.what());
  } catch (const Cancelled&) {
    if (!aborted_) report_failure();
  } catch (...) {
    report_failure();
  }
}

void WebSocketSession::report_failure() noexcept {
  report_error(name(), std::current_exception());
  queue().stop_handling();
  begin_closing(Close::internal_error, "");
}

/// Nothing can be handled now.
void WebSocketSession::go_idle() noexcept {
  if (read_state_ != ReadState::frames) transport_.input().clear();
  transport_.receive_up_to(io::ProtocolTransport::high_water);
  if (!queue().is_open()) update_state();
}

void finish_handlers(ext::Owner& owner, std::unique_ptr<detail::Handlers>& handlers, const Socket& socket,
                     const Close* outcome) noexcept {
  owner.close();
  if (outcome != nullptr) {
    const auto last = defer([&] { handlers->on_close(socket, *outcome); });
  }
  owner.close();
  handlers.reset();
  owner.close();
}

void WebSocketSession::end() noexcept {
  {
    const ContextGuard guard(context_);
    const ext::RunContext run_context(*this, this);
    finish_handlers(*this, handlers_, socket_, read_state_ != ReadState::not_yet ? &outcome_ : nullptr);
  }
  on_ended();
}

}  // namespace weft::ws
