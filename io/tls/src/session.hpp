#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <weft/io/ext/tls_layers.hpp>
#include <weft/io/tls.hpp>

struct ssl_st;
struct bio_st;

namespace weft::io {

class TlsContext;

/// One end of a TLS connection, on OpenSSL. It makes no system call: OpenSSL reads records from where they
/// were received, and writes its own to `records`. So between calls, the only buffer that it holds is for an
/// incomplete record.
class TlsSession final : public TlsLayer {
 public:
  using Protocols = std::span<const std::string_view>;

  /// The first is for a server and the second for a client. Both throw `std::invalid_argument` for a bad
  /// name.
  TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols);
  TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols, std::string_view host);

  /// For a client, before the handshake. `saved` may be null.
  void resume(std::shared_ptr<tls::SavedSession> saved);

  /// OpenSSL's callback for a session that can be resumed.
  static int save_session(ssl_st* ssl, ssl_session_st* session) noexcept;

  std::string_view protocol() const noexcept override;
  void throw_failure(const std::string& operation) const override;

  /// The name that the client asked for by SNI, or nothing.
  std::string_view server_name() const noexcept;
  tls::Agreement agreement() const;
  std::shared_ptr<const tls::Certificate> peer_certificate() const;

  /// OpenSSL's callback for ALPN.
  static int choose_protocol(ssl_st* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                             const unsigned char* offered, unsigned offered_size, void* unused) noexcept;

 private:
  struct Free {
    void operator()(ssl_st* ssl) const noexcept;
  };

  std::string_view handshake(std::string_view received) noexcept override;
  bool decrypt(std::string_view received, Buffer& plain) override;
  std::size_t encrypt(const OutputQueue& plain) override;
  void write_close_notify() noexcept override;
  void on_truncated() noexcept override;

  /// Records the first failure. Both texts must be static.
  void fail(tls::Cause cause, const char* text, const char* detail = "") noexcept;
  void connect_to_buffers();
  static int read_received(bio_st* bio, char* room, std::size_t size, std::size_t* count) noexcept;
  static int write_records(bio_st* bio, const char* data, std::size_t size, std::size_t* count) noexcept;
  void write(std::string_view text) noexcept;
  void release_buffers() noexcept;
  void note_failure() noexcept;

  const std::shared_ptr<const TlsContext> context_;
  const std::unique_ptr<ssl_st, Free> ssl_;
  std::shared_ptr<tls::SavedSession> saved_;
  std::string protocols_;      ///< In ALPN's wire format.
  std::string_view received_;  ///< What OpenSSL has yet to read, during a call.
  const char* failure_text_ = "";
  const char* failure_detail_ = "";
  tls::Cause cause_ = tls::Cause::protocol;
};

}  // namespace weft::io
