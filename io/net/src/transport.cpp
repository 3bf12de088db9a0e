#include <weft/io/ext/transport.hpp>

#include <sys/socket.h>

#include <new>

#include <weft/ext/loop.hpp>
#include <weft/io/ext/tls_layer.hpp>

#include "lingering_close.hpp"
#include "poll/network_stack.hpp"

namespace weft::io {
namespace {

/// Whether `error` means that the kernel has given the connection up. The kernel reports that only once, so
/// after a send has seen the error, a receive would find a clean end.
bool is_lost_peer(int error) noexcept {
  return error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH || error == EHOSTDOWN ||
         error == ECONNABORTED;
}

}  // namespace

Transport::Transport(Fd fd, DescriptorKind kind) noexcept : Descriptor(std::move(fd), kind) {}
Transport::~Transport() = default;

void Transport::start_tls(std::unique_ptr<TlsLayer> layer) noexcept {
  tls_ = std::move(layer);
  tls_->start(*this);
}

void Transport::deliver_input() noexcept { lingering_ ? lingering_->on_input() : on_input(); }

void Transport::receive_up_to(std::size_t limit) noexcept {
  input_limit_ = limit;
  update_receiving();
}

void Transport::update_receiving() noexcept {
  set_receiving(!input_ended_ &&
                (tls_ && tls_->handshaking() ? tls_->wants_input() : input_.size() < input_limit_));
}

void Transport::on_received(std::string_view data) noexcept {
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
  if (input_.size() > before || input_ended_) deliver_input();
}

void Transport::on_appended() noexcept {
  update_receiving();
  deliver_input();
}

void Transport::on_receive_end(int error) noexcept {
  if (error == 0) error = input_error_;
  tls_ ? tls_->receive_end(error) : end_input(error);
  if (input_ended_) deliver_input();
}

bool Transport::has_unsent() noexcept { return tls_ ? tls_->has_unsent() : !output_.empty(); }

int Transport::prepare(Pieces& pieces, std::span<iovec>& front) noexcept {
  const int error = tls_ ? tls_->prepare() : 0;
  front = (tls_ ? tls_->records() : output_).front(pieces);
  return error;
}

void Transport::consume_sent(std::size_t count) noexcept {
  tls_ ? tls_->sent(count) : output_.consume(count);
}

int Transport::end_output() noexcept {
  if (!tls_) return network_stack().shutdown(fd(), SHUT_WR) < 0 ? errno : 0;
  tls_->end_output();
  send_output();
  return 0;
}

void Transport::send_output() noexcept {
  if (sending_ != Sending::idle || !has_unsent()) return;
  if (output_error_ != 0 || closing()) {
    output_.clear();
    return;
  }
  ext::add_reference();
  queue_send();
}

void Transport::queue_send() noexcept {
  retry_.disarm();
  sending_ = Sending::queued;
  request_flush();
}

void Transport::on_flush() noexcept {
  sending_ = Sending::submitted;
  Pieces pieces;
  std::span<iovec> front;
  const int error = prepare(pieces, front);
  error != 0 ? on_sent(-error) : send(front);
}

void Transport::on_sent(ssize_t result) noexcept {
  if (result == -EAGAIN && failed_retries_ < retries_in_limit) {
    sending_ = Sending::blocked;
    await(Operation::writable);
    stall_limit_changed();
    return;
  }
  if (result < 0) {
    if (!input_ended_ && is_lost_peer(static_cast<int>(-result))) input_error_ = static_cast<Errno>(-result);
    stop_sending(result == -EAGAIN ? ETIMEDOUT : static_cast<int>(-result));
  } else {
    failed_retries_ = 0;
    consume_sent(result);
    has_unsent() ? queue_send() : stop_sending(0);
  }
  on_output();
}

void Transport::on_ready(Operation /*readiness*/) noexcept {
  if (sending_ == Sending::blocked) queue_send();
}

void Transport::stop_sending(int error) noexcept {
  retry_.disarm();
  if (tls_ && error != 0) tls_->send_failed(error);
  // If only TLS's own messages are lost, that is no failure until there is more to send.
  output_error_ = static_cast<Errno>(output_.empty() ? 0 : error);
  output_.clear();
  sending_ = Sending::idle;
  ext::drop_reference();
}

Transport::Retry::Retry(Transport& its_transport) noexcept
    : Alarm([](Alarm& self) noexcept {
        Transport& owner = static_cast<Retry&>(self).transport;
        ++owner.failed_retries_;
        owner.queue_send();
      }),
      transport(its_transport) {}

void Transport::stall_limit_changed() noexcept {
  const Delay limit = stall_limit();
  if (sending_ == Sending::blocked && limit.from_now() != never) {
    retry_.arm(Delay(limit.length() / retries_in_limit).from_now());
  }
}

void Transport::on_release() noexcept {
  lingering_.reset();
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
    // A reset, so that the peer cannot mistake a part of the output for the whole.
    const ::linger reset{.l_onoff = 1, .l_linger = 0};
    network_stack().setsockopt(fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
}

}  // namespace weft::io
