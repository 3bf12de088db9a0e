#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <weft/ext/pool.hpp>
#include <weft/io/tls.hpp>

#include <weft/io/ext/buffer.hpp>
#include <weft/io/ext/outbox.hpp>

struct ssl_st;
struct bio_st;

namespace weft::io {

class TlsContext;

/// One end of a TLS connection, as a function of bytes: it makes no system call. OpenSSL reads records from
/// where they were received and writes them to `records`, so between calls no buffer is held but for part of
/// a record. One thread at a time.
class TlsSession : public ext::Pooled {
 public:
  enum class State : std::uint8_t { handshaking, open, failed };
  using Protocols = std::span<const std::string_view>;

  /// A server's and a client's. They throw `std::invalid_argument` for a bad name.
  TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols);
  TlsSession(std::shared_ptr<const TlsContext> context, Protocols protocols, std::string_view host);

  State state() const noexcept { return state_; }
  /// Why `operation` cannot be done, once it has failed.
  tls::Error failure(const std::string& operation) const;
  /// Both texts must be static.
  void fail(tls::Cause cause, const char* text, const char* detail = "") noexcept;

  /// Takes the handshake as far as `received` allows, which may take a millisecond. Returns what it has left.
  std::string_view shake_hands(std::string_view received) noexcept;

  /// Adds what `received` says to `plain`. False if that was the end, by `close_notify` or a failure.
  bool decrypt(std::string_view received, Buffer& plain);

  /// Adds the front of `plain` to `records`, in as few records as hold it. Returns how much that was.
  std::size_t encrypt(const Outbox& plain);
  void write_close_notify() noexcept;

  /// What is to be sent.
  Outbox& records() noexcept { return records_; }

  /// Each is empty if there is none.
  std::string_view protocol() const noexcept;
  std::string_view server_name() const noexcept;
  tls::Agreement agreement() const;

  /// OpenSSL's callback for ALPN.
  static int choose_protocol(ssl_st* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                             const unsigned char* offered, unsigned offered_size, void* unused) noexcept;

 private:
  struct Free {
    void operator()(ssl_st* ssl) const noexcept;
  };

  void connect_to_buffers();
  static int read_received(bio_st* bio, char* room, std::size_t size, std::size_t* count) noexcept;
  static int write_records(bio_st* bio, const char* data, std::size_t size, std::size_t* count) noexcept;
  void write(std::string_view text) noexcept;
  void release_buffers() noexcept;
  void note_failure() noexcept;

  const std::shared_ptr<const TlsContext> context_;
  const std::unique_ptr<ssl_st, Free> ssl_;
  std::string protocols_;      ///< As ALPN spells them.
  std::string_view received_;  ///< What OpenSSL has yet to read, during a call.
  Outbox records_;
  const char* failure_text_ = "";
  const char* failure_detail_ = "";
  tls::Cause cause_ = tls::Cause::protocol;
  State state_ = State::handshaking;
};

}  // namespace weft::io
