// A handler, and not a signalfd: that would need the signal blocked in every thread, and other libraries'
// threads are out of reach.
#include <weft/io/signals.hpp>

#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <bitset>
#include <mutex>
#include <stdexcept>
#include <thread>

#include <weft/cancel.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/task.hpp>

#include <weft/io/ext/fd.hpp>
#include "wait_fd.hpp"

namespace weft::io {

/// The signals that have come for one `Signals`. All atomics here are sequentially consistent: either a
/// handler is counted in `handlers` before a queue leaves the list, and is waited for, or it does not find
/// the queue.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& numbers) : wanted_(checked_set(numbers)) {
    const std::lock_guard lock(mutex);
    next_ = first.load();
    first = this;
    sigset_t set;
    sigemptyset(&set);
    for (int number = 1; number < NSIG; ++number) {
      if (!wanted_[number]) continue;
      install_handler(number);
      sigaddset(&set, number);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  }
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;

  ~SignalQueue() {
    const std::lock_guard lock(mutex);
    for (int number = 1; number < NSIG; ++number) {
      if (wanted_[number] && --dispositions[number].count == 0)
        sigaction(number, &dispositions[number].former, nullptr);
    }
    std::atomic<SignalQueue*>* link = &first;
    while (link->load() != this) link = &link->load()->next_;
    *link = next_.load();
    while (handlers != 0) std::this_thread::yield();
  }

  int fd() const noexcept { return total_.get(); }

  /// The numbers take turns, so that a flood of one hides no other.
  std::optional<int> take() noexcept {
    if (eventfd_t one = 0; eventfd_read(fd(), &one) != 0) return std::nullopt;
    const std::lock_guard lock(taking_);
    for (int tried = 0; tried < NSIG; ++tried) {
      latest_ = (latest_ + 1) % NSIG;
      if (pending_[latest_] == 0) continue;
      --pending_[latest_];
      return latest_;
    }
    return std::nullopt;  // It was a forked child that got the signal.
  }

 private:
  struct Disposition {
    int count;
    struct sigaction former;
  };

  static std::bitset<NSIG> checked_set(const std::vector<int>& numbers) {
    if (numbers.empty()) throw std::invalid_argument("Signals was given no signal to wait for");
    ext::require_real_io("catch signals");
    std::bitset<NSIG> set;
    for (const int number : numbers) {
      bool refused = sigaction(number, nullptr, nullptr) != 0;
      for (const int fatal : {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL}) refused |= number == fatal;
      if (refused) throw std::invalid_argument("signal " + std::to_string(number) + " cannot be waited for");
      set[number] = true;
    }
    return set;
  }

  static void install_handler(int number) noexcept {
    if (dispositions[number].count++ > 0) return;
    struct sigaction action{};
    action.sa_handler = &handle;
    action.sa_flags = SA_RESTART | SA_ONSTACK;  // A fiber's stack may have no room for the kernel's frame.
    sigfillset(&action.sa_mask);
    sigaction(number, &action, &dispositions[number].former);
  }

  static void handle(int number) noexcept {
    const int saved = errno;
    ++handlers;
    for (SignalQueue* queue = first; queue != nullptr; queue = queue->next_) {
      if (!queue->wanted_[number]) continue;
      ++queue->pending_[number];
      eventfd_write(queue->fd(), 1);
    }
    --handlers;
    errno = saved;
  }

  static inline std::mutex mutex;
  static inline std::array<Disposition, NSIG> dispositions{};  ///< Under `mutex`.
  static inline std::atomic<SignalQueue*> first{nullptr};      ///< Written under `mutex`, like each `next_`.
  static inline std::atomic<int> handlers{0};                  ///< How many are running.

  const std::bitset<NSIG> wanted_;
  /// Counts no more than the sum of `pending_`: it is raised after them, and lowered before.
  const Fd total_{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE), "eventfd")};
  std::array<std::atomic<std::uint64_t>, NSIG> pending_{};  ///< Raised by handlers, lowered under `taking_`.
  std::atomic<SignalQueue*> next_{nullptr};
  std::mutex taking_;
  int latest_ = 0;  ///< Under `taking_`.
};

}  // namespace weft::io

namespace weft {

Signals::Signals(const std::vector<int>& numbers) : queue_(std::make_shared<io::SignalQueue>(numbers)) {}

int Signals::wait() const {
  for (checkpoint();; io::wait_fd_unreferenced(queue_->fd(), Ready::readable)) {
    if (const std::optional<int> number = try_wait()) return *number;
  }
}

std::optional<int> Signals::try_wait() const {
  if (!queue_) throw std::logic_error("use of a Signals that has been moved from");
  ext::require_real_io("wait for a signal");
  return queue_->take();
}

std::optional<int> cancel_on_signal(const std::vector<int>& numbers, ext::FunctionRef<void()> function) {
  std::optional<Signals> signals(numbers);
  std::optional<int> caught;
  CancelScope scope;
  ext::require_loop("cancel_on_signal");
  ext::require_stack();
  const Task<> listener = spawn({.await_stack = true}, [&] {
    caught = signals->wait();
    signals.reset();
    scope.cancel();
  });
  try {
    function();
  } catch (const Cancelled&) {
    if (!scope.absorbs()) throw;
  }
  return signals ? signals->try_wait() : caught;
}

}  // namespace weft
