#include "loop/run_queue.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {

void RunQueue::push_first(ext::Runnable& work) noexcept {
  pinned_.push_front(work);
  ++first_;
  ++pinned_due_;
  diverted_ = true;
}

void RunQueue::push_stealable(ext::Runnable& work, ext::QueuePosition position) noexcept {
  switch (position) {
    case ext::QueuePosition::next:
    case ext::QueuePosition::handoff: return push_recent(work);
    case ext::QueuePosition::later: return stealable_.push_beneath(work, recent_);
    case ext::QueuePosition::background: return background_.push(work);
  }
}

// Moves the recent work into the next round, with the newest first. The newest is often the consumer that the
// others are about to send to, and they would all have to wait for room.
void RunQueue::demote_recent() noexcept {
  const std::size_t count = std::exchange(recent_, 0);
  if (ext::Runnable* const newest = count > 1 ? stealable_.pop_newest() : nullptr)
    stealable_.push_beneath(*newest, count - 1);
}

void RunQueue::begin_slice(Priority priority) noexcept {
  background_slice_ = priority == Priority::background;
  arrivals_ += pinned_.size() - left_over_;
  if (!background_slice_) {
    if (slices_since_round_ > 0) demote_recent();
    if (slices_since_round_++ < 2) first_ = std::min(std::exchange(arrivals_, 0), pinned_.size());
  }
  diverted_ = background_slice_ || first_ != 0;
}

void RunQueue::end_slice() noexcept {
  left_over_ = pinned_.size();
  first_ = 0;
}

ext::Runnable* RunQueue::pop_diverted() noexcept {
  if (first_ != 0) {
    --first_;
    if (pinned_due_ != 0) --pinned_due_;
    return pinned_.pop();
  }
  if (!background_slice_) {
    diverted_ = false;
    ext::Runnable* const recent = pop_recent();
    return recent != nullptr ? recent : pop();
  }
  pinned_next_ = !pinned_next_;
  if (pinned_next_ && !background_pinned_.empty()) return background_pinned_.pop();
  ext::Runnable* const work = background_.empty() ? nullptr : background_.pop_oldest();
  return work != nullptr ? work : background_pinned_.pop();
}

ext::Runnable* RunQueue::pop_from_round() noexcept {
  for (;;) {
    if (pinned_due_ == 0 && stealable_due_ == 0) {
      pinned_due_ = pinned_.size();
      stealable_due_ = stealable_.size();
      if (pinned_due_ == 0 && stealable_due_ == 0) return nullptr;
    }
    pinned_next_ = !pinned_next_;
    if (pinned_due_ != 0 && (pinned_next_ || stealable_due_ == 0)) {
      --pinned_due_;
      return pinned_.pop();
    }
    --stealable_due_;
    if (ext::Runnable* const work = stealable_.pop_oldest()) return work;
    stealable_due_ = 0;
  }
}

bool RunQueue::steal_from(RunQueue& victim, const Mark& mark) noexcept {
  return stealable_.steal_from(victim.stealable_, mark[0]) ||
         (!has_background() && background_.steal_from(victim.background_, mark[1]));
}

void RunQueue::drain_stealable(Fifo& into) noexcept {
  while (ext::Runnable* const work = stealable_.pop_oldest()) into.push(*work);
}

void RunQueue::shrink() noexcept {
  stealable_.shrink();
  background_.shrink();
}

}  // namespace weft::detail
