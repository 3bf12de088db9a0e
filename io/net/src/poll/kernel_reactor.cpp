#include "poll/kernel_reactor.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <chrono>

namespace weft::io {

KernelReactor::KernelReactor(std::size_t small_receive)
    : Reactor(small_receive),
      wake_fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      timer_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create")) {}

void KernelReactor::poll(TimePoint deadline) noexcept {
  const bool block = deadline != at_once;
  // A timer that is set too early only ends a poll early. So the timer is moved only to an earlier
  // time, and a server whose deadlines keep moving later rarely makes this system call.
  if (block && deadline < timer_deadline_) set_timer(deadline);
  collect(block);
}

void KernelReactor::set_timer(TimePoint deadline) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
  itimerspec setting{};
  setting.it_value = {seconds.time_since_epoch().count(),
                      std::chrono::nanoseconds(deadline - seconds).count()};
  timerfd_settime(timer(), TFD_TIMER_ABSTIME, &setting, nullptr);
  timer_deadline_ = deadline;
}

void KernelReactor::wake() noexcept { eventfd_write(wake_fd(), 1); }

}  // namespace weft::io
