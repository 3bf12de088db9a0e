// A session's output, time limits and closing.
#include "websocket/session.hpp"

#include <chrono>
#include <new>
#include <system_error>

namespace weft::ws {

Session::Courier::Courier(Session& its_session) noexcept
    : Runnable([](Runnable& self) noexcept { static_cast<Courier&>(self).session.deliver(); }),
      session(its_session) {}

void Session::deliver() noexcept {
  io::OutputQueue frames;
  channel().collect(frames);
  try {
    wire_.output().append(frames);
    wire_.send_output();
  } catch (const std::bad_alloc&) {
    lose("out of memory");
  }
  on_output();
}

void Session::on_output() noexcept {
  settle();
  if (run_context_ != nullptr) answer_pings();
  const bool may_read = has_input() || wire_.input_ended();
  if ((may_read && !is_paused()) || released_) wake();
}

/// Draws the consequences of what the wire has done. A handler may be waiting meanwhile.
void Session::settle() noexcept {
  const int error = wire_.output_error() != 0 ? wire_.output_error() : wire_.input_error();
  if (error != 0) [[unlikely]]
    lose(std::generic_category().message(error));
  const bool was_congested = channel().is_congested();
  const bool all_sent = channel().set_unsent(wire_.closing() ? 0 : wire_.output().size());
  if (channel().is_open()) [[likely]] {
    if (was_congested && !channel().is_congested()) heard();
    return;
  }
  if (wire_.closing()) return;
  const bool all_read = reading_ == Reading::closed || (reading_ > Reading::frames && wire_.input_ended());
  if (aborted_ ? !channel().is_courier_posted() : all_sent && all_read) {
    if (all_sent) outcome_.clean = reading_ == Reading::closed;
    return wire_.close();
  }
  if (all_sent && reading_ == Reading::failed) wire_.end_output();
  // Until all is sent, the wire's stall limit applies.
  if (awaited_ != Awaited::close && (all_sent || channel().state() == Channel::State::overflowed)) {
    await(Awaited::close);
  }
}

void Session::begin_closing(int code, std::string_view reason) noexcept {
  try {
    channel().close({.code = code, .reason = std::string(reason)});
  } catch (const std::bad_alloc&) {
    lose("");
  }
}

void Session::lose(std::string_view reason) noexcept {
  begin_closing(Close::lost, reason);
  wire_.close();
}

void Session::await(Awaited awaited) noexcept {
  awaited_ = awaited;
  switch (awaited) {
    case Awaited::ping_time: return arm(ping_interval_.from_now());
    case Awaited::last_poll: return arm(now() + std::chrono::milliseconds(1));
    default: return arm(answer_timeout_.from_now());
  }
}

/// The client is alive.
void Session::heard() noexcept {
  if (awaited_ == Awaited::answer || awaited_ == Awaited::last_poll) [[unlikely]]
    await(Awaited::ping_time);
}

void Session::check_time() noexcept {
  if (awaited_ == Awaited::close) {
    // A shutdown handles the messages that are ahead of the client's close frame, and its grace is the limit.
    return working_ && wire_.shard().draining() ? await(Awaited::close) : wire_.close();
  }
  if (!channel().is_open()) return;
  // The ping may be stuck behind our output, or the answer behind input that a handler has yet to take.
  if (channel().is_congested()) return await(Awaited::ping_time);
  if (awaited_ == Awaited::ping_time || (working_ && has_input())) {
    try {
      reader_.check_rate(site().options.stall_timeout);
      channel().send(Opcode::ping, {});
    } catch (const Violation&) {
      fail();
    } catch (const std::bad_alloc&) {
      lose("out of memory");
    }
    return await(Awaited::answer);
  }
  // If the loop was held up, an answer that came in time may be unread.
  if (awaited_ == Awaited::answer) return await(Awaited::last_poll);
  lose("the client does not answer pings");
}

void Session::on_closed() noexcept {
  released_ = true;
  disarm();
  lose("the connection has ended");
  wake();
}

void Session::abort() noexcept {
  aborted_ = true;
  say_goodbye();
  if (run_context_ != nullptr) run_context_->cancel();
  wake();
}

}  // namespace weft::ws
