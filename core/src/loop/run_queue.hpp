// What a loop runs next in its task phase.
//
// The rule: work runs in *rounds*, and each round runs all that was waiting when it began. So whatever is
// ready runs in the next round at the latest, and a producer that has had its slice waits for its consumers.
//
// Two kinds of work may go ahead of the round. But if they take a whole slice, the next begins with the
// round.
//
// - *Recent* work is what the running work has just made stealable. It runs newest first, while its data is
//   in the cache, which also keeps a tree of actors as small as its depth.
// - *Arrivals* are tasks that a timer, a socket or another thread has woken. A slice begins with as many
//   tasks as have arrived. Tasks never overtake each other.
//
// Background work has queues and slices of its own. See `slice.hpp`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <weft/ext/loop.hpp>

#include "loop/fifo.hpp"
#include "loop/steal_deque.hpp"

namespace weft::detail {

/// Only its loop may use it, except where noted.
class RunQueue {
 public:
  /// What a thief saw at its first look.
  using Mark = std::array<std::int64_t, 2>;

  bool has_normal() const noexcept { return !pinned_.empty() || !stealable_.empty(); }
  bool has_background() const noexcept { return !background_pinned_.empty() || !background_.empty(); }
  std::size_t size() const noexcept {
    return pinned_.size() + stealable_.size() + background_pinned_.size() + background_.size();
  }
  const Fifo& pinned() const noexcept { return pinned_; }

  /// Work that only this loop may run.
  void push_pinned(ext::Runnable& work, Priority priority = Priority::normal) noexcept {
    if (priority == Priority::normal) [[likely]]
      return pinned_.push(work);
    background_pinned_.push(work);
  }
  /// The same, to run before all else.
  void push_first(ext::Runnable& work) noexcept;
  void count_arrival() noexcept { ++arrivals_; }

  void push_recent(ext::Runnable& work) noexcept {
    ++recent_;
    stealable_.push(work);
  }
  void push_stealable(ext::Runnable& work, ext::QueuePosition position) noexcept;

  void begin_slice(Priority priority) noexcept;
  void end_slice() noexcept;

  /// Null unless recent work is next. `pop` then says what is.
  [[gnu::always_inline]] ext::Runnable* pop_recent() noexcept {
    if (recent_ == 0 || diverted_) return nullptr;
    --recent_;
    return stealable_.pop_newest();
  }

  /// Null if the slice has nothing left to run.
  ext::Runnable* pop() noexcept {
    if (diverted_) [[unlikely]]
      return pop_diverted();
    recent_ = 0;
    slices_since_round_ = 0;
    if (stealable_due_ != 0) return pop_from_round();
    if (pinned_due_ == 0) {
      // Tasks that wake each other begin a round at nearly every dispatch.
      if (pinned_.empty() || !stealable_.empty()) return pop_from_round();
      pinned_due_ = pinned_.size();
      pinned_next_ = !pinned_next_;
    }
    --pinned_due_;
    return pinned_.pop();
  }

  // Any thread. They are hints.
  bool has_stealable(Priority lowest) const noexcept {
    return !stealable_.empty() || (lowest == Priority::background && !background_.empty());
  }
  Mark mark() const noexcept { return {stealable_.mark(), background_.mark()}; }

  /// Takes some of the victim's stealable work, if that has been waiting since `mark`.
  bool steal_from(RunQueue& victim, const Mark& mark) noexcept;

  /// Moves out all stealable work that is not background work.
  void drain_stealable(Fifo& into) noexcept;

  /// Gives back the memory of a burst.
  void shrink() noexcept;

 private:
  void demote_recent() noexcept;
  ext::Runnable* pop_diverted() noexcept;
  ext::Runnable* pop_from_round() noexcept;

  Fifo pinned_;
  std::size_t recent_ = 0;         ///< How many of the newest in `stealable_` are recent, or more.
  std::size_t pinned_due_ = 0;     ///< How many of `pinned_` belong to this round.
  std::size_t stealable_due_ = 0;  ///< The same for `stealable_`, or more.
  bool diverted_ = false;          ///< Set while `first_` is not zero, or the slice is for background work.
  bool pinned_next_ = false;       ///< The two queues alternate.
  bool background_slice_ = false;
  std::size_t first_ = 0;  ///< How many of `pinned_` go before all else.
  std::size_t arrivals_ = 0;
  std::size_t left_over_ = 0;   ///< The size of `pinned_` when the last slice ended.
  int slices_since_round_ = 0;  ///< Slices begun since the round last made progress.
  Fifo background_pinned_;

  StealDeque stealable_;
  StealDeque background_;
};

}  // namespace weft::detail
