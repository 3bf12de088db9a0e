// The listening socket of a server that another process may replace. A failure is a `std::system_error`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <weft/io/ext/accept.hpp>
#include <weft/io/uds.hpp>

namespace weft::io {

class SocketFile;

/// Accept from it through `share_listener`. Only the loop that made it may use it, except for `fd`. Making
/// one also throws if the loop cannot make its poller.
class ServerSocket {
 public:
  /// With `reuse_port`, other sockets of this user that set it may listen on the port too, and share its
  /// clients.
  ServerSocket(const tcp::ListenOptions& options, bool reuse_port);

  /// With `replace`, it takes the path from a socket that still listens there, in one step.
  ServerSocket(const uds::ListenOptions& options, bool replace);

  /// A copy of a stream socket that listens already. It is made non-blocking.
  explicit ServerSocket(int inherited);

  ServerSocket(ServerSocket&& other) noexcept;
  ~ServerSocket();

  const Fd& fd() const noexcept { return fd_; }

  /// Leaves new clients to the successor, and waits until the clients that were already on their way to this
  /// socket have arrived.
  void divert_new_clients();

  /// Accepts the clients that closing the socket would cut off. Never waits.
  std::vector<Accepted> accept_remaining();

  /// Frees the address at once, whatever copies of the descriptor are open. An inherited socket goes on
  /// listening. Never waits.
  void stop_listening() noexcept;

 private:
  enum class Sharing : std::uint8_t { none, port, path, inherited };

  Fd fd_;
  std::unique_ptr<SocketFile> file_;
  Sharing sharing_;
  bool is_steering_ = false;  ///< It has told the kernel which of the port's sockets to prefer.
};

}  // namespace weft::io
