#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "net/stream.hpp"
#include "poll/errand.hpp"
#include "session.hpp"

namespace weft::io {

/// What stands between a stream's two queues and its socket while it speaks TLS.
///
/// Plaintext stays in the stream's output until the kernel has the records that were made of it. So an empty
/// output means what it does without TLS, and a peer that does not read holds the writer back in the same
/// way.
class TlsLayer final : public TlsSession, public Errand {
 public:
  template <class... Args>
  explicit TlsLayer(Stream& stream, Args&&... args)
      : TlsSession(std::forward<Args>(args)...), stream_(stream) {}

  /// What the stream has received and not consumed is the start of the handshake.
  void start() noexcept;

  /// Whether the handshake needs the socket to be read, whatever the stream wants.
  bool wants_input() const noexcept { return !end_ && waiting_.size() < Stream::high_water; }
  void receive(std::string_view data);
  void receive_end(int error) noexcept;

  bool has_unsent() noexcept;
  /// Fills `records` with what is next. Returns an `errno` if nothing more can be sent.
  int prepare() noexcept;
  void sent(std::size_t count) noexcept;
  void send_failed(int error) noexcept;
  /// `close_notify` and the end of the TCP stream are to follow the output.
  void end_output() noexcept;

 private:
  enum class Ending : std::uint8_t { no, wanted, written, done };

  void run() noexcept override;
  void decrypt_into_input(std::string_view data);
  void deliver_end(int error) noexcept;

  Stream& stream_;
  Buffer waiting_;             ///< What has arrived for the next step of the handshake.
  std::optional<int> end_;     ///< How the socket's input has ended, behind that.
  std::size_t encrypted_ = 0;  ///< How much of the stream's output is in `records`.
  int send_error_ = 0;
  Ending ending_ = Ending::no;
};

}  // namespace weft::io
