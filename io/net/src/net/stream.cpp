#include "net/stream.hpp"

#include <sys/socket.h>

#include <new>

#include <weft/ext/loop.hpp>

#include "layer.hpp"

namespace weft::io {
namespace {

/// Whether the kernel has given the connection up. It says so once, and a receive then finds a clean end.
bool is_lost_peer(int error) noexcept {
  return error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH || error == EHOSTDOWN ||
         error == ECONNABORTED;
}

}  // namespace

void Stream::receive_up_to(std::size_t limit) noexcept {
  input_limit_ = limit;
  update_receiving();
}

void Stream::update_receiving() noexcept {
  set_receiving(!input_ended_ &&
                (tls_ && handshaking() ? tls_->wants_input() : input_.size() < input_limit_));
}

void Stream::on_received(std::string_view data) noexcept {
  if (input_ended_) return;
  const std::size_t before = input_.size();
  try {
    if (tls_) {
      tls_->receive(data);
    } else {
      input_.expect(data.size());
      input_.append(data);
    }
  } catch (const std::bad_alloc&) {
    end_input(ENOMEM);
  }
  update_receiving();
  if (input_.size() > before || input_ended_) on_input();
}

void Stream::on_appended() noexcept {
  update_receiving();
  on_input();
}

void Stream::on_receive_end(int error) noexcept {
  if (error == 0) error = input_error_;
  tls_ ? tls_->receive_end(error) : end_input(error);
  if (input_ended_) on_input();
}

bool Stream::has_unsent() noexcept { return tls_ ? tls_->has_unsent() : !output_.empty(); }

int Stream::prepare(Pieces& pieces, std::span<iovec>& front) noexcept {
  const int error = tls_ ? tls_->prepare() : 0;
  front = (tls_ ? tls_->records() : output_).front(pieces);
  return error;
}

void Stream::consume_sent(std::size_t count) noexcept { tls_ ? tls_->sent(count) : output_.consume(count); }

int Stream::end_output() noexcept {
  if (!tls_) return shutdown(fd(), SHUT_WR) < 0 ? errno : 0;
  tls_->end_output();
  send_output();
  return 0;
}

void Stream::send_output() noexcept {
  if (sending_ != Sending::idle || !has_unsent()) return;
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
  std::span<iovec> front;
  const int error = prepare(pieces, front);
  error != 0 ? on_sent(-error) : send(front);
}

void Stream::on_sent(ssize_t result) noexcept {
  if (result == -EAGAIN && vain_retries_ < retries_in_limit) {
    sending_ = Sending::blocked;
    await(Operation::writable);
    stall_limit_changed();
    return;
  }
  if (result < 0) {
    if (!input_ended_ && is_lost_peer(static_cast<int>(-result))) input_error_ = static_cast<int>(-result);
    stop_sending(result == -EAGAIN ? ETIMEDOUT : static_cast<int>(-result));
  } else {
    vain_retries_ = 0;
    consume_sent(result);
    has_unsent() ? queue_send() : stop_sending(0);
  }
  on_output();
}

void Stream::on_ready(Operation /*readiness*/) noexcept {
  if (sending_ == Sending::blocked) queue_send();
}

void Stream::stop_sending(int error) noexcept {
  retry_.disarm();
  if (tls_ && error != 0) tls_->send_failed(error);
  // If only TLS's own messages are lost, that is no failure until there is more to send.
  output_error_ = output_.empty() ? 0 : error;
  output_.clear();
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
  if (tls_) {
    tls_->unlink();
    if (!resets_) tls_->end_output();
  }
  if (output_error_ == 0 && (sending() || tls_)) {
    Pieces pieces;
    std::span<iovec> front;
    if (has_unsent() && prepare(pieces, front) == 0) {
      if (const ssize_t sent = send_now(front); sent > 0) consume_sent(sent);
    }
    if (!output_.empty()) output_error_ = ECONNABORTED;
    if (sending()) stop_sending(output_error_);
  }
  if (output_error_ != 0 || resets_) {
    // A reset, so that the peer cannot take a part for the whole.
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
}

}  // namespace weft::io
