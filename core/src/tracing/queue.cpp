// Spans are encoded as they end, into a buffer that their thread seldom shares, so the exporter only joins
// bytes. All threads share one word, which holds the queue's size in spans and in bytes.
//
// The queue lasts as long as the process, because a span may end on any thread after its exporter has.
#include "tracing/queue.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <weft/detail/protobuf.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/simulation.hpp>
#include <weft/ext/span_queue.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/metrics.hpp>

namespace weft {
namespace {

constexpr std::size_t max_batch_bytes = std::size_t{1} << 20;
constexpr int random_bits = 56;  ///< At the end of a trace id.

/// Spans in the high half and bytes in the low one.
constexpr std::uint64_t load_of(std::size_t spans, std::size_t bytes) noexcept { return spans << 32 | bytes; }
constexpr std::size_t spans_in(std::uint64_t load) noexcept { return load >> 32; }
constexpr std::size_t bytes_in(std::uint64_t load) noexcept { return load & UINT32_MAX; }

metrics::Counter dropped(std::string_view reason) {
  return {"weft_spans_dropped_total",
          "Sampled spans that did not reach the collector.",
          {{"reason", std::string(reason)}}};
}

struct alignas(detail::cache_line) Buffer {
  ext::SpinLock lock;  ///< Guards the rest.
  bool open = false;
  std::string spans;
};

struct SharedQueue {
  bool is_full_batch(std::uint64_t at) const noexcept {
    return spans_in(at) >= batch_spans || bytes_in(at) >= batch_bytes;
  }

  std::atomic<bool> has_reader{false};
  // Written while all buffers are closed. Read by the reader, or under the lock of an open buffer.
  std::size_t max_spans = 0;
  std::size_t max_bytes = 0;
  std::size_t batch_spans = 0;
  std::size_t batch_bytes = 0;
  // Each stands by itself, so relaxed is enough.
  std::atomic<std::uint64_t> sample_from{0};
  std::atomic<bool> follow_parent{true};
  std::atomic<std::int64_t> clock_offset{0};
  const metrics::Counter overflowed = dropped("queue_full");

  /// Rises under the lock of the buffer that gets the span. Sequentially consistent, for `changed`.
  alignas(detail::cache_line) std::atomic<std::uint64_t> load{0};
  ext::AtomicNotify changed;
  std::array<Buffer, 64> buffers;
};

SharedQueue& queue() {
  static SharedQueue& only = *new SharedQueue;
  return only;
}

/// Spans are timed by the steady clock, so that a step of the wall clock gives none a wrong length.
void read_wall_clock() noexcept {
  using namespace std::chrono;
  nanoseconds offset{};
  for (bool was_preempted = true; was_preempted;) {
    const TimePoint before = now();
    offset = ext::wall_clock().time_since_epoch() - before.time_since_epoch();
    was_preempted = now() - before > 1ms;
  }
  // Reading two clocks has some jitter, which must not move a child out of its parent.
  if (abs(offset - nanoseconds(queue().clock_offset.load(std::memory_order_relaxed))) > 10ms)
    queue().clock_offset.store(offset.count(), std::memory_order_relaxed);
}

}  // namespace

constinit std::atomic<bool> detail::tracing_enabled{false};

bool detail::should_sample(const tracing::SpanContext& span, const tracing::SpanContext& parent) noexcept {
  if (parent && queue().follow_parent.load(std::memory_order_relaxed)) return parent.sampled();
  std::uint64_t randomness = 0;
  for (std::size_t i = span.trace_id.size() - random_bits / 8; i < span.trace_id.size(); ++i)
    randomness = randomness << 8 | span.trace_id[i];
  return randomness >= queue().sample_from.load(std::memory_order_relaxed);
}

std::uint64_t detail::unix_time(TimePoint time) noexcept {
  return static_cast<std::uint64_t>(time.time_since_epoch().count() +
                                    queue().clock_offset.load(std::memory_order_relaxed));
}

void detail::queue_span(std::size_t size, ext::FunctionRef<void(char*)> write) noexcept {
  SharedQueue& all = queue();
  Buffer& buffer = all.buffers[ext::thread_number() % all.buffers.size()];
  ext::SpinGuard guard(buffer.lock);
  if (!buffer.open) return;
  const std::uint64_t added = load_of(1, size);
  std::uint64_t before = all.load.load(std::memory_order_relaxed);
  do {
    if (spans_in(before) >= all.max_spans || bytes_in(before) + size > all.max_bytes)
      return all.overflowed.add();
  } while (!all.load.compare_exchange_weak(before, before + added));
  try {
    buffer.spans.resize(buffer.spans.size() + size);
  } catch (const std::bad_alloc&) {
    all.load -= added;
    return all.overflowed.add();
  }
  write(buffer.spans.data() + buffer.spans.size() - size);
  const bool is_news = before == 0 || (!all.is_full_batch(before) && all.is_full_batch(before + added));
  guard.unlock();
  if (is_news) all.changed.notify();
}

namespace ext {

SpanQueue::SpanQueue(const SpanQueueOptions& options) {
  if (std::isnan(options.sample_ratio) || options.sample_ratio < 0 || options.sample_ratio > 1)
    throw std::invalid_argument("the ratio of traces to sample must be from 0 to 1");
  if (options.max_spans == 0 || options.max_bytes == 0 || options.max_batch_spans == 0)
    throw std::invalid_argument("the limits of the span queue must not be zero");
  SharedQueue& all = queue();
  if (all.has_reader.exchange(true)) throw std::logic_error("this process is exporting spans already");
  all.max_spans = std::min<std::size_t>(options.max_spans, INT32_MAX);
  all.max_bytes = std::min<std::size_t>(options.max_bytes, INT32_MAX);
  all.batch_spans = std::min(options.max_batch_spans, (all.max_spans + 1) / 2);
  all.batch_bytes = std::min(max_batch_bytes, (all.max_bytes + 1) / 2);
  all.sample_from =
      static_cast<std::uint64_t>((1 - options.sample_ratio) * (std::uint64_t{1} << random_bits));
  all.follow_parent = options.follow_parent;
  read_wall_clock();
  for (Buffer& buffer : all.buffers) {
    const SpinGuard guard(buffer.lock);
    buffer.open = true;
  }
  detail::tracing_enabled = true;
}

SpanQueue::~SpanQueue() {
  SharedQueue& all = queue();
  detail::tracing_enabled = false;
  for (Buffer& buffer : all.buffers) {
    std::string rest;
    const SpinGuard guard(buffer.lock);
    buffer.open = false;
    rest.swap(buffer.spans);
  }
  if (const std::size_t left = spans_in(all.load.exchange(0)); left > 0) count_dropped("shutdown", left);
  all.has_reader = false;
}

std::size_t SpanQueue::size() const noexcept { return spans_in(queue().load); }
bool SpanQueue::has_full_batch() const noexcept { return queue().is_full_batch(queue().load); }
void SpanQueue::wait(FunctionRef<bool()> condition, TimePoint deadline) {
  queue().changed.wait({"spans to export"}, condition, deadline);
}
void SpanQueue::wake() noexcept { queue().changed.notify(); }

SpanBatch SpanQueue::take() {
  SharedQueue& all = queue();
  read_wall_clock();
  if (taken_.size() - offset_ < all.batch_bytes) {
    taken_.erase(0, std::exchange(offset_, 0));
    for (Buffer& buffer : all.buffers) {
      std::string spans;
      SpinGuard guard(buffer.lock);
      spans.swap(buffer.spans);
      guard.unlock();
      taken_ += spans;
    }
  }
  const std::string_view available = std::string_view(taken_).substr(offset_);
  std::string_view rest = available;
  SpanBatch batch;
  for (; !rest.empty() && !all.is_full_batch(load_of(batch.count, available.size() - rest.size()));
       ++batch.count)
    detail::protobuf::take_field(rest);
  batch.spans = available.substr(0, available.size() - rest.size());
  offset_ += batch.spans.size();
  if (rest.empty()) {
    std::string().swap(taken_);
    offset_ = 0;
  }
  all.load -= load_of(batch.count, batch.spans.size());
  return batch;
}

void SpanQueue::count_dropped(std::string_view reason, std::size_t spans) { dropped(reason).add(spans); }

}  // namespace ext
}  // namespace weft
