// The part of TLS that needs no TLS library: moving bytes between a transport's queues and its socket.
// `weft::tls` supplies the cryptography in a subclass, so a program without TLS does not link OpenSSL.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/pool.hpp>
#include <weft/io/ext/budgeted_step.hpp>
#include <weft/io/ext/transport.hpp>
#include <weft/io/tcp.hpp>

namespace weft::io {

/// Plaintext stays in the transport's output until the kernel has the records that were made of it. So an
/// empty output means the same as without TLS, and a peer that does not read holds the writer back in the
/// same way.
class TlsLayer : public ext::Pooled, BudgetedStep {
 public:
  virtual ~TlsLayer() = default;

  bool handshaking() const noexcept { return state_ == State::handshaking; }
  bool failed() const noexcept { return state_ == State::failed; }

  /// The protocol that ALPN has chosen, or nothing.
  virtual std::string_view protocol() const noexcept = 0;

  /// For a layer that has failed: throws the cause, as the reason why `operation` cannot be done.
  virtual void throw_failure(const std::string& operation) const = 0;

 protected:
  enum class State : std::uint8_t { handshaking, open, failed };

  State state() const noexcept { return state_; }
  void set_state(State state) noexcept { state_ = state; }

  /// The records that are waiting to be sent.
  OutputQueue& records() noexcept { return records_; }

 private:
  friend class NestedTlsLayer;
  friend class Transport;

  // What a subclass implements. Each may add to `records` and change the state.

  /// Takes the handshake as far as `received` allows, which may take a millisecond. Returns the unused bytes.
  virtual std::string_view handshake(std::string_view received) noexcept = 0;

  /// Decrypts `received` into `plain`. False if the input has ended, by `close_notify` or by a failure.
  virtual bool decrypt(std::string_view received, Buffer& plain) = 0;

  /// Encrypts the front of `plain` into as few records as possible. Returns how many of its bytes were used.
  virtual std::size_t encrypt(const OutputQueue& plain) = 0;

  virtual void write_close_notify() noexcept = 0;

  /// The socket's input has ended without `close_notify`.
  virtual void on_truncated() noexcept = 0;

  // What the transport calls.

  /// Treats the transport's unconsumed input as the start of the handshake.
  void start(Transport& transport) noexcept;

  /// Whether the handshake needs more input, whatever the transport's own limit is.
  bool wants_input() const noexcept { return !end_ && handshake_input_.size() < Transport::high_water; }
  void receive(std::string_view data);
  void receive_end(int error) noexcept;

  bool has_unsent() noexcept;
  /// Fills `records` with what is to be sent next. Returns an `errno` if nothing more can be sent.
  int prepare() noexcept;
  void sent(std::size_t count) noexcept;
  void send_failed(int error) noexcept;
  /// Sends `close_notify` after the output, and then ends the TCP stream.
  void end_output() noexcept;

  /// One step of the handshake.
  void run() noexcept final;
  void decrypt_into_input(std::string_view data);
  void deliver_end(int error) noexcept;

  enum class CloseNotify : std::uint8_t { no, wanted, written, done };

  Transport* transport_ = nullptr;
  OutputQueue records_;
  Buffer handshake_input_;
  std::optional<int> end_;  ///< The `errno`, or zero, if the socket's input has ended during the handshake.
  std::size_t encrypted_ = 0;  ///< How much of the transport's output is in `records_`.
  int send_error_ = 0;
  CloseNotify close_notify_ = CloseNotify::no;
  State state_ = State::handshaking;
};

/// Flushes `stream`, starts TLS on it, and waits for the handshake. A client passes the name of the server,
/// for errors, and a server passes nothing.
void handshake(const tcp::Stream& stream, std::unique_ptr<TlsLayer> layer, std::string_view server = {});

/// Calls `read` with the layer of `stream`, on the stream's loop. Throws `std::logic_error` if it has none.
void read_tls_layer(const tcp::Stream& stream, ext::FunctionRef<void(const TlsLayer&)> read);

}  // namespace weft::io
