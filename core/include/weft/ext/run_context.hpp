#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <weft/detail/local.hpp>
#include <weft/time.hpp>

namespace weft {
class CancelScope;
class Waiter;
namespace ext {
class Work;
}
namespace detail {
class Activity;
class Caller;
class LoopProbe;
class ThreadSampler;
class DumpBuilder;
class WaitGraph;
void checkpoint_slow(bool must_yield = false);
/// Hooks for a loop that is being inspected. See `core/src/loop/probe.hpp`. `work` may be null.
[[gnu::cold]] void work_begins(const ext::Work* work) noexcept;
[[gnu::cold]] void work_ends() noexcept;
}  // namespace detail
}  // namespace weft

namespace weft::ext {

class Coroutine;
class Owner;

/// The name of a piece of work in a report. Making one allocates nothing, so a signal handler may ask for it.
struct Label {
  std::string_view kind;    ///< "task", "timer", "request", ...
  std::string_view name{};  ///< Its own name, or the file that started it.
  std::uint32_t line = 0;   ///< Not zero if `name` is a file.

  std::string text() const;
};

/// Anything that runs users' code: a task, a callback, an actor, a request.
class Work {
 public:
  /// Work must outlive each `RunContext` that runs it, unless its class sets this. Stall reports then do not
  /// call its `label`, and ask `Service::name_of` for its name instead.
  static constexpr bool may_end_before_its_run_context = false;

  /// Another thread may call it while the work runs, so it must read only what does not change.
  virtual Label label() const noexcept = 0;

  /// Called when a run context of this work is about to be suspended. It must not wait.
  virtual void suspending() noexcept {}

  /// The work that this one runs as a part of, and that therefore waits whenever this one does. Null if there
  /// is none. Call it only during a wait.
  virtual const Work* enclosing_work() const noexcept { return nullptr; }

  /// For work that cannot start until a queue has room: that queue. The deadlock detector then follows the
  /// queue's wait. Any thread.
  virtual const Work* queued_in() const noexcept { return nullptr; }

 protected:
  Work() = default;
  ~Work() = default;
};

/// The state of one run of users' code, from its call to its return, across any waits: which work it is, who
/// owns what it starts, and whether it is cancelled. It lives on that code's stack. Only the thread that made
/// it may touch it.
class RunContext {
 public:
  /// Tasks and callbacks that the code starts belong to `owner`, or to the loop if that is null.
  RunContext(Work& work, Owner* owner, Priority priority = Priority::normal) noexcept
      : RunContext(work, owner, priority, false, false) {}
  template <class W>
    requires W::may_end_before_its_run_context
  RunContext(W& work, Owner* owner, Priority priority = Priority::normal) noexcept
      : RunContext(work, owner, priority, false, true) {}
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;
  ~RunContext() {
    detail::local.run_context = outer_;
    await_inspector();
  }

  /// Null if no users' code is running.
  static RunContext* current() noexcept { return detail::local.run_context; }

  /// The priority at which the code goes on after a wait. Work that the code starts inherits it.
  Priority priority() const noexcept { return priority_; }
  void set_priority(Priority priority) noexcept { priority_ = priority; }
  static Priority current_priority() noexcept {
    return current() != nullptr ? current()->priority() : Priority::normal;
  }

  /// Makes the present wait and every later one throw `Cancelled`, except under a shield.
  void cancel() noexcept;

  /// Whether a wait would now throw `Cancelled`.
  bool cancelled() const noexcept;

  /// Whether the running code is inside a shield, which holds `cancel` back.
  bool shielded() const noexcept;

  /// The earliest time limit that applies to the running code, or `never`.
  TimePoint deadline() const noexcept;

  /// Off a loop, lets another thread cancel the run context. The token must outlive it.
  void cancel_on(const std::stop_token& token) noexcept {
    interruptible_ = const_cast<std::stop_token*>(&token);
  }
  const std::stop_token* stop_token() const noexcept {
    return detail::local.loop == nullptr ? static_cast<const std::stop_token*>(interruptible_) : nullptr;
  }

  /// Whether a wait must take the slow path, because it is cancelled or forbidden.
  bool interrupted() const noexcept {
    return (static_cast<int>(cancelled_) | static_cast<int>(forbidden_)) != 0;
  }
  bool forbidden() const noexcept { return forbidden_; }

  /// Calls `Work::suspending`. Tasks and callbacks have no use for that, and skip the call.
  void suspending() const noexcept {
    if (!skips_hook_) work_->suspending();
  }

  /// Throws `Cancelled`. Code that keeps catching that and trying again is made to let other work run, and is
  /// reported.
  [[noreturn]] void throw_cancelled();

  Work& work() const noexcept { return *work_; }
  Owner* owner() const noexcept { return owner_; }

  /// Until the end of the block, the run context stands for other work and another owner. Its cancellation
  /// state stays the same.
  class [[nodiscard]] ScopedWork {
   public:
    ScopedWork(RunContext& run_context, Work& work, Owner* owner) noexcept
        : run_context_(run_context),
          work_(std::exchange(run_context.work_, &work)),
          owner_(std::exchange(run_context.owner_, owner)),
          skips_hook_(std::exchange(run_context.skips_hook_, false)),
          priority_(run_context.priority()) {}
    ScopedWork(const ScopedWork&) = delete;
    ScopedWork& operator=(const ScopedWork&) = delete;
    ~ScopedWork() {
      run_context_.work_ = work_;
      run_context_.owner_ = owner_;
      run_context_.skips_hook_ = skips_hook_;
      run_context_.set_priority(priority_);
      await_inspector();
    }

   private:
    RunContext& run_context_;
    Work* work_;
    Owner* owner_;
    bool skips_hook_;
    Priority priority_;
  };

 private:
  friend class weft::CancelScope;
  friend class weft::Waiter;
  friend class Coroutine;
  friend class detail::Activity;
  friend class detail::Caller;
  friend class detail::LoopProbe;
  friend class detail::ThreadSampler;
  friend class detail::DumpBuilder;
  friend class detail::WaitGraph;
  friend void detail::checkpoint_slow(bool);

  RunContext(Work& work, Owner* owner, Priority priority, bool skips_hook, bool may_outlive_work) noexcept
      : work_(&work),
        owner_(owner),
        outer_(detail::local.run_context),
        skips_hook_(skips_hook),
        may_outlive_work_(may_outlive_work),
        priority_(priority) {
    std::atomic_signal_fence(std::memory_order_release);  // Paired with `LoopProbe::running_work`.
    detail::local.run_context = this;
    if (detail::local.is_inspected()) [[unlikely]] {
      if (outer_ == nullptr) detail::work_begins(work_);
    }
  }

  /// After the thread has stopped pointing to some work: waits for an inspector that is reading its label.
  static void await_inspector() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Paired with `LoopProbe::running_work`.
    if (detail::local.is_inspected()) [[unlikely]]
      detail::work_ends();
  }

  /// Only for a run context of a loop.
  Waiter* waiter() const noexcept { return static_cast<Waiter*>(interruptible_); }

  /// Derives `cancelled_` and `forbidden_` from the scopes, and interrupts the wait if need be.
  void refresh() noexcept;

  /// Whether the code directly inside `scope`, or outside all scopes if that is null, is cancelled.
  bool cancelled_within(const CancelScope* scope) const noexcept;

  /// Off a loop nothing can interrupt the thread, so its waits look at the token and the clock.
  void notice_stop() noexcept;
  void notice_deadlines() noexcept;

  Work* work_;
  Owner* owner_;
  RunContext* outer_;
  CancelScope* innermost_ = nullptr;
  /// On a loop, the `Waiter` of a wait that may be interrupted. Off a loop, the token of `cancel_on`.
  void* interruptible_ = nullptr;
  // Ordered so that one store sets the next four, and another the four after them.
  std::uint32_t serial_ = 0;  ///< Zero until `Caller` asks.
  std::uint16_t throws_ = 0;  ///< How often `Cancelled` was thrown since a cancellation last ended.
  bool cancelled_ = false;
  bool forbidden_ = false;
  std::uint16_t requested_ = 0;  ///< Not zero once `cancel` has been called.
  bool skips_hook_;
  const bool may_outlive_work_;
  Priority priority_;
};

}  // namespace weft::ext
