// What a service and systemd tell each other through the environment. It needs no library of systemd's. Any
// thread; nothing here waits. A child process inherits the variables unless its environment is replaced.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::systemd {

struct ListenFd {
  int descriptor;
  /// The socket unit's `FileDescriptorName`, or empty.
  std::string name;
};

/// The sockets that were passed to this process by socket activation, which are made close-on-exec. There are
/// none unless `LISTEN_PID` names this process. Throws `std::system_error` if `LISTEN_FDS` is no number, or
/// counts a descriptor that is not open.
std::vector<ListenFd> listen_fds();

/// Sends `state`, such as "READY=1" or "STOPPING=1", to `NOTIFY_SOCKET`. False if that is not set. Throws
/// `std::system_error` if the message cannot be sent.
bool notify(std::string_view state);

}  // namespace weft::systemd
