#include "sample/thread_pause.hpp"

#include <unistd.h>

#include <cerrno>

#include "support/host.hpp"

namespace weft::detail {

namespace {
using namespace std::chrono_literals;

/// The sampling thread may need a lock that the paused thread holds, so a pause has a limit.
constexpr auto longest_pause = 100ms;

enum State : std::uint8_t {
  unwanted,
  wanted,    ///< The handler may go on to `stopping`, or the sampler back to `unwanted`.
  stopping,  ///< The handler is writing `stopped_at`.
  stopped,   ///< Either may go on to `unwanted`.
};

// All sequentially consistent. `state` publishes `stopped_at`.
constinit std::mutex one_at_a_time;
constinit Futex state{unwanted};
constinit std::atomic<pid_t> target_thread{0};
constinit Registers stopped_at;

bool change(std::uint32_t from, State to) noexcept { return state.compare_exchange_strong(from, to); }

void on_signal(int /*signal*/) noexcept {
  if (target_thread != gettid() || !change(wanted, stopping)) return;
  const int saved = errno;
  stopped_at = Registers::here();
  state = stopped;
  futex_wake(state);
  const TimePoint limit = now() + longest_pause;
  while (state == stopped && now() < limit) futex_wait(state, stopped, limit);
  change(stopped, unwanted);
  errno = saved;
}

bool is_ignored(const struct sigaction& action) noexcept {
  return action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN;
}

/// Leaves alone a handler that the program has installed meanwhile.
void give_back(int signal, const struct sigaction& former) noexcept {
  struct sigaction present{};
  sigaction(signal, nullptr, &present);
  if (present.sa_handler == &on_signal) sigaction(signal, &former, nullptr);
}

bool borrow(int signal, struct sigaction& former) noexcept {
  sigaction(signal, nullptr, &former);
  if (former.sa_handler == &on_signal) former = {};  // The program has saved and restored it.
  if (!is_ignored(former)) return false;
  struct sigaction action{};
  action.sa_handler = &on_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  struct sigaction displaced{};
  sigaction(signal, &action, &displaced);
  if (is_ignored(displaced) || displaced.sa_handler == &on_signal) return true;
  give_back(signal, displaced);
  return false;
}

}  // namespace

ThreadPause::ThreadPause(pid_t thread, clockid_t cpu_clock, const sigset_t& blocked) noexcept
    : one_at_a_time_(one_at_a_time) {
  // Both are ignored by default, so one that comes late does nothing.
  for (const int signal : {SIGURG, SIGWINCH}) {
    if (signal_ == 0 && sigismember(&blocked, signal) == 0 && borrow(signal, former_)) signal_ = signal;
  }
  if (signal_ == 0) return;
  target_thread = thread;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal_;
  event._sigev_un._tid = thread;  // glibc has no other name for it before version 2.41.
  has_timer_ = timer_create(cpu_clock, &event, &timer_) == 0;
  arm();
}

ThreadPause::~ThreadPause() {
  if (has_timer_) timer_delete(timer_);
  while (state != unwanted && !change(wanted, unwanted) && !change(stopped, unwanted)) yield_thread();
  futex_wake(state);
  if (signal_ != 0) give_back(signal_, former_);
}

void ThreadPause::arm() noexcept {
  if (!has_timer_) return;
  state = wanted;
  // Never zero: the kernel would send the signal of a timer that is due already at once, wherever the thread
  // is.
  const itimerspec soon{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 100'000}};
  timer_settime(timer_, 0, &soon, nullptr);
}

bool ThreadPause::attempt(TimePoint deadline, ext::FunctionRef<void(const Registers&)> look) noexcept {
  if (state == unwanted) arm();
  if (const std::uint32_t seen = state; seen != stopped) futex_wait(state, seen, deadline);
  if (state != stopped) return false;
  look(stopped_at);
  const bool stood_still = change(stopped, unwanted);
  futex_wake(state);
  return stood_still;
}

}  // namespace weft::detail
