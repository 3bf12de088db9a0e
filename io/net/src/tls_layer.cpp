#include <weft/io/ext/tls_layer.hpp>

#include <sys/socket.h>

#include <new>

namespace weft::io {

void TlsLayer::start(Transport& transport) noexcept {
  transport_ = &transport;
  handshake_input_.swap(transport_->input_);
  if (std::exchange(transport_->input_ended_, false)) end_ = std::exchange(transport_->input_error_, 0);
  transport_->update_receiving();
  request();
}

void TlsLayer::receive(std::string_view data) {
  if (handshaking()) {
    handshake_input_.append(data);
    request();
  } else {
    decrypt_into_input(data);
    transport_->send_output();
  }
}

void TlsLayer::decrypt_into_input(std::string_view data) {
  if (state() != State::open || !decrypt(data, transport_->input_)) {
    transport_->end_input(state() == State::failed ? EPROTO : 0);
  }
}

void TlsLayer::receive_end(int error) noexcept {
  if (handshaking()) {
    if (!end_) end_ = error;
    request();
  } else {
    deliver_end(error);
  }
}

void TlsLayer::deliver_end(int error) noexcept {
  if (transport_->input_ended_) return;
  transport_->end_input(error != 0 ? error : EPROTO);
  if (error == 0) on_truncated();
}

void TlsLayer::run() noexcept {
  if (transport_->closing() || !handshaking()) return;
  try {
    const Bytes received = handshake_input_.take(handshake_input_.size());
    const std::string_view rest = handshake(received);
    if (!handshaking()) decrypt_into_input(rest);
  } catch (const std::bad_alloc&) {
    transport_->end_input(ENOMEM);
  }
  if (end_) deliver_end(*end_);
  transport_->update_receiving();
  transport_->send_output();
  if (state() == State::open) transport_->on_secured();
  if (!transport_->closing() && (transport_->input_ended_ || !transport_->input_.empty()))
    transport_->deliver_input();
}

bool TlsLayer::has_unsent() noexcept {
  if (!records().empty()) return true;
  if (handshaking() && !transport_->input_ended_) return false;
  return !transport_->output_.empty() || close_notify_ == CloseNotify::wanted;
}

int TlsLayer::prepare() noexcept {
  try {
    if (send_error_ == 0 && state() == State::open) {
      if (encrypted_ == 0) encrypted_ = encrypt(transport_->output_);
      if (close_notify_ == CloseNotify::wanted && encrypted_ == transport_->output_.size()) {
        write_close_notify();
        close_notify_ = CloseNotify::written;
      }
    }
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  if (send_error_ != 0) return send_error_;
  return records().empty() ? EPROTO : 0;
}

void TlsLayer::sent(std::size_t count) noexcept {
  records().consume(count);
  if (!records().empty()) return;
  transport_->output_.consume(std::exchange(encrypted_, 0));
  if (close_notify_ != CloseNotify::written) return;
  close_notify_ = CloseNotify::done;
  send_error_ = EPIPE;
  shutdown(transport_->fd(), SHUT_WR);
}

void TlsLayer::send_failed(int error) noexcept {
  records().clear();
  encrypted_ = 0;
  send_error_ = error;
  if (close_notify_ != CloseNotify::no &&
      std::exchange(close_notify_, CloseNotify::done) != CloseNotify::done)
    shutdown(transport_->fd(), SHUT_WR);
  if (handshaking() && !transport_->closing()) receive_end(error);
}

void TlsLayer::end_output() noexcept {
  if (close_notify_ == CloseNotify::no) close_notify_ = CloseNotify::wanted;
}

}  // namespace weft::io
