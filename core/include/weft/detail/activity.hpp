#pragma once

#include <atomic>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/context.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/owner.hpp>
#include <weft/ext/run_context.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft::detail {

/// What tasks, timers and callbacks have in common: a function to call later, in the context that made it, on
/// one loop, as the child of one owner. The activity is *bound* to that loop and owner from its start to its
/// end. Only that loop touches it, except where noted.
class Activity : public ext::Work, public ext::Link<ext::Owner> {
 public:
  /// Cancels the function if it is running, and makes sure that it is never called again.
  void abort() noexcept;

 protected:
  explicit Activity(std::source_location origin) noexcept : origin_(origin) {}
  ~Activity() = default;

  /// Binds the activity to the calling loop, and to the owner of the calling code.
  void bind_to_caller(const char* operation);
  /// Binds an activity that has come from another thread. The calling loop itself becomes its owner.
  void bind_to_loop();
  /// Unbinds the activity, and cancels a signal that is on its way.
  void unbind() noexcept;

  /// Has the activity's loop call `apply_requests`: now if that is the caller's loop, else soon, and never
  /// once the activity is unbound. Any thread.
  void signal_loop() noexcept;

  /// Acts on what has been asked of the activity since the last call, such as a `stop`.
  virtual void apply_requests() noexcept { abort(); }

  /// Called by `abort` if the function is not running. It must unbind the activity, unless that is in a
  /// loop's queue.
  virtual void withdraw() noexcept {}

  /// Calls the user's function, and destroys it. Both may wait.
  virtual void invoke() = 0;
  virtual void discard() noexcept = 0;

  /// Whether `discard` runs no users' code.
  virtual bool trivial() const noexcept = 0;

  /// `invoke`, with an exception sent to the error handler.
  void invoke_reporting() noexcept;

  /// Opens the run context and the context in which the function runs and is destroyed.
  class Running {
   public:
    explicit Running(Activity& activity) noexcept
        : activity_(activity),
          run_context_(activity, activity.owner_, activity.priority_, /*skips_hook=*/true,
                       /*may_outlive_work=*/false),
          context_(activity.context_) {
      activity.run_context_ = &run_context_;
    }
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { activity_.run_context_ = nullptr; }

   private:
    Activity& activity_;
    ext::RunContext run_context_;
    ContextGuard context_;
  };

  ext::Label label_as(std::string_view kind) const noexcept {
    return {kind, origin_.file_name(), origin_.line()};
  }
  ext::Owner* owner() const noexcept { return owner_; }
  Priority priority() const noexcept { return priority_; }
  void set_priority(Priority priority) noexcept { priority_ = priority; }
  bool running() const noexcept { return run_context_ != nullptr; }
  bool is_caller() const noexcept;
  ext::Loop& loop() const noexcept { return *loop_.load(std::memory_order_relaxed); }

  /// Keeps the function from being called (again). Any thread. A stop that the loop does not see yet is
  /// followed by a `signal_loop`, so relaxed is enough.
  void stop() noexcept { stopped_.store(true, std::memory_order_relaxed); }
  bool stopped() const noexcept { return stopped_.load(std::memory_order_relaxed); }

 private:
  friend class ext::Owner;
  friend class DumpBuilder;
  struct Signal;

  void bind(ext::Loop& loop, ext::Owner* owner);

  std::source_location origin_;
  Context context_ = Context::current();
  ext::Owner* owner_ = nullptr;
  ext::RunContext* run_context_ = nullptr;
  /// Null unless bound. Other threads read it under `lock_`, which `unbind` takes, so the loop is still there
  /// when they post to it.
  std::atomic<ext::Loop*> loop_{nullptr};
  Signal* signal_ = nullptr;  ///< The signal that is on its way, if any. Under `lock_`.
  ext::SpinLock lock_;
  std::atomic<bool> stopped_{false};
  Priority priority_ = ext::RunContext::current_priority();
};

/// Gives an activity its function.
template <class Base, class F>
class WithFunction : public Base {
 public:
  template <class G, class... Args>
  explicit WithFunction(G&& function, Args&&... args)
      : Base(std::forward<Args>(args)...), function_(std::forward<G>(function)) {}
  ~WithFunction() override { WithFunction::discard(); }

 protected:
  void discard() noexcept final {
    if (std::exchange(held_, false)) function_.~F();
  }
  bool trivial() const noexcept final { return std::is_trivially_destructible_v<F>; }

  bool held_ = true;
  union {
    F function_;
  };
};

/// An activity whose function takes and returns nothing.
template <class Base, class F>
class Calling final : public WithFunction<Base, F> {
 public:
  using WithFunction<Base, F>::WithFunction;

 private:
  void invoke() override { static_cast<void>(this->function_()); }
};

}  // namespace weft::detail
