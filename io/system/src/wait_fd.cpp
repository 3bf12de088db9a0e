#include "wait_fd.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include <weft/io/ext/fd.hpp>
#include <weft/io/ext/watcher.hpp>

namespace weft {
namespace {

class ParkedWatcher final : public io::Watcher {
 public:
  Ready wait() {
    waiter_.park([this] { return ready_ == Ready::none; });
    return ready_;
  }

 private:
  void on_ready(Ready ready) noexcept override {
    stop();
    ready_ = ready;
    waiter_.wake();
  }

  Waiter waiter_{Awaited{"a descriptor or a signal"}};
  Ready ready_ = Ready::none;
};

int milliseconds_until(TimePoint deadline) {
  if (deadline == never) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
  return static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX));
}

Ready block_thread(int fd, Ready wanted) {
  const ext::RunContext* run_context = ext::RunContext::current();
  io::Fd stopped;
  const auto on_stop = [&stopped] { eventfd_write(stopped.get(), 1); };
  std::optional<std::stop_callback<decltype(on_stop)>> listening;
  if (run_context != nullptr && run_context->stop_token() != nullptr && !run_context->shielded()) {
    stopped = io::Fd(io::checked(eventfd(0, EFD_CLOEXEC), "eventfd"));
    listening.emplace(*run_context->stop_token(), on_stop);
  }
  const auto events = static_cast<short>((has(wanted, Ready::readable) ? POLLIN : 0) |
                                         (has(wanted, Ready::writable) ? POLLOUT : 0));
  const detail::JobWait waiting;
  for (;; checkpoint()) {
    std::array<pollfd, 2> polled{{{fd, events, 0}, {stopped.get(), POLLIN, 0}}};
    const int count = poll(polled.data(), polled.size(), milliseconds_until(this_task::deadline()));
    if (count < 0 && errno != EINTR) io::checked(count, "poll");
    const int seen = polled[0].revents;
    if ((seen & POLLNVAL) != 0) throw io::os_error(EBADF, "wait for descriptor " + std::to_string(fd));
    if ((seen & (POLLERR | POLLHUP)) != 0 || seen == events) return wanted;
    if (seen != 0) return seen == POLLIN ? Ready::readable : Ready::writable;
  }
}

Ready wait(int fd, Ready wanted, bool referenced) {
  if (wanted == Ready::none) throw std::invalid_argument("wait_fd was given nothing to wait for");
  ext::require_real_io("wait for a descriptor");
  checkpoint();
  if (fd < 0) throw io::os_error(EBADF, "wait for descriptor " + std::to_string(fd));
  if (ext::current_loop() == nullptr) return block_thread(fd, wanted);
  std::optional<ext::LoopReference> alive;
  if (referenced) alive.emplace();
  ParkedWatcher watcher;
  return watcher.watch(fd, wanted) ? watcher.wait() : wanted;
}

}  // namespace

Ready wait_fd(int fd, Ready wanted) { return wait(fd, wanted, true); }
Ready io::wait_fd_unreferenced(int fd, Ready wanted) { return wait(fd, wanted, false); }

}  // namespace weft
