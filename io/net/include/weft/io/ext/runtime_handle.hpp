#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <mutex>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/post.hpp>

namespace weft::io {

/// Lets an object that may outlive a runtime send work to the runtime's loops. Those loops can always send
/// work, because the runtime cannot end while they run. Other threads can until the runtime begins to stop.
/// Any thread.
class RuntimeHandle {
 public:
  static const std::shared_ptr<RuntimeHandle>& of(ext::Loop& loop);

  /// Whether the caller runs on one of this runtime's loops.
  bool is_current() const;

  /// False once the runtime begins to stop. While it is true, no loop of another runtime can have the same
  /// address as a loop of this one.
  bool is_open() const noexcept { return open_.load(std::memory_order_relaxed); }

  /// As `ext::post`. False if the runtime takes no more work from the caller.
  template <std::invocable F>
  bool post(ext::Loop& loop, F function) {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!keep_open(lock)) return false;
    ext::post(loop, std::move(function));
    return true;
  }

  /// As `ext::call_on`. Throws `RuntimeStopped` if the runtime takes no more work from the caller.
  bool call(ext::Loop& loop, ext::FunctionRef<void()> operation);

  /// Refuses further work from other threads. False if it was closed already.
  bool close() noexcept;

 private:
  /// Whether the caller may send work. Outside the runtime, the answer holds until it releases `lock`.
  bool keep_open(std::unique_lock<std::mutex>& lock) const;

  std::mutex mutex_;
  std::atomic<bool> open_{true};  ///< Written under `mutex_`. It publishes nothing, so it is relaxed.
};

}  // namespace weft::io
