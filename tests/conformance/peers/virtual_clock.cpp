// Preloaded into `node`, this stops the main thread's monotonic clock while there is work, and makes it jump
// where the loop would sleep. Node's order then depends on the program alone, however busy the machine is.
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <ctime>

namespace {

std::int64_t milliseconds = 1000;  // The main thread only.

bool on_main_thread() { return gettid() == getpid(); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if ((clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE) || !on_main_thread()) {
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  }
  *time = {.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1'000'000};
  return 0;
}

extern "C" int epoll_pwait(int poller, epoll_event* events, int room, int timeout, const sigset_t* mask) {
  const bool jumps = timeout > 0 && on_main_thread();
  const long count = syscall(SYS_epoll_pwait, poller, events, room, jumps ? 0 : timeout, mask, _NSIG / 8);
  if (jumps && count == 0) milliseconds += timeout;
  return static_cast<int>(count);
}

extern "C" int epoll_wait(int poller, epoll_event* events, int room, int timeout) {
  return epoll_pwait(poller, events, room, timeout, nullptr);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
