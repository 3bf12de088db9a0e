#include <weft/flow/detail/parallel_map.hpp>

#include <algorithm>
#include <cassert>
#include <chrono>
#include <limits>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/offload.hpp>
#include <weft/parallel.hpp>

namespace weft::flow::detail {

namespace {
using namespace std::chrono_literals;

/// How long a job should take. After each job the loop wakes and spins for up to 50 us, on a core that the
/// pool could use.
constexpr std::chrono::nanoseconds batch_time = 1ms;

/// So that the pool's queue does not run dry while the loop waits for a core.
constexpr std::size_t batches_per_thread = 4;

/// How long all the batches in flight should take, and the longest that one job goes on claiming items.
constexpr std::chrono::nanoseconds horizon = batches_per_thread * batch_time;

/// How long the reader waits for a batch before it takes the items back. It is longer than the time for
/// which the kernel usually preempts a job.
constexpr std::chrono::nanoseconds patience = 10ms;

constexpr std::size_t largest_batch = 4096;
constexpr std::size_t fastest_growth = 4;

/// How many items may be in flight however slow they are, unless the caller has set a limit.
constexpr std::size_t least_read_ahead = 64;

/// A value of `Batch::next` that is no item.
constexpr std::size_t no_item = std::numeric_limits<std::size_t>::max() / 2;

}  // namespace

ParallelMap::ParallelMap(std::optional<std::size_t> limit, MakeBlock make_block)
    : limit_(limit),
      make_block_(make_block),
      most_batches_(batches_per_thread *
                    weft::detail::offload_threads(ext::require_loop("a flow that reads ahead"))) {}

bool ParallelMap::run(ext::FunctionRef<void()> gather) {
  const Task<> writer = start_writer(arrivals_, {}, SharedFunction<void()>([&] {
                                       const std::exception_ptr error = outcome_of(gather);
                                       start_open_batch();
                                       if (error) fail_with(error);
                                     }));
  const ext::AtExit stopping([this] { stop(); });
  return read();
}

bool ParallelMap::admits(std::size_t items, std::size_t batches) const noexcept {
  return limit_ ? items < *limit_ : items < least_read_ahead || batches < most_batches_;
}

void ParallelMap::open_batch() {
  while (!admits(in_flight_, batches_.size())) {
    full_.store(true);
    StageWait known([this](ext::Parties& parties) {
      if (full_.load()) parties.add(reader_);
    });
    room_.wait(other_stage, [this] { return !full_.load(); }, never, &known);
  }
  open_capacity_ = limit_ ? std::min(batch_size_, *limit_ - in_flight_) : batch_size_;
  review_at_ = std::min(open_capacity_, checkpoint_interval);
  open_until_ = now() + batch_time;
  open_ = &batches_.emplace_back(make_block_(open_capacity_), 0, 0);
  if (arrivals_.has_room()) arrivals_.push({});
}

void ParallelMap::review_open_batch() {
  if (review_at_ == open_capacity_ || now() > open_until_) return start_open_batch();
  review_at_ = std::min(open_capacity_, review_at_ + 2 * checkpoint_interval);
}

void ParallelMap::start_open_batch() {
  if (open_ == nullptr) return;
  start(std::prev(batches_.end()));
  open_ = nullptr;
}

void ParallelMap::start_postponed() {
  std::size_t items = 0;
  std::size_t batches = 0;
  for (auto batch = batches_.begin(); postponed_ != 0 && admits(items, batches); ++batch, ++batches) {
    assert(batch != batches_.end() && &*batch != open_);
    if (!batch->task.valid()) {
      split(batch, batch->first + batch_size_);
      start(batch);
      --postponed_;
    }
    items += batch->end - batch->first;
  }
}

void ParallelMap::start(Position batch) {
  if (stopped_) return;
  batch->task = spawn([this, batch, first = batch->first, end = batch->end] { run_job(batch, first, end); });
}

void ParallelMap::run_job(Position batch, std::size_t first, std::size_t end) {
  std::size_t done = first;
  batch->error = outcome_of([&] {
    offload([&, &block = *batch->block, &next = batch->next] {
      const TimePoint due = end - first > checkpoint_interval ? now() + horizon : never;
      while (done != end && next.fetch_add(1, std::memory_order_release) == done) {
        block.compute(done);
        if ((++done - first) % checkpoint_interval == 0 && now() > due) return;
      }
    });
  });
  batch->ready = done;
  if (batch->error || stopped_) {
    batch->end = done;
  } else {
    split(batch, done);
    start_postponed();
  }
  batch->block->destroy_items(first, done);
}

/// Postpones the items from `at` on, if there are any.
void ParallelMap::split(Position batch, std::size_t at) {
  if (at >= batch->end) return;
  batches_.emplace(std::next(batch), batch->block, at, batch->end);
  batch->end = at;
  ++postponed_;
}

bool ParallelMap::read() {
  for (;;) {
    while (batches_.empty()) {
      if (arrivals_.next() == PipeCore::Next::end) return arrivals_.finish();
      arrivals_.pop();
    }
    Batch& head = batches_.front();
    if (&head == open_) start_open_batch();
    if (const std::size_t count = head.ready - head.first; count != 0) {
      release(1);  // The item that the sink is busy with is not read ahead.
      if (!head.block->deliver(head.first, head.first + count)) return false;
      head.first += count;
      release(count - 1);
      adapt(count);
    } else if (!head.task.done()) {
      await(head);
    } else {
      head.task.get();
      if (head.error) fail_with(head.error);
      batches_.pop_front();
      release(0);
      start_postponed();
    }
  }
}

void ParallelMap::await(const Batch& head) {
  if (!batching_) return head.task.wait();
  try {
    with_timeout(patience, [&] { head.task.wait(); });
  } catch (const TimedOut&) {
    take_back();
  }
}

// The later batches are taken back too, or the head's items would queue behind them in the pool.
void ParallelMap::take_back() {
  batch_size_ = 1;
  batching_ = false;
  for (auto batch = batches_.begin(); batch != batches_.end(); ++batch) {
    if (!batch->task.valid() || batch->end - batch->ready <= 1) continue;
    const std::size_t unclaimed = batch->next.exchange(no_item, std::memory_order_acquire);
    assert(unclaimed <= batch->end);
    if (unclaimed > batch->ready) batch->ready = unclaimed - 1;
    split(batch, unclaimed);
  }
  if (std::exchange(open_, nullptr) != nullptr) ++postponed_;
  start_postponed();
}

void ParallelMap::release(std::size_t items) noexcept {
  in_flight_ -= items;
  if (!full_.load() || !admits(in_flight_, batches_.size())) return;
  full_.store(false);
  room_.notify();
}

// A period ends when the reader has had a full set of batches, or should have had.
void ParallelMap::adapt(std::size_t items) noexcept {
  period_items_ += items;
  const TimePoint present = now();
  const std::chrono::nanoseconds elapsed = std::max(present - period_start_, 1ns);
  if (elapsed < horizon && period_items_ < batch_size_ * most_batches_) return;
  const std::size_t per_horizon = std::exchange(period_items_, 0) * horizon.count() / elapsed.count();
  const std::size_t wanted = std::min(per_horizon, limit_.value_or(per_horizon)) / most_batches_;
  batch_size_ = std::clamp<std::size_t>(wanted, 1, std::min(batch_size_ * fastest_growth, largest_batch));
  batching_ = batching_ || batch_size_ > 1;
  period_start_ = present;
}

void ParallelMap::stop() noexcept {
  stopped_ = true;
  for (Batch& batch : batches_) {
    batch.next.store(no_item, std::memory_order_relaxed);
    if (batch.task.valid()) batch.task.cancel();
  }
}

}  // namespace weft::flow::detail
