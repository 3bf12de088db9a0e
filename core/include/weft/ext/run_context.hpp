#pragma once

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
class Caller;
class Observed;
class Survey;
class WaitGraph;
void checkpoint_slow(bool must_yield = false);
/// The calling loop starts or resumes `work`, which may be null.
[[gnu::cold]] void work_begins(const ext::Work* work) noexcept;
}  // namespace detail
}  // namespace weft

namespace weft::ext {

class Coroutine;
class Owner;

/// What to call a piece of work in a report. It is made without allocating, so a signal handler may ask.
struct Label {
  std::string_view kind;    ///< "task", "actor", ...
  std::string_view name{};  ///< Its own name, or the file that started it.
  std::uint32_t line = 0;   ///< Not zero if `name` is a file.

  std::string text() const;
};

/// Whatever runs users' code: a task, a callback, an actor, a request.
class Work {
 public:
  /// It may only read: when a loop is stuck, another thread calls it on a copy of the object's bytes, up to
  /// 512 past this base. It stays the first virtual function.
  virtual Label label() const noexcept = 0;

  /// Called when a run context of this work is about to be suspended. It must not wait.
  virtual void suspending() noexcept {}

  /// Work that cannot go on while this waits, because this runs as a part of it. Call it only during a wait.
  virtual const Work* enclosing_work() const noexcept { return nullptr; }

 protected:
  Work() = default;
  ~Work() = default;
};

/// One run of users' code, from its call to its return, across any waits. It lives on that code's stack and
/// holds its cancellation state. Only the thread that opened it may touch it.
class RunContext {
 public:
  /// Tasks and callbacks that the code starts belong to `owner`, or to the loop if that is null.
  RunContext(Work& work, Owner* owner, Priority priority = Priority::normal) noexcept
      : work_(&work), owner_(owner), outer_(detail::local.run_context), priority_(priority) {
    detail::local.run_context = this;
    if (detail::local.watched.load(std::memory_order_relaxed)) [[unlikely]] {
      if (outer_ == nullptr) detail::work_begins(work_);
    }
  }
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;
  ~RunContext() { detail::local.run_context = outer_; }

  /// Null if no users' code is running.
  static RunContext* current() noexcept { return detail::local.run_context; }

  /// What the run context is queued with when a wait ends, and what the work that it starts inherits.
  Priority priority() const noexcept { return priority_; }
  void set_priority(Priority priority) noexcept { priority_ = priority; }
  static Priority current_priority() noexcept {
    return current() != nullptr ? current()->priority() : Priority::normal;
  }

  /// Makes the present wait and every later one throw `Cancelled`, except under a shield.
  void cancel() noexcept;

  /// Whether a wait would now throw `Cancelled`.
  bool cancelled() const noexcept;

  /// Whether `cancel` would leave the running code alone for now.
  bool shielded() const noexcept;

  /// The earliest time limit that applies to the running code, or `never`.
  TimePoint deadline() const noexcept;

  /// Off a loop, lets another thread cancel the run context. The token must outlive it.
  void cancel_on(const std::stop_token& token) noexcept { stop_ = &token; }
  const std::stop_token* stop_token() const noexcept { return stop_; }

  /// Whether a wait must take the slow path, because it is cancelled or forbidden.
  bool interrupted() const noexcept {
    return (static_cast<int>(cancelled_) | static_cast<int>(forbidden_)) != 0;
  }
  bool forbidden() const noexcept { return forbidden_; }

  /// Tells the work that the run context is about to be suspended, unless it has said that it does not care.
  void suspending() const noexcept {
    if (!skips_hook_) work_->suspending();
  }
  void skip_suspend_hook() noexcept { skips_hook_ = true; }

  /// Throws `Cancelled`. Code that keeps catching that and trying again is made to let other work run, and is
  /// reported.
  [[noreturn]] void throw_cancelled();

  Work& work() const noexcept { return *work_; }
  Owner* owner() const noexcept { return owner_; }

  /// Until the end of the block, the run context runs other work for another owner, and is cancelled as
  /// before.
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
  friend class detail::Caller;
  friend class detail::Observed;
  friend class detail::Survey;
  friend class detail::WaitGraph;
  friend void detail::checkpoint_slow(bool);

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
  Waiter* waiter_ = nullptr;  ///< Set during a wait that may be interrupted.
  const std::stop_token* stop_ = nullptr;
  bool cancelled_ = false;
  bool forbidden_ = false;
  bool skips_hook_ = false;
  bool requested_ = false;    ///< `cancel` has been called.
  std::uint32_t serial_ = 0;  ///< Zero until `Caller` asks.
  std::uint32_t throws_ = 0;  ///< Of `Cancelled`, since a cancellation last ended.
  Priority priority_;
};

}  // namespace weft::ext
