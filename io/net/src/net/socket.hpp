#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include <weft/io/address.hpp>
#include <weft/io/tcp.hpp>

#include "net/conduit.hpp"
#include "net/stream.hpp"

namespace weft::tls {
struct Agreement;
}

namespace weft::io {

/// A stream socket, a pipe or a terminal in blocking style.
class Socket final : public Conduit, Stream, ext::Alarm {
 public:
  Socket(Fd fd, const Address& peer) : Stream(std::move(fd)), Alarm(&look_again), peer_(peer) {}
  Socket(Fd fd, std::string name, Medium medium)
      : Stream(std::move(fd), medium), Alarm(&look_again), peer_(std::move(name)) {}

  /// Takes over a non-blocking descriptor of any kind that can be polled. Throws `std::system_error`.
  static Socket* adopt(Fd fd, std::string name);

  static Socket& of(const tcp::Stream& stream) { return static_cast<Socket&>(stream.conduit()); }

  /// For one that was made with an address.
  const Address& address() const { return std::get<Address>(peer_); }
  void connect();
  void get_option(int level, int option, void* value, unsigned size);

  /// Each flushes, and waits for a TLS handshake.
  void secure_as_server(const tls::Credentials& credentials, std::span<const std::string_view> protocols);
  void secure_as_client(const tls::Trust& trust, std::string_view host,
                        std::span<const std::string_view> protocols);
  tls::Agreement agreement();

  void write(std::string_view data) override;
  void write_shared(const Bytes& data) override;
  void flush() override;
  /// A pipe is closed, since it has only one direction.
  void shutdown() override;
  void close() override;
  std::string name() const override;

 private:
  Descriptor* descriptor() noexcept override { return this; }
  Buffer& unread() noexcept override { return input(); }
  bool fill(std::size_t count) override;
  void on_taken() noexcept override;
  void on_ready(Operation readiness) noexcept override;
  void on_input() noexcept override;
  void on_secured() noexcept override;
  void on_output() noexcept override;
  void on_dropped() noexcept override;
  void on_closed() noexcept override;
  Delay stall_limit() const noexcept override;

  /// No reader needs more than the usual amount any more, unless it says so again.
  void lower_limit() noexcept;
  void await_room();
  void write_borrowed(std::string_view data);
  void check_open(const char* operation) const;
  void check_output();
  [[noreturn]] void fail(int error, const char* operation) const;
  [[noreturn]] void raise(int error, const std::string& operation) const;

  /// Takes the next step towards the end, and says whether closing now would lose nothing.
  bool wind_down() noexcept;
  bool lingers() noexcept;
  void end_output_once() noexcept;
  static void look_again(Alarm& self) noexcept;
  void prepare_handshake();
  void await_handshake(const std::string& peer);

  const std::variant<Address, std::string> peer_;
  Sleepers readers_;
  Sleepers writers_;
  int unacknowledged_ = 0;       ///< How many bytes were, when it last lingered.
  std::uint8_t vain_looks_ = 0;  ///< How often it has looked since that number fell.
  bool expects_input_ = false;   ///< The peer is likely to send what nobody will read.
  bool leaving_ = false;         ///< It is closed to its users, and only the descriptor is left.
  bool secured_ = false;
  bool shut_down_ = false;
  bool broken_ = false;  ///< By a cancelled write.
  bool close_called_ = false;
  bool dropped_ = false;  ///< Or closed: it ends by itself from here on.
  bool output_error_thrown_ = false;
};

}  // namespace weft::io
