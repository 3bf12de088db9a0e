// How a layer above the core puts work on a loop.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/detail/local.hpp>
#include <weft/detail/tuning.hpp>

namespace weft::detail {
bool renew_budget() noexcept;
}

namespace weft::ext {

/// Work that a loop calls as a plain function, on the loop's own stack. If the work waits, it keeps that
/// stack and later goes on in the task phase, and the loop continues on another stack. The function must open
/// a `RunContext` before it calls users' code. A runnable is in one queue at most, and may be queued again
/// once `run` has been called.
struct Runnable {
  using Function = void (*)(Runnable&) noexcept;

  constexpr explicit Runnable(Function function) noexcept : run(function) {}
  Runnable(const Runnable&) = delete;
  Runnable& operator=(const Runnable&) = delete;

  Function run;              ///< Null only in the runtime's own entries, such as a suspended fiber.
  Runnable* next = nullptr;  ///< Belongs to the queue.
};

/// The queues of a loop. What is added to `io`, `immediate`, `close` or `flush` while that queue runs is
/// left for the next turn.
enum class Queue : std::uint8_t {
  io,          ///< After the poll.
  task,        ///< In order, for a bounded slice.
  background,  ///< The same, for work of `Priority::background`.
  immediate,   ///< After the tasks.
  close,       ///< After the immediates.
  flush,  ///< Just before the next poll, which does not wait for it: where a turn's writes leave together.
  tick,   ///< As soon as the running code returns or waits.
  microtask,  ///< After the ticks.
};

/// The calling thread's loop, or null.
inline Loop* current_loop() noexcept { return detail::local.loop; }

/// The calling thread's loop. Throws `std::logic_error`, naming `operation`, on a thread that is no loop.
Loop& require_loop(const char* operation);

/// The loop with this index in the caller's runtime. Throws `std::out_of_range`.
Loop& loop_at(std::size_t index);

std::size_t index_of(const Loop& loop) noexcept;

/// How many loops the runtime of `loop` has.
std::size_t loop_count(const Loop& loop) noexcept;

/// Queues work on the calling loop.
void schedule(Runnable& work, Queue queue = Queue::task) noexcept;

/// Queues work in the task phase of `loop`, from any thread. The caller must know that the runtime cannot
/// close first, for instance because one of its tasks is waiting for this work.
void post(Loop& loop, Runnable& work) noexcept;

/// Where stealable work goes, among other stealable work.
enum class QueuePosition : std::uint8_t {
  next,        ///< First. The caller keeps running, so a sleeping loop may be woken to steal.
  handoff,     ///< First. The caller is about to wait, so this loop will be free.
  later,       ///< After all that is waiting: the work has just had its share.
  background,  ///< With `Priority::background`.
};

/// Queues work that holds no stack, so that any loop of `near`'s runtime may run it: the caller's, unless an
/// idle one steals it. Any thread, under the same rule as `post`.
void schedule_stealable(Loop& near, Runnable& work, QueuePosition position = QueuePosition::next) noexcept;

/// The same with `QueuePosition::next`, for a caller that is a loop of the right runtime.
void schedule_stealable(Runnable& work) noexcept;

/// Whether the calling loop has more work than it can do while another loop sleeps. Work that needs no stack
/// between two items should then return, and queue itself as stealable. It is true once in a slice at most.
bool thief_is_waiting() noexcept;

/// The calling loop's index, or a small number for a thread that is no loop. Use it to spread threads over
/// the parts of something shared. Two threads may have the same.
std::size_t thread_number() noexcept;

/// Throws `std::system_error` if the caller has no stack to wait with. Call it before starting what cannot be
/// withdrawn. Loops only.
void require_stack();

/// Counts something that keeps the runtime alive, such as I/O in progress, on the calling loop.
void add_reference() noexcept;
void drop_reference() noexcept;

/// Holds one such reference for a block. It does nothing on a thread that is no loop.
class [[nodiscard]] LoopReference {
 public:
  LoopReference() noexcept {
    if (current_loop() != nullptr) add_reference();
  }
  LoopReference(const LoopReference&) = delete;
  LoopReference& operator=(const LoopReference&) = delete;
  ~LoopReference() {
    if (current_loop() != nullptr) drop_reference();
  }
};

/// Lets other work run, as `checkpoint` does at the end of a slice, and even if the caller is cancelled.
void force_yield() noexcept;

/// Spends one unit of the budget. False when it is time for other work: work that takes items in a batch
/// should then queue itself again and return. If true, enough is left for one more item.
inline bool spend_budget() noexcept {
  using detail::local;
  if (--local.budget >= local.budget_floor.load(std::memory_order_relaxed) + detail::tuning::budget_reserve)
      [[likely]]
    return true;
  return detail::renew_budget();
}

}  // namespace weft::ext
