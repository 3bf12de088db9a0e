#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <weft/ext/loop.hpp>
#include <weft/ext/poller.hpp>

#include "support/host.hpp"
#include "support/prefetch_hints.hpp"

namespace weft::detail {

/// The way into a loop from other threads, and the place where it sleeps.
///
/// One atomic word holds either a stack of posted work or the *mark* of a sleeping loop, so a post and the
/// decision to sleep cannot miss each other. The thread that removes the mark must call `Poller::wake` once.
/// Any other thread is done with the loop as soon as it has posted, and `await_wakers` waits for those that
/// are not. So the runtime may close the moment that the work has run.
class alignas(cache_line) Inbox {
 public:
  /// Any thread. Release, paired with the acquire in `take`; acquire, paired with `try_sleep`.
  void post(ext::Runnable& work) noexcept {
    hints_.note(&work);
    ext::Runnable* top = top_.load(std::memory_order_relaxed);
    do {
      work.next = top == mark() ? nullptr : top;
    } while (!top_.compare_exchange_weak(top, &work, std::memory_order_acq_rel, std::memory_order_relaxed));
    if (top == mark()) wake_loop();
  }

  /// Wakes the loop with no work for it. False if it was not asleep. Any thread that keeps the runtime open.
  bool wake_if_asleep() noexcept {
    ext::Runnable* expected = mark();
    if (!asleep() || !top_.compare_exchange_strong(expected, nullptr)) return false;
    wake_loop();
    return true;
  }

  /// Any thread. Sequentially consistent with `try_sleep`: a thread that publishes something and then finds
  /// the loop awake knows that the loop will see it before it blocks.
  bool asleep() const noexcept { return top_.load() == mark(); }

  // The rest is for the loop's own thread.

  bool empty() const noexcept { return top_.load(std::memory_order_relaxed) == nullptr; }

  /// All that has been posted, oldest first.
  ext::Runnable* take() noexcept {
    ext::Runnable* oldest = nullptr;
    ext::Runnable* work = top_.exchange(nullptr, std::memory_order_acquire);
    hints_.fetch();
    while (work != nullptr) {
      oldest = std::exchange(work, std::exchange(work->next, oldest));
    }
    return oldest;
  }

  /// Sets the mark, unless there is work. `end_sleep` must follow.
  bool try_sleep(ext::Poller& poller) noexcept {
    sleeps_in_.store(&poller, std::memory_order_release);
    ext::Runnable* expected = nullptr;
    return top_.compare_exchange_strong(expected, mark());
  }

  void end_sleep() noexcept {
    ext::Runnable* expected = mark();
    if (!top_.compare_exchange_strong(expected, nullptr)) ++wakes_owed_;
  }

  /// Waits until no other thread is using the inbox or the poller. Acquire, paired with the release in
  /// `wake_loop`.
  void await_wakers() const noexcept {
    while (wakes_.load(std::memory_order_acquire) != wakes_owed_) yield_thread();
  }

 private:
  static ext::Runnable* mark() noexcept {
    static ext::Runnable mark{nullptr};
    return &mark;
  }

  void wake_loop() noexcept {
    sleeps_in_.load(std::memory_order_acquire)->wake();
    wakes_.fetch_add(1, std::memory_order_release);
  }

  std::atomic<ext::Runnable*> top_{nullptr};
  std::atomic<ext::Poller*> sleeps_in_{nullptr};
  std::atomic<std::uint32_t> wakes_{0};
  std::uint32_t wakes_owed_ = 0;
  PrefetchHints hints_;
};

}  // namespace weft::detail
