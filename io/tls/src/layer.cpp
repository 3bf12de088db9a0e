#include "layer.hpp"

#include <sys/socket.h>

#include <new>

#include <weft/io/detail/tls_context.hpp>

namespace weft::io {

void TlsLayer::start() noexcept {
  waiting_.swap(stream_.input_);
  if (std::exchange(stream_.input_ended_, false)) end_ = std::exchange(stream_.input_error_, 0);
  stream_.update_receiving();
  request();
}

void TlsLayer::receive(std::string_view data) {
  if (state() == State::handshaking) {
    waiting_.append(data);
    request();
  } else {
    decrypt_into_input(data);
    stream_.send_output();
  }
}

void TlsLayer::decrypt_into_input(std::string_view data) {
  if (state() != State::open || !decrypt(data, stream_.input_)) {
    stream_.end_input(state() == State::failed ? EPROTO : 0);
  }
}

void TlsLayer::receive_end(int error) noexcept {
  if (state() == State::handshaking) {
    if (!end_) end_ = error;
    request();
  } else {
    deliver_end(error);
  }
}

void TlsLayer::deliver_end(int error) noexcept {
  if (stream_.input_ended_) return;
  stream_.end_input(error != 0 ? error : EPROTO);
  if (error != 0) return;
  fail(tls::Cause::truncated, state() == State::handshaking
                                  ? "the peer has closed the connection"
                                  : "the connection has ended without close_notify, so data may be missing");
}

void TlsLayer::run() noexcept {
  if (stream_.closing() || state() != State::handshaking) return;
  try {
    const Bytes received = waiting_.take(waiting_.size());
    const std::string_view rest = shake_hands(received);
    if (state() != State::handshaking) decrypt_into_input(rest);
  } catch (const std::bad_alloc&) {
    stream_.end_input(ENOMEM);
  }
  if (end_) deliver_end(*end_);
  stream_.update_receiving();
  stream_.send_output();
  if (state() == State::open) stream_.on_secured();
  if (!stream_.closing() && (stream_.input_ended_ || !stream_.input_.empty())) stream_.on_input();
}

bool TlsLayer::has_unsent() noexcept {
  if (!records().empty()) return true;
  if (state() == State::handshaking && !stream_.input_ended_) return false;
  return !stream_.output_.empty() || ending_ == Ending::wanted;
}

int TlsLayer::prepare() noexcept {
  try {
    if (send_error_ == 0 && state() == State::open) {
      if (encrypted_ == 0) encrypted_ = encrypt(stream_.output_);
      if (ending_ == Ending::wanted && encrypted_ == stream_.output_.size()) {
        write_close_notify();
        ending_ = Ending::written;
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
  stream_.output_.consume(std::exchange(encrypted_, 0));
  if (ending_ != Ending::written) return;
  ending_ = Ending::done;
  send_error_ = EPIPE;
  shutdown(stream_.fd(), SHUT_WR);
}

void TlsLayer::send_failed(int error) noexcept {
  records().clear();
  encrypted_ = 0;
  send_error_ = error;
  if (ending_ != Ending::no && std::exchange(ending_, Ending::done) != Ending::done)
    shutdown(stream_.fd(), SHUT_WR);
  if (state() == State::handshaking && !stream_.closing()) receive_end(error);
}

void TlsLayer::end_output() noexcept {
  if (ending_ == Ending::no) ending_ = Ending::wanted;
}

// The part of `Stream` that only TLS needs.

void Stream::DeleteLayer::operator()(TlsLayer* layer) const noexcept { delete layer; }

void Stream::accept_tls(const tls::Credentials& credentials, std::span<const std::string_view> protocols) {
  tls_.reset(new TlsLayer(*this, TlsContext::of(credentials), protocols));
  tls_->start();
}

void Stream::connect_tls(const tls::Trust& trust, std::string_view host,
                         std::span<const std::string_view> protocols) {
  tls_.reset(new TlsLayer(*this, TlsContext::of(trust), protocols, host));
  tls_->start();
}

bool Stream::handshaking() const noexcept { return tls_ && tls_->state() == TlsSession::State::handshaking; }
std::string_view Stream::tls_protocol() const noexcept { return tls_ ? tls_->protocol() : ""; }
const TlsSession* Stream::tls_session() const noexcept { return tls_.get(); }

}  // namespace weft::io
