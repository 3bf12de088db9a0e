#include "net/stream.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <new>

#include <weft/ext/loop.hpp>

namespace weft::io {

void Stream::receive_up_to(std::size_t limit) noexcept {
  input_limit_ = limit;
  set_receiving(!input_ended_ && input_.size() < limit);
}

void Stream::on_received(std::string_view data) noexcept {
  if (input_ended_) return;
  try {
    // A long burst comes in pieces. Room for many saves moving the first ones again and again.
    if (data.size() > input_.room() && data.size() >= high_water / 4) {
      input_.reserve(std::max({data.size(), high_water, 3 * input_.size()}));
    }
    input_.append(data);
  } catch (const std::bad_alloc&) {
    end_input(ENOMEM);
  }
  receive_up_to(input_limit_);
  on_input();
}

void Stream::on_receive_end(int error) noexcept {
  end_input(error);
  on_input();
}

void Stream::send_output() noexcept {
  if (sending_ != Sending::idle || output_.empty()) return;
  if (output_error_ != 0 || closing()) {
    output_.clear();
    return;
  }
  ext::add_reference();
  queue_send();
}

void Stream::queue_send() noexcept {
  retry_.disarm();
  sending_ = Sending::queued;
  request_flush();
}

void Stream::on_flush() noexcept {
  sending_ = Sending::submitted;
  Pieces pieces;
  send(output_.front(pieces));
}

void Stream::on_sent(ssize_t result) noexcept {
  if (result == -EAGAIN && vain_retries_ < retries_in_limit) {
    sending_ = Sending::blocked;
    await(Operation::writable);
    stall_limit_changed();
    return;
  }
  if (result < 0) {
    stop_sending(result == -EAGAIN ? ETIMEDOUT : static_cast<int>(-result));
  } else {
    vain_retries_ = 0;
    output_.consume(result);
    output_.empty() ? stop_sending(0) : queue_send();
  }
  on_output();
}

void Stream::on_ready(Operation /*readiness*/) noexcept {
  if (sending_ == Sending::blocked) queue_send();
}

void Stream::stop_sending(int error) noexcept {
  retry_.disarm();
  output_.clear();
  output_error_ = error;
  sending_ = Sending::idle;
  ext::drop_reference();
}

Stream::Retry::Retry(Stream& its_stream) noexcept
    : Alarm([](Alarm& self) noexcept {
        Stream& owner = static_cast<Retry&>(self).stream;
        ++owner.vain_retries_;
        owner.queue_send();
      }),
      stream(its_stream) {}

void Stream::stall_limit_changed() noexcept {
  const Delay limit = stall_limit();
  if (sending_ == Sending::blocked && limit.from_now() != never) {
    retry_.arm(Delay(limit.length() / retries_in_limit).from_now());
  }
}

void Stream::on_release() noexcept {
  if (sending_ != Sending::idle) {
    Pieces pieces;
    if (const ssize_t sent = send_now(output_.front(pieces)); sent > 0) output_.consume(sent);
    stop_sending(output_.empty() ? 0 : ECONNABORTED);
  }
  if (output_error_ != 0) {
    // A reset, so that the peer cannot take a part for the whole.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
}

}  // namespace weft::io
