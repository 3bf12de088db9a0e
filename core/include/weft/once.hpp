#pragma once

#include <atomic>
#include <utility>

#include <weft/detail/caller.hpp>
#include <weft/detail/wait_queue.hpp>
#include <weft/ext/function_ref.hpp>

namespace weft {

/// `std::call_once` for a function that may wait. Any thread.
class Once {
 public:
  ~Once() { waiting_.abandon(lock_); }

  /// Calls `function`, unless a call has returned before; waits while another is under way. If the function
  /// throws or is cancelled, that reaches its own caller alone, and the next in line tries. Throws
  /// `std::logic_error` if it is called from the function.
  template <class F>
  void call(F&& function) {
    const bool was_done = done();
    detail::checkpoint_unless([&] { return !was_done && under_way(); });
    if (!was_done) [[unlikely]]
      call_slowly([&] { std::forward<F>(function)(); });
  }

  /// Whether a call has returned. Acquire, paired with the release in `end_call`, so its writes are visible.
  bool done() const noexcept { return done_.load(std::memory_order_acquire); }

 private:
  void call_slowly(ext::FunctionRef<void()> function);
  bool under_way() noexcept;
  bool become_runner();
  void end_call(bool succeeded) noexcept;

  detail::BiasedLock lock_;  ///< Guards the rest, and writes to `done_`.
  std::atomic<bool> done_{false};
  detail::Caller runner_;  ///< Who is calling the function, if anyone.
  detail::WaitQueue waiting_;
};

}  // namespace weft
