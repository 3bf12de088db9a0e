#include "multicast.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>

#include <weft/ext/at_exit.hpp>

namespace weft::flow::detail {

using weft::detail::Caller;

Multicast::Queue::Queue(Multicast& multicast, const HotSubscriber& subscriber)
    : multicast_(multicast), subscriber_(subscriber) {
  const ext::BiasedGuard guard(multicast_.lock_);
  multicast_.end_staging();
  for (const SharedItem& item : multicast_.history_) entries_.push(item);
  multicast_.queues_.push_back(*this);
  ++multicast_.queue_count_;
  multicast_.notify_change();
}

Multicast::Queue::~Queue() {
  ext::BiasedGuard guard(multicast_.lock_);
  multicast_.end_staging();
  unlink();
  --multicast_.queue_count_;
  multicast_.notify_change();
  if (!multicast_.boxed_) return;
  guard.unlock();
  for (const ItemWord& word : entries_.words()) word.box->release();
}

void Multicast::Queue::offer(const SharedItem& item, std::vector<ext::Ref<ext::Counted>>& dropped) {
  const Overflow policy = subscriber_.options.overflow;
  const bool fits = !full();
  if (overflowed_) return;
  if (!fits && policy == Overflow::fail) {
    overflowed_ = true;
  } else if (!fits && policy == Overflow::drop_newest) {
    const std::uint64_t end = position_ + entries_.size();
    if (gaps_.empty() || gaps_.back().before != end) gaps_.push_back({end, 0});
    ++gaps_.back().count;
  } else {
    if (!fits) {
      if (gaps_.empty()) gaps_.push_back({});
      if (item.is_boxed()) {
        dropped.emplace_back();  // First, since it may throw.
        dropped.back() = ext::Ref<ext::Counted>::adopt(entries_.words().front().box);
      }
      entries_.pop(1);
      gaps_.front() = {++position_, gaps_.front().count + 1};
    }
    entries_.push(item);
  }
  arrival_.notify();
}

bool Multicast::Queue::try_take(Batch& batch) {
  // An entry that has been taken can no longer be dropped, so `drop_oldest` takes one at a time.
  const BufferOptions& options = subscriber_.options;
  const std::size_t most = options.overflow == Overflow::drop_oldest
                               ? 1
                               : std::clamp<std::size_t>(options.capacity / 16, 1, Batch::most);

  const ext::BiasedGuard guard(multicast_.lock_);
  multicast_.distribute();
  if (blocks_publisher()) multicast_.notify_change();
  if (entries_.empty()) {
    batched_ = 0;
    multicast_.end_staging();  // So that the next item wakes this subscriber.
    return overflowed_ || multicast_.outcome_;
  }
  if (!gaps_.empty() && gaps_.front().before == position_) {
    batch.gap = gaps_.front().count;
    gaps_.pop_front();
  }
  batch.size = std::min(gaps_.empty() ? entries_.size() : gaps_.front().before - position_, most);
  batch.boxed = multicast_.boxed_;
  std::copy_n(entries_.words().data(), batch.size, batch.words.data());
  entries_.pop(batch.size);
  position_ += batch.size;
  batched_ = batch.size - 1;
  return true;
}

bool Multicast::Queue::deliver(const Batch& batch) const {
  const std::span words(batch.words.data(), batch.size);
  const ext::AtExit release([&] {
    if (!batch.boxed) return;
    for (const ItemWord& word : words) word.box->release();
  });
  if (batch.gap != 0) subscriber_.on_gap(batch.gap);
  for (std::size_t first = 0; first < words.size(); first += checkpoint_interval) {
    if (first != 0) checkpoint();
    if (!subscriber_.sink(words.subspan(first, std::min(checkpoint_interval, words.size() - first))))
      return false;
  }
  return true;
}

bool Multicast::Queue::drain(ProducerGroup* producers) {
  StageWait known([&](ext::Parties& parties) {
    const ext::BiasedGuard guard(multicast_.lock_);
    if (entries_.empty() && !overflowed_ && !multicast_.outcome_) producers->add_to(parties);
  });
  for (;;) {
    Batch batch;
    // The condition may be tested again after it has held, and must not take a second batch then.
    arrival_.wait(
        other_stage, [&] { return batch.size != 0 || try_take(batch); }, never,
        producers != nullptr ? &known : nullptr);
    if (batch.size == 0) break;
    if (!deliver(batch)) return false;
  }
  // Nothing changes once the end has been seen.
  if (!gaps_.empty()) subscriber_.on_gap(gaps_.front().count);
  if (overflowed_) {
    throw Overflowed("a subscriber of a hot flow fell behind by more than its buffer of " +
                     std::to_string(subscriber_.options.capacity));
  }
  if (const std::exception_ptr error = *multicast_.outcome()) fail_with(error);
  return true;
}

void Multicast::distribute() noexcept {
  if (staged_count_ == 0) return;
  for (Queue& queue : queues_) queue.entries_.push({staged_.data(), staged_count_});
  staging_limit_ -= std::exchange(staged_count_, 0);
}

void Multicast::end_staging() noexcept {
  distribute();
  staging_limit_ = 0;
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
  std::vector<ext::Ref<ext::Counted>> dropped;
  SharedItem evicted;
  const ext::BiasedGuard guard(lock_);
  end_staging();
  if (const Offer answer = check_room(); answer != Offer::taken) return answer;
  boxed_ = item.is_boxed();
  std::size_t least_room = replay_ == 0 ? staged_.size() : 0;
  for (Queue& queue : queues_) {
    queue.offer(item, dropped);
    least_room = queue.overflowed_ ? 0 : std::min(least_room, queue.room());
  }
  staging_limit_ = least_room;
  if (replay_ != 0) history_.push_back(item);
  if (history_.size() > replay_) {
    evicted = std::move(history_.front());
    history_.pop_front();
  }
  return Offer::taken;
}

bool Multicast::offer_or_wait(const SharedItem& item) {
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
    const ext::BiasedGuard guard(lock_);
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
  const ext::BiasedGuard guard(lock_);
  for (const Queue& queue : queues_) {
    if (queue.reader_ == Caller::current()) return true;
  }
  return false;
}

void Multicast::close(std::exception_ptr error) noexcept {
  const ext::BiasedGuard guard(lock_);
  if (outcome_) return;
  end_staging();
  outcome_ = std::move(error);
  for (Queue& queue : queues_) queue.arrival_.notify();
  notify_change();
}

std::optional<std::exception_ptr> Multicast::outcome() noexcept {
  const ext::BiasedGuard guard(lock_);
  return outcome_;
}

std::size_t Multicast::subscribers() noexcept {
  const ext::BiasedGuard guard(lock_);
  return queue_count_;
}

void Multicast::wait_for_subscribers(std::size_t count) {
  wait_until([&] { return queue_count_ >= count || outcome_; });
}

void Multicast::wait_until(ext::FunctionRef<bool()> condition, ext::KnownWait* known) {
  ChangeWaiter waiter;
  const ext::AtExit leaving([&] {
    const ext::BiasedGuard guard(lock_);
    waiter.unlink();
  });
  const auto holds = [&] {
    const ext::BiasedGuard guard(lock_);
    if (!waiter.linked()) waiters_.push_back(waiter);
    return condition();
  };
  waiter.wake_up.wait(other_stage, holds, never, known);
}

void Multicast::notify_change() noexcept {
  for (ChangeWaiter& waiter : waiters_) waiter.wake_up.notify();
}

}  // namespace weft::flow::detail
