#include <weft/io/systemd.hpp>

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include <weft/ext/simulation.hpp>

#include "socket_file.hpp"

namespace weft::systemd {
namespace {

/// No service manager has started a simulated host.
std::string_view variable(const char* name) noexcept {
  const char* value = ext::simulation() == nullptr ? secure_getenv(name) : nullptr;
  return value != nullptr ? value : "";
}

}  // namespace

std::vector<ListenFd> listen_fds() {
  constexpr int first = 3;
  const std::string_view digits = variable("LISTEN_FDS");
  if (digits.empty() || variable("LISTEN_PID") != std::to_string(getpid())) return {};
  std::uint16_t count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (error != std::errc() || end != digits.end())
    throw io::os_error(EINVAL, "LISTEN_FDS=" + std::string(digits));
  std::vector<ListenFd> sockets;
  std::string_view names = variable("LISTEN_FDNAMES");
  for (int descriptor = first; descriptor < first + count; ++descriptor) {
    io::checked(fcntl(descriptor, F_SETFD, FD_CLOEXEC), "a descriptor of LISTEN_FDS");
    const std::string_view name = names.substr(0, names.find(':'));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    sockets.push_back({descriptor, std::string(name)});
  }
  return sockets;
}

bool notify(std::string_view state) {
  const std::string path(variable("NOTIFY_SOCKET"));
  if (path.empty()) return false;
  const io::Fd fd = io::open_local(SOCK_DGRAM);
  if (const int error = io::LocalAddress(path).connect(fd)) throw io::os_error(error, "notify " + path);
  io::checked(static_cast<int>(send(fd.get(), state.data(), state.size(), MSG_NOSIGNAL)), "notify systemd");
  return true;
}

}  // namespace weft::systemd
