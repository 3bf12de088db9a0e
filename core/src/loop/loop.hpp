// The scheduler.
//
// Words. A *loop* is one thread. It goes round in *turns* of phases, and in its task phase it makes
// *dispatches* for one *slice*. A *driver* is the fiber on which the loop is running at the moment. *Ready*
// work is tied to its loop: fibers that have been woken, and tasks and callbacks that have not started.
// *Stealable* work holds no stack and may run on any loop.
//
// Stacks. The driver calls work as a plain function. If that work parks, it keeps the fiber, and the loop
// goes on with an idle driver. When the work is resumed and returns, it finds the loop's frames underneath it
// and becomes the driver again. So those frames hold no state: after every call into work, all is read afresh
// from the `Loop`. And since fibers are resumed in the task phase alone, a call that comes back late comes
// back in that phase.
//
// Fairness. Each dispatch has a budget that waiting functions spend, and the slice ends when their sum is
// reached. Handlers can be slow without spending anything, so the monitor ends a slice that it has seen
// twice.
//
// Sleeping and waking. Work that only this loop can run arrives through the `Inbox`, where posting and
// falling asleep are one atomic word. Work from a thread that is no loop is *injected*: the thread publishes
// it and then looks for a sleeper, and a loop marks itself asleep and then looks for such work, so one of
// them sees the other. Work in a `RunQueue` needs no wake-up to be correct, because its owner is awake.
// Calling for help is an optimisation, so it is rationed: once after each tick of the monitor and each
// successful theft. The monitor itself wakes a sleeper for any queue that is not empty, which bounds how long
// a stuck loop can sit on work.
//
// Stealing. A thief looks twice, a few microseconds apart, and takes only what waited through both looks. A
// chain with one message in flight therefore stays on its core. Actors that do little but pass messages to
// each other are slower apart than together, so a thief that finds it has split such a group gives its part
// back and leaves that loop alone for a while. See `tact.hpp`.
//
// Rejected. A stack for each task: two switches and a cold stack for work that mostly never waits. Moving
// fibers between threads: it breaks `thread_local`, `errno` and lock-free sharing between tasks. Waking a
// thief at each push: a system call per message. Reading the clock at each dispatch: a quarter of the cost of
// a message.
#pragma once

#include <array>
#include <atomic>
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
#include <weft/ext/service.hpp>

#include "fiber/stack_pool.hpp"
#include "inspect/pulse.hpp"
#include "loop/fifo.hpp"
#include "loop/futex_poller.hpp"
#include "loop/inbox.hpp"
#include "loop/run_queue.hpp"
#include "loop/tact.hpp"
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
  detail::Pulse& pulse() noexcept { return pulse_; }
  Label label() const noexcept override { return {"loop"}; }

  void schedule(Runnable& work, Queue queue) noexcept;
  void schedule_stealable(Runnable& work, Turn turn) noexcept;
  inline void schedule_stealable_quickly(Runnable& work, Turn turn) noexcept;  ///< The same. In turn.cpp.
  void hasten(const Runnable& work, std::size_t depth) noexcept { stealable_.hasten(work, depth); }
  void make_ready(Runnable& work) noexcept { ready_.push(work); }

  /// Queues what has been posted, and runs none of it.
  void empty_inbox() noexcept;

  /// Another thread may answer soon, so spin for a moment before sleeping.
  void expect_answer() noexcept { crossed_threads_ = true; }

  /// Makes sure that `park` has a stack to go on with. If `urgent`, it uses the reserve, and aborts without
  /// one.
  bool prepare_to_park(bool urgent) noexcept { return idle_ != nullptr || add_driver(urgent); }

  /// Suspends the calling fiber until it has been made ready. In park.hpp.
  inline void park() noexcept;

  /// Calls `visit` with each strand that is parked here, and its stack.
  void each_parked(FunctionRef<void(const detail::Fiber&, const Strand&)> visit);

  void arm(Alarm& alarm) noexcept { wheel_.insert(alarm); }
  void add_references(std::ptrdiff_t change) noexcept { references_ += change; }

  /// Gives spare stacks and regions back to the kernel in a second.
  void plan_trim() noexcept;

  detail::StackPool& stacks() noexcept { return stacks_; }
  Poller& use_poller(std::unique_ptr<Poller> (*make)(PollerKind));

  /// Those that this loop has looked up.
  std::vector<std::pair<const std::type_info*, Service*>> known_services;

  // For the monitor's thread.
  bool watched() const noexcept { return watched_.load(); }
  bool has_stealable() const noexcept { return !stealable_.empty(); }
  void end_slice_if_long() noexcept;

 private:
  friend class detail::Pulse;

  enum class Phase : std::uint8_t { timers, flush, io, tasks, immediates, close };

  static constexpr int dispatch_budget = 2048;
  static constexpr int slice_budget = 8 * dispatch_budget;
  static constexpr std::size_t idle_drivers_kept = 64;

  // turn.cpp
  static void drive(void* self) noexcept;
  void step() noexcept;
  void next_phase() noexcept;
  void begin_batch(Phase phase, detail::Fifo& queue) noexcept;
  void begin_slice() noexcept;
  Runnable* next_tick() noexcept;
  inline bool stealable_turn() noexcept;
  Runnable* next_task() noexcept;
  void run_tasks() noexcept;
  inline bool slice_continues() noexcept;
  inline bool inbox_calls() const noexcept;
  inline void prefetch_next_fiber() const noexcept;
  bool simulated_slice_continues() noexcept;
  void end_slice() noexcept;
  void watch() noexcept;

  // drivers.cpp
  bool add_driver(bool urgent) noexcept;
  void dismiss_driver() noexcept;
  static void trim(Alarm& alarm) noexcept;

  // idle.cpp
  void poll() noexcept;
  bool has_work() const noexcept;
  bool worth_robbing(const Loop& victim) const noexcept;
  bool search() noexcept;
  void review_loot() noexcept;
  static void take_back(Runnable& self) noexcept;
  bool shares_its_cpu() noexcept;
  void sleep() noexcept;

  Phase phase_ = Phase::close;
  bool ticks_pending_ = false;
  bool in_microtasks_ = false;
  bool crossed_threads_ = false;
  bool ending_ = false;
  bool time_next_slice_ = false;
  std::uint8_t dispatches_ = 0;
  std::ptrdiff_t owed_to_stealable_ = 0;
  int slice_left_ = 0;
  int simulated_slice_left_ = 0;
  detail::Fifo ready_;
  detail::Fiber* idle_ = nullptr;  ///< A stack of drivers, linked through `next`.
  std::size_t idle_count_ = 0;
  detail::Scheduler& scheduler_;
  std::ptrdiff_t references_ = 0;

  detail::Fifo batch_;  ///< What is left of the present phase.
  detail::Fifo ticks_;
  detail::Fifo microtasks_;
  detail::Fifo io_;
  detail::Fifo immediates_;
  detail::Fifo closing_;
  detail::Fifo flushes_;

  const std::size_t index_;
  TimePoint spin_until_;
  detail::Tact tact_;
  Loop* victim_ = nullptr;  ///< Whom it has robbed since it last ran out of work.
  TimePoint slice_began_ = never;
  std::vector<std::uint64_t> first_look_;  ///< For each loop.
  detail::Fiber* thread_stack_ = nullptr;
  List<detail::Fiber, detail::Fiber> drivers_;  ///< Running, idle or parked. Owned.
  detail::StackPool stacks_;
  detail::FutexPoller futex_poller_;
  std::unique_ptr<Poller> io_poller_;
  Poller* poller_ = &futex_poller_;

  /// Set before the loop has tasks or stealable work, and cleared when it sleeps. See `Monitor::notice`.
  std::atomic<bool> watched_{false};
  std::atomic<int> cpu_{-1};              ///< Where it last woke or was about to spin. A hint, so relaxed.
  std::atomic<std::uint32_t> slices_{0};  ///< A hint for the monitor.
  std::atomic<detail::Pace> pace_{detail::Pace::slow};  ///< A hint for thieves. The monitor writes it too.
  std::uint32_t slices_seen_ = 0;                       ///< The monitor's.
  std::atomic<int>* budget_floor_ = nullptr;            ///< Published by `watched_`.

  /// Posted to the victim, which then takes this loop's stealable work.
  struct Restitution : Runnable {
    explicit Restitution(Loop& its_thief) noexcept : Runnable(&take_back), thief(its_thief) {}
    Loop& thief;
    std::atomic<bool> posted{false};  ///< Cleared with a release once it has left the victim's queues.
  } restitution_{*this};

  detail::RunQueue stealable_;  ///< Any loop may steal from it.
  detail::Inbox inbox_;
  detail::TimerWheel wheel_;
  Alarm trim_alarm_{&trim};
  detail::Pulse pulse_{*this};
};

}  // namespace weft::ext
