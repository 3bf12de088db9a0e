#include "session.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <new>

#include <weft/io/detail/tls_context.hpp>

#include "replay.hpp"

namespace weft::io {
namespace {

using crypto::check;
using crypto::take_openssl_reason;
using tls::Cause;

constexpr std::size_t record_size = SSL3_RT_MAX_PLAIN_LENGTH;
/// How much one connection encrypts in a turn. That takes tens of microseconds.
constexpr std::size_t batch_size = 16 * record_size;

std::string encode_alpn(TlsSession::Protocols protocols) {
  std::string list;
  for (const std::string_view name : protocols) {
    if (name.empty() || name.size() > 255)
      throw std::invalid_argument("an ALPN protocol needs 1 to 255 bytes");
    list.append(1, static_cast<char>(name.size())).append(name);
  }
  return list;
}

/// `host` in the form that certificates use: without brackets, a zone or a final dot.
std::string certificate_name(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.find(':') != std::string_view::npos) host = host.substr(0, host.find('%'));
  if (host.ends_with('.')) host.remove_suffix(1);
  // To OpenSSL, no name means any name, and a leading dot any name below.
  if (host.empty() || host.starts_with('.') || host.size() > 255 ||
      host.find('\0') != std::string_view::npos) {
    throw std::invalid_argument("TLS needs a host name or an address to verify");
  }
  return std::string(host);
}

Cause cause_of(long verdict) noexcept {
  switch (verdict) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID: return Cause::expired;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH: return Cause::wrong_name;
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN: return Cause::unknown_issuer;
    default: return Cause::bad_certificate;
  }
}

/// An error that other code has left in this thread's OpenSSL queue would be taken for this connection's.
void clear_error_queue() noexcept {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

}  // namespace

void TlsSession::Free::operator()(SSL* ssl) const noexcept { SSL_free(ssl); }

TlsSession::TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols)
    : context_(std::move(context)),
      ssl_(check(SSL_new(context_->native()))),
      protocols_(encode_alpn(protocols)) {
  connect_to_buffers();
  pad_handshake_in_simulation(ssl_.get());
  SSL_set_accept_state(ssl_.get());
}

TlsSession::TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols, std::string_view host)
    : TlsSession(std::move(context), protocols) {
  SSL* ssl = ssl_.get();
  SSL_set_connect_state(ssl);
  if (SSL_set_alpn_protos(ssl, crypto::raw(protocols_), static_cast<unsigned>(protocols_.size())) != 0)
    crypto::fail();
  std::string name = certificate_name(host);
  X509_VERIFY_PARAM* expected = SSL_get0_param(ssl);
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, name.c_str()) == 1) return;  // SNI carries no addresses.
  X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  check(X509_VERIFY_PARAM_set1_host(expected, name.data(), name.size()));
  check(static_cast<int>(SSL_set_tlsext_host_name(ssl, name.data())));
}

// A connection gets a copy of the session and leaves a copy, because OpenSSL marks its own as used up.
void TlsSession::resume(std::shared_ptr<tls::SavedSession> saved) {
  saved_ = std::move(saved);
  if (!saved_ || !saved_->native) return;
  const crypto::Owned<SSL_SESSION, SSL_SESSION_free> copy(check(SSL_SESSION_dup(saved_->native.get())));
  check(SSL_set_session(ssl_.get(), copy.get()));
}

int TlsSession::save_session(SSL* ssl, SSL_SESSION* session) noexcept {
  try {
    if (const auto& saved = static_cast<TlsSession*>(BIO_get_data(SSL_get_rbio(ssl)))->saved_)
      saved->native.reset(SSL_SESSION_dup(session), &SSL_SESSION_free);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one
  }
  return 0;
}

void TlsSession::connect_to_buffers() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = check(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weft"));
    BIO_meth_set_read_ex(made, &read_received);
    BIO_meth_set_write_ex(made, &write_records);
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  BIO* bio = check(BIO_new(method));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

int TlsSession::read_received(BIO* bio, char* room, std::size_t size, std::size_t* count) noexcept {
  std::string_view& received = static_cast<TlsSession*>(BIO_get_data(bio))->received_;
  *count = received.copy(room, size);
  received.remove_prefix(*count);
  *count == 0 ? BIO_set_retry_read(bio) : BIO_clear_retry_flags(bio);
  return *count == 0 ? 0 : 1;
}

int TlsSession::write_records(BIO* bio, const char* data, std::size_t size, std::size_t* count) noexcept {
  try {
    static_cast<TlsSession*>(BIO_get_data(bio))->records().copy({data, size});
  } catch (const std::bad_alloc&) {
    return 0;
  }
  *count = size;
  return 1;
}

int TlsSession::choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                                const unsigned char* offered, unsigned offered_size,
                                void* /*unused*/) noexcept {
  const std::string& own = static_cast<TlsSession*>(BIO_get_data(SSL_get_rbio(ssl)))->protocols_;
  if (own.empty()) return SSL_TLSEXT_ERR_NOACK;
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, crypto::raw(own),
                            static_cast<unsigned>(own.size()), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

void TlsSession::fail(Cause cause, const char* text, const char* detail) noexcept {
  if (failed()) return;
  set_state(State::failed);
  cause_ = cause;
  failure_text_ = text;
  failure_detail_ = detail;
}

void TlsSession::on_truncated() noexcept {
  fail(Cause::truncated, handshaking()
                             ? "the peer has closed the connection"
                             : "the connection has ended without close_notify, so data may be missing");
}

void TlsSession::throw_failure(const std::string& operation) const {
  throw tls::Error(cause_, operation + ": " + failure_text_ + failure_detail_);
}

void TlsSession::note_failure() noexcept {
  const int reason = ERR_GET_REASON(ERR_peek_last_error());
  const char* text = take_openssl_reason();
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    const long verdict = SSL_get_verify_result(ssl_.get());
    const Cause cause = cause_of(verdict);
    const char* what = cause == Cause::unknown_issuer ? "the peer's certificate has an unknown issuer: "
                       : cause == Cause::wrong_name   ? "the peer's certificate is for another name: "
                                                      : "the peer's certificate is not valid: ";
    fail(cause, what, X509_verify_cert_error_string(verdict));
  } else if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) {
    fail(Cause::bad_certificate, "the peer has shown no certificate");
  } else if (reason >= SSL_AD_REASON_OFFSET && reason < SSL_AD_REASON_OFFSET + 256) {
    fail(Cause::refused, "the peer has refused: ", text);
  } else if (state() == State::handshaking &&
             (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST)) {
    fail(Cause::protocol, "the peer does not speak TLS: ", text);
  } else {
    fail(Cause::protocol, text);
  }
}

// `SSL_MODE_RELEASE_BUFFERS` does this after data, but not after TLS's own messages. Before 3.0.14, OpenSSL
// would also free the buffer under half of a record.
void TlsSession::release_buffers() noexcept {
  if (std::string_view(SSL_rstate_string(ssl_.get())) == "RH" && SSL_in_init(ssl_.get()) == 0)
    SSL_free_buffers(ssl_.get());
}

std::string_view TlsSession::handshake(std::string_view received) noexcept {
  clear_error_queue();
  received_ = received;
  if (const int result = SSL_do_handshake(ssl_.get()); result == 1) {
    set_state(State::open);
    release_buffers();
  } else if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) {
    note_failure();
  }
  return std::exchange(received_, {});
}

bool TlsSession::decrypt(std::string_view received, Buffer& plain) {
  SSL* ssl = ssl_.get();
  clear_error_queue();
  received_ = received;
  while (!received_.empty() || SSL_pending(ssl) > 0) {
    plain.expect(received_.size() + SSL_pending(ssl));
    std::size_t count = 0;
    if (SSL_read_ex(ssl, plain.end(), plain.room(), &count) == 1) {
      plain.commit(count);
      continue;
    }
    if (plain.empty()) plain.clear();
    const int error = SSL_get_error(ssl, 0);
    if (error == SSL_ERROR_WANT_READ) {
      release_buffers();
      break;
    }
    error == SSL_ERROR_ZERO_RETURN ? release_buffers() : note_failure();
    return false;
  }
  // Each attempt to renegotiate is answered, and the answers pile up if the peer does not read.
  if (records().size() > 2 * batch_size)
    fail(Cause::protocol, "the peer asks for answers that it does not read");
  return state() == State::open;
}

void TlsSession::write(std::string_view text) noexcept {
  std::size_t count = 0;
  if (text.empty() || state() != State::open) return;
  if (SSL_write_ex(ssl_.get(), text.data(), text.size(), &count) != 1) note_failure();
}

std::size_t TlsSession::encrypt(const OutputQueue& plain) {
  clear_error_queue();
  Pieces pieces;
  const std::span<iovec> front = plain.front(pieces);
  std::size_t total = 0;
  Buffer joined;  // Part of a record, whose rest is in the next piece.
  for (const iovec& piece : front) {
    std::string_view text(static_cast<const char*>(piece.iov_base),
                          std::min(piece.iov_len, batch_size - total));
    total += text.size();
    const bool last = total == batch_size || &piece == &front.back();
    if (!joined.empty()) {
      const std::string_view head = text.substr(0, record_size - joined.size());
      joined.append(head);
      text.remove_prefix(head.size());
      if (last || joined.size() == record_size) write(joined.take(joined.size()));
    }
    const std::size_t whole = last ? text.size() : text.size() / record_size * record_size;
    write(text.substr(0, whole));
    if (last) break;
    if (whole < text.size()) joined.reserve(record_size);
    joined.append(text.substr(whole));
  }
  return state() == State::open ? total : 0;
}

void TlsSession::write_close_notify() noexcept {
  clear_error_queue();
  if (SSL_shutdown(ssl_.get()) < 0) note_failure();
}

std::string_view TlsSession::protocol() const noexcept {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

std::string_view TlsSession::server_name() const noexcept {
  const char* name = SSL_get_servername(ssl_.get(), TLSEXT_NAMETYPE_host_name);
  return name != nullptr ? name : "";
}

tls::Agreement TlsSession::agreement() const {
  const std::shared_ptr<const tls::Certificate> peer = peer_certificate();
  return {.protocol = std::string(protocol()),
          .server_name = std::string(server_name()),
          .version = SSL_get_version(ssl_.get()),
          .peer_subject = peer ? peer->subject : ""};
}

}  // namespace weft::io
