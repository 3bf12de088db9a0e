// The part of `Socket` that only TLS needs.
#include <stdexcept>

#include "net/socket.hpp"
#include "session.hpp"

namespace weft::io {

void Socket::secure_as_server(const tls::Credentials& credentials,
                              std::span<const std::string_view> protocols) {
  prepare_handshake();
  accept_tls(credentials, protocols);
  await_handshake(name());
}

void Socket::secure_as_client(const tls::Trust& trust, std::string_view host,
                              std::span<const std::string_view> protocols) {
  prepare_handshake();
  connect_tls(trust, host, protocols);
  await_handshake(std::string(host) + " at " + name());
  expects_input_ = true;  // A server sends session tickets after the handshake, unasked.
}

void Socket::prepare_handshake() {
  flush();
  check_open("TLS handshake with");
  if (secure()) throw std::logic_error("the connection to " + name() + " already speaks TLS");
}

void Socket::await_handshake(const std::string& peer) {
  while (!secured_ && !input_ended() && !closing()) sleep(readers_);
  if (!secured_) raise(closing() ? EBADF : input_error(), "TLS handshake with " + peer);
  receive_up_to(high_water);
}

void Socket::on_secured() noexcept {
  secured_ = true;
  wake_all(readers_);
}

tls::Agreement Socket::agreement() {
  if (!secure()) throw std::logic_error("the connection to " + name() + " does not speak TLS");
  return tls_session()->agreement();
}

}  // namespace weft::io
