// The scheduler.
//
// Terms. A *loop* is one thread. One pass through its phases is a *turn*. In the task phase the loop
// *dispatches* work from its run queue, for a time that is called a *slice*. The *driver* is the fiber on
// which the loop's own code is running at the moment. *Pinned* work can run only on its loop: fibers that
// have been woken, and tasks and callbacks that have not started. *Stealable* work holds no stack, and may
// run on any loop. A loop that steals is the *thief*, and the other is the *victim*.
//
// Stacks. The driver calls work as a plain function. If that work parks, it keeps the fiber, and the loop
// goes on with an idle driver. When the work is resumed and returns, it returns into the loop's frames on
// that fiber, which so becomes the driver again. Those frames must therefore hold no state: after every call
// into work, they read everything afresh from the `Loop`. Fibers are resumed only in the task phase, so a
// call that has parked always returns in that phase.
//
// Fairness. `run_queue.hpp` says what runs next, and `slice.hpp` for how long.
//
// Sleeping and waking. Pinned work from another thread arrives through the `Inbox`, where posting and falling
// asleep change the same atomic word. A loop queues stealable work on itself. The `Injector` takes such work
// from outside the runtime, and from a thief that gives it back. That thread publishes the work and then
// checks whether the loop sleeps, and the loop marks itself asleep and then checks for such work, so at least
// one sees the other. Work in the `RunQueue` needs no wake-up to be correct, because its loop is awake.
// Waking a thief is only an optimisation, so it is rate-limited: a loop may wake one after each tick of the
// monitor, and one after each steal. The monitor itself wakes a thief for any loop that has stealable work,
// which bounds how long that work can wait on a stuck loop.
//
// Stealing. An idle loop looks at the loop that woke it, or else at a few others. It looks twice, a few
// microseconds apart, and steals only if work has waited through both looks. A chain with one message in
// flight therefore stays on its core. `steal_trial.hpp` says how loops find out that stealing makes them
// slower.
//
// Rejected. A stack for each task: two switches and a cold stack for work that mostly never waits. Moving
// fibers between threads: it breaks `thread_local`, `errno` and lock-free sharing between tasks. Waking a
// thief at each push: a system call per message. Reading the clock at each dispatch: twice the cost of a
// message. Giving each actor a home loop and delaying sends to it in batches: it breaks causal order.
#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <memory>
#include <typeinfo>
#include <utility>
#include <vector>

#include <weft/ext/alarm.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/owner.hpp>
#include <weft/ext/poller.hpp>
#include <weft/ext/relaxed.hpp>
#include <weft/ext/service.hpp>

#include "fiber/stack_pool.hpp"
#include "loop/fifo.hpp"
#include "loop/futex_poller.hpp"
#include "loop/inbox.hpp"
#include "loop/injector.hpp"
#include "loop/loop_waits.hpp"
#include "loop/probe.hpp"
#include "loop/run_queue.hpp"
#include "loop/slice.hpp"
#include "loop/steal_trial.hpp"
#include "loop/timer_wheel.hpp"

namespace weft::detail {
class Scheduler;
}

namespace weft::ext {

/// Only its own thread may use a loop, except where noted. It owns the tasks and callbacks that have no other
/// owner.
class Loop final : public Owner {
 public:
  /// Any thread. Throws `std::system_error`.
  Loop(detail::Scheduler& scheduler, std::size_t index);
  ~Loop();

  /// Makes the calling thread this loop, until `end` has been called.
  void run() noexcept;
  void end() noexcept { ending_ = true; }

  // Any thread.
  detail::Scheduler& scheduler() const noexcept { return scheduler_; }
  std::size_t index() const noexcept { return index_; }
  detail::Inbox& inbox() noexcept { return inbox_; }
  detail::LoopProbe& probe() noexcept { return probe_; }
  Label label() const noexcept override { return {"loop"}; }

  void schedule(Runnable& work, Queue queue) noexcept;
  inline void schedule_stealable(Runnable& work) noexcept;  ///< In stealing.cpp, as is the next.
  void offer(Runnable& work, QueuePosition position) noexcept;
  void make_ready(Runnable& work, Priority priority = Priority::normal) noexcept {
    assert(detail::local.loop == this);
    queue_.push_pinned(work, priority);
  }

  /// For code whose budget is gone. False if it must let other work run. See `Slice::renew`.
  bool renew_budget(int reserve) noexcept { return phase_ == Phase::tasks && slice_.renew(reserve); }
  void drop_reserve() noexcept { slice_.drop_reserve(); }

  /// See `ext::thief_is_waiting`.
  bool thief_is_waiting() noexcept { return thief_is_waiting_ && std::exchange(thief_is_waiting_, false); }

  /// Queues what has been posted, and runs none of it.
  void empty_inbox() noexcept;

  /// Another thread may answer soon, so spin for a moment before sleeping.
  void expect_answer(Loop* from = nullptr) noexcept {
    crossed_threads_ = true;
    if (from != nullptr && &from->scheduler_ == &scheduler_) last_woken_ = from;
  }

  /// Makes sure that `park` has a stack to go on with. If `urgent`, it uses the reserve, and aborts without
  /// one.
  bool prepare_to_park(bool urgent) noexcept { return idle_ != nullptr || add_driver(urgent); }

  /// Suspends the calling fiber until it has been made ready. In park.hpp.
  inline void park() noexcept;

  // direct_call.cpp
  inline bool call_directly(void (*function)(void*) noexcept, void* argument) noexcept;
  bool in_direct_call() const noexcept { return call_ != nullptr; }
  /// Parks the caller, which goes on before all other tasks.
  void resume_first() noexcept;

  /// Calls `visit` with each run context that is parked here, and its stack.
  void each_parked(FunctionRef<void(const detail::Fiber&, const RunContext&)> visit);

  void arm(Alarm& alarm) noexcept {
    assert(detail::local.loop == this);
    wheel_.insert(alarm);
  }
  void add_references(std::ptrdiff_t change) noexcept { references_ += change; }

  /// Gives spare stacks and regions back to the kernel in a second.
  void plan_trim() noexcept;

  detail::LoopWaits& waits() noexcept { return waits_; }
  detail::StackPool& stacks() noexcept { return stacks_; }
  Poller& use_poller(std::unique_ptr<Poller> (*make)(PollerKind));

  /// The services that this loop has looked up.
  std::vector<std::pair<const std::type_info*, Service*>> known_services;

  // Any thread.

  /// Queues stealable work that comes from another thread.
  void inject(detail::Fifo& work, Priority priority) noexcept;
  bool has_injected() const noexcept { return injector_.has_work(); }

  /// Wakes the loop to steal from `victim`. False if it was not asleep.
  bool request_steal(Loop& victim) noexcept;

  // For the monitor's thread.
  bool watched() const noexcept { return monitored_.load(); }
  void on_monitor_tick() noexcept;

 private:
  friend class detail::LoopProbe;

  enum class Phase : std::uint8_t { timers, flush, io, tasks, immediates, close };
  struct Call;

  static constexpr std::size_t idle_drivers_kept = 64;

  // turn.cpp
  static void drive(void* self) noexcept;
  void step() noexcept;
  void next_phase() noexcept;
  void begin_batch(Phase phase, detail::Fifo& queue) noexcept;
  void begin_slice() noexcept;
  Runnable* next_tick() noexcept;
  void run_tasks() noexcept;
  void end_slice() noexcept;
  void watch() noexcept;

  // park.hpp
  inline Runnable* next_task() noexcept;
  inline void prefetch_next_fiber() const noexcept;
  inline detail::Fiber& take_driver() noexcept;
  inline void keep_driver(detail::Fiber& driver) noexcept;
  static inline void resume_run_context(RunContext* run_context) noexcept;

  // direct_call.cpp
  static void begin_call(void* pending) noexcept;
  detail::Fiber& detach_caller() noexcept;

  // drivers.cpp
  bool add_driver(bool urgent) noexcept;
  void release_driver() noexcept;
  static void trim(Alarm& alarm) noexcept;

  // idle.cpp
  void poll() noexcept;
  bool has_work() const noexcept;
  Loop* scan_peers(FunctionRef<bool(Loop&)> accept) noexcept;
  bool shares_its_cpu() noexcept;
  Loop* find_victim() noexcept;
  bool search() noexcept;
  void sleep() noexcept;

  // stealing.cpp
  bool wants_thief(Priority lowest) const noexcept {
    return steal_gate_.is_open() && (queue_.has_stealable(lowest) || has_injected());
  }
  void wake_thief() noexcept;
  void answer_steal_request() noexcept;
  void allow_waking_thief() noexcept;
  bool take_injected(Loop& from) noexcept;
  bool steal_from(Loop& victim, const detail::RunQueue::Mark& mark) noexcept;
  detail::Progress shared_progress(TimePoint present) const noexcept;
  void review_stealing(TimePoint present) noexcept;

  // Other threads read this line, and seldom write it.
  detail::Scheduler& scheduler_;
  const std::size_t index_;
  /// The monitor must tick for this loop. Set before the loop has tasks or stealable work, and cleared when
  /// it sleeps. See `Ticker`.
  std::atomic<bool> monitored_{false};
  Relaxed<bool> may_wake_thief_;  ///< The rate limit. Other threads write it too, so it is a hint.
  Relaxed<int> cpu_{-1};          ///< Where it last woke or was about to spin.
  std::atomic<Loop*> steal_request_{nullptr};             ///< The victim that wants it. A hint, so relaxed.
  std::atomic<std::atomic<int>*> budget_floor_{nullptr};  ///< That of its thread, once that runs.
  Relaxed<bool> stuck_;  ///< Written by the monitor, which alone uses the next two.
  std::uint32_t slices_seen_ = 0;
  std::uint32_t last_asked_ = 0;

  alignas(detail::cache_line) Phase phase_ = Phase::close;
  bool ticks_pending_ = false;
  bool shares_work_ = false;  ///< It makes no direct calls in this slice, so that a thief can have that work.
  bool in_microtasks_ = false;
  bool crossed_threads_ = false;
  bool ending_ = false;
  bool thief_is_waiting_ = false;
  std::uint8_t dispatches_ = 0;
  Runnable* chosen_ = nullptr;  ///< Taken from the queue by a fiber that parked, for the next driver to run.
  Call* call_ = nullptr;        ///< The innermost direct call whose caller has not gone on.
  detail::Fiber* idle_ = nullptr;  ///< A stack of drivers, linked through `next`.
  std::size_t idle_count_ = 0;
  std::ptrdiff_t references_ = 0;
  detail::Slice slice_;
  std::atomic<std::uint32_t> slices_{0};  ///< A hint for the monitor.
  detail::RunQueue queue_;

  detail::Fifo batch_;  ///< What is left of the present phase.
  detail::Fifo ticks_;
  detail::Fifo microtasks_;
  detail::Fifo io_;
  detail::Fifo immediates_;
  detail::Fifo closing_;
  detail::Fifo flushes_;

  TimePoint spin_until_;
  Loop* last_woken_ = nullptr;
  std::size_t scanned_ = 0;  ///< How many other loops it has scanned in all.
  Loop* victim_ = nullptr;   ///< The last that it has stolen from.
  detail::StealTrial steal_trial_;
  detail::Fiber* thread_stack_ = nullptr;
  List<detail::Fiber, detail::Fiber> drivers_;  ///< Running, idle or parked. Owned.
  detail::StackPool stacks_;
  detail::FutexPoller futex_poller_;
  std::unique_ptr<Poller> io_poller_;
  Poller* poller_ = &futex_poller_;
  detail::LoopWaits waits_{*this};

  alignas(detail::cache_line) detail::StealGate steal_gate_;
  detail::Injector injector_;
  detail::Inbox inbox_;
  detail::TimerWheel wheel_;
  Alarm trim_alarm_{&trim};
  detail::LoopProbe probe_{*this};
};

}  // namespace weft::ext
