#include "multicast.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>

#include <weft/ext/at_exit.hpp>

namespace weft::flow::detail {

using weft::detail::Caller;

Multicast::Queue::Queue(Multicast& multicast, const HotSubscriber& subscriber)
    : multicast_(multicast), subscriber_(subscriber) {
  const ext::SpinGuard guard(multicast_.lock_);
  for (const SharedItem& item : multicast_.history_) entries_.push_back({item});
  multicast_.queues_.push_back(*this);
  ++multicast_.queue_count_;
  multicast_.notify_change();
}

Multicast::Queue::~Queue() {
  const ext::SpinGuard guard(multicast_.lock_);
  unlink();
  --multicast_.queue_count_;
  multicast_.notify_change();
}

void Multicast::Queue::offer(const SharedItem& item, std::vector<SharedItem>& dropped) {
  const Overflow policy = subscriber_.options.overflow;
  const bool fits = !full();
  if (overflowed_) return;
  if (!fits && policy == Overflow::fail) {
    overflowed_ = true;
  } else if (!fits && policy == Overflow::drop_newest) {
    ++gap_;
  } else {
    entries_.push_back({item, std::exchange(gap_, 0)});
    if (!fits) {
      entries_[1].gap += entries_[0].gap + 1;
      dropped.push_back(std::move(entries_[0].item));
      entries_.pop_front();
    }
  }
  arrival_.notify();
}

bool Multicast::Queue::try_take(std::vector<Entry>& batch) {
  // An entry that has been taken can no longer be dropped, so `drop_oldest` takes one at a time.
  const BufferOptions& options = subscriber_.options;
  const std::size_t most =
      options.overflow == Overflow::drop_oldest ? 1 : std::clamp<std::size_t>(options.capacity / 16, 1, 64);

  const ext::SpinGuard guard(multicast_.lock_);
  if (blocks_publisher()) multicast_.notify_change();
  const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(std::min(entries_.size(), most));
  batch.assign(std::make_move_iterator(entries_.begin()), std::make_move_iterator(end));
  entries_.erase(entries_.begin(), end);
  batched_ = batch.empty() ? 0 : batch.size() - 1;
  return !batch.empty() || overflowed_ || multicast_.outcome_;
}

bool Multicast::Queue::drain(ProducerGroup* producers) {
  StageWait known([&](ext::Parties& parties) {
    const ext::SpinGuard guard(multicast_.lock_);
    if (entries_.empty() && !overflowed_ && !multicast_.outcome_) producers->add_to(parties);
  });
  for (std::vector<Entry> batch;; batch.clear()) {
    // The condition may be tested again after it has held, and must not take a second batch then.
    arrival_.wait(
        other_stage, [&] { return !batch.empty() || try_take(batch); }, never,
        producers != nullptr ? &known : nullptr);
    if (batch.empty()) break;
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (index % checkpoint_interval == checkpoint_interval - 1) checkpoint();
      if (batch[index].gap != 0) subscriber_.on_gap(batch[index].gap);
      if (!subscriber_.sink(batch[index].item)) return false;
    }
  }
  // Nothing changes once the end has been seen.
  if (gap_ != 0) subscriber_.on_gap(gap_);
  if (overflowed_) {
    throw Overflowed("a subscriber of a hot flow fell behind by more than its buffer of " +
                     std::to_string(subscriber_.options.capacity));
  }
  if (const std::exception_ptr error = *multicast_.outcome()) fail_with(error);
  return true;
}

Multicast::Offer Multicast::check_room() noexcept {
  if (outcome_) return Offer::ended;
  Offer answer = Offer::taken;
  for (const Queue& queue : queues_) {
    if (!queue.blocks_publisher()) continue;
    if (queue.reader_ == Caller::current()) return Offer::blocked_by_caller;
    answer = Offer::full;
  }
  return answer;
}

Multicast::Offer Multicast::offer(const SharedItem& item) {
  std::vector<SharedItem> dropped;
  SharedItem evicted;
  const ext::SpinGuard guard(lock_);
  if (const Offer answer = check_room(); answer != Offer::taken) return answer;
  for (Queue& queue : queues_) queue.offer(item, dropped);
  if (replay_ != 0) history_.push_back(item);
  if (history_.size() > replay_) {
    evicted = std::move(history_.front());
    history_.pop_front();
  }
  return Offer::taken;
}

bool Multicast::publish(const SharedItem& item) {
  checkpoint();
  Offer answer = offer(item);
  if (answer == Offer::full) answer = wait_and_offer(item);
  if (answer == Offer::blocked_by_caller) {
    throw std::logic_error("publish would wait for ever: the caller is a subscriber whose buffer is full");
  }
  return answer == Offer::taken;
}

Multicast::Offer Multicast::wait_and_offer(const SharedItem& item) {
  // A publisher that is also a subscriber does not queue, because the publishers ahead of it may come to wait
  // for its buffer.
  std::unique_lock first_in_line(publishers_, std::defer_lock);
  if (!caller_is_subscriber()) first_in_line.lock();
  StageWait known([this](ext::Parties& parties) {
    const ext::SpinGuard guard(lock_);
    for (const Queue& queue : queues_) {
      if (!outcome_ && queue.blocks_publisher()) parties.add(queue.reader_);
    }
  });
  for (;;) {
    wait_until([this] { return check_room() != Offer::full; }, &known);
    if (const Offer answer = offer(item); answer != Offer::full) return answer;
  }
}

bool Multicast::caller_is_subscriber() noexcept {
  const ext::SpinGuard guard(lock_);
  for (const Queue& queue : queues_) {
    if (queue.reader_ == Caller::current()) return true;
  }
  return false;
}

void Multicast::close(std::exception_ptr error) noexcept {
  const ext::SpinGuard guard(lock_);
  if (outcome_) return;
  outcome_ = std::move(error);
  for (Queue& queue : queues_) queue.arrival_.notify();
  notify_change();
}

std::optional<std::exception_ptr> Multicast::outcome() noexcept {
  const ext::SpinGuard guard(lock_);
  return outcome_;
}

std::size_t Multicast::subscribers() noexcept {
  const ext::SpinGuard guard(lock_);
  return queue_count_;
}

void Multicast::wait_for_subscribers(std::size_t count) {
  wait_until([&] { return queue_count_ >= count || outcome_; });
}

void Multicast::wait_until(ext::FunctionRef<bool()> condition, ext::KnownWait* known) {
  ChangeWaiter waiter;
  const ext::AtExit leaving([&] {
    const ext::SpinGuard guard(lock_);
    waiter.unlink();
  });
  const auto holds = [&] {
    const ext::SpinGuard guard(lock_);
    if (!waiter.linked()) waiters_.push_back(waiter);
    return condition();
  };
  waiter.wake_up.wait(other_stage, holds, never, known);
}

void Multicast::notify_change() noexcept {
  for (ChangeWaiter& waiter : waiters_) waiter.wake_up.notify();
}

}  // namespace weft::flow::detail
