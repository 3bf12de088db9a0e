#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <mutex>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>

namespace weft::io {

/// A function on its way to a loop. It is no users' code, so it belongs to nobody and is never cancelled.
template <class F>
struct Parcel : ext::Runnable, ext::Pooled {
  explicit Parcel(F its_function) : Runnable(&deliver), function(std::move(its_function)) {}

  static void deliver(Runnable& self) noexcept {
    const std::unique_ptr<Parcel> parcel(static_cast<Parcel*>(&self));
    parcel->function();
  }

  F function;
};

/// Calls `function` on `loop`, which is of the calling loop's runtime.
template <std::invocable F>
void post(ext::Loop& loop, F function) {
  ext::post(loop, *new Parcel<F>(std::move(function)));
}

/// The way into a runtime for handles that may outlive it. The runtime's own loops can always pass, because
/// it cannot end while they run. Other threads can until it begins to stop. Any thread.
class Gate {
 public:
  static const std::shared_ptr<Gate>& of(ext::Loop& loop);

  /// Whether the caller runs on one of this runtime's loops.
  bool inside() const;

  /// True only if the runtime has not stopped, so that no loop of another can have the address of one of its
  /// own.
  bool open() const noexcept { return open_.load(std::memory_order_relaxed); }

  /// As `io::post`, or false if the caller cannot pass.
  template <std::invocable F>
  bool post(ext::Loop& loop, F function) {
    auto* parcel = new Parcel<F>(std::move(function));
    if (pass(loop, *parcel)) return true;
    delete parcel;
    return false;
  }

  /// Runs `operation` in a task on `loop`, which is cancelled with the caller, and waits for it. False if it
  /// was cancelled, by the caller or with all of the runtime's tasks. Throws `RuntimeStopped`.
  bool call(ext::Loop& loop, ext::FunctionRef<void()> operation);

  /// False if it was shut already.
  bool shut() noexcept;

 private:
  bool pass(ext::Loop& loop, ext::Runnable& work);

  std::mutex mutex_;
  std::atomic<bool> open_{true};  ///< Written under `mutex_`. It publishes nothing, so it is relaxed.
};

}  // namespace weft::io
