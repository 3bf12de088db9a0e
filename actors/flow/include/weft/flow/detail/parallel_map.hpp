// `map_parallel`. A task runs the upstream and gathers its items into *batches*. Each batch is one job of the
// offload pool, and the reader takes the batches' results in order.
//
// A job costs a microsecond, and waking a thread many, so cheap items must travel together. The size of a
// batch starts at one and follows the rate at which the reader gets items, so that a job takes about a
// millisecond. Items may turn slow, rare or large at any moment, so nothing relies on that size:
//
// - The reader starts a batch that is not full as soon as it has no other to wait for.
// - Gathering a batch and computing one both have a time limit, which also bounds the memory that they fill.
// - A job claims its items one by one. If the reader has waited too long, it takes back all the unclaimed
//   items, which then run as one job each, and it passes on the results that are ready.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/pipe.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

/// Consecutive items, with room for their results. The parts of a batch that has been split share it.
class ItemBlock {
 public:
  virtual ~ItemBlock() = default;

  /// In a job.
  virtual void compute(std::size_t index) = 0;
  virtual void destroy_items(std::size_t first, std::size_t end) noexcept = 0;
  /// Passes results to the reader's sink, and returns as a sink does.
  virtual bool deliver(std::size_t first, std::size_t end) = 0;
};

/// All of one run that does not depend on the types. The reader makes it, and only the reader's loop may use
/// it.
class ParallelMap {
 public:
  using MakeBlock = ext::FunctionRef<std::shared_ptr<ItemBlock>(std::size_t capacity)>;

  ParallelMap(std::optional<std::size_t> limit, MakeBlock make_block);

  /// Calls `gather` in a task, delivers the results, and returns as a body does.
  bool run(ext::FunctionRef<void()> gather);

  /// For `gather`: waits for room, and returns the block that the next item must be appended to.
  ItemBlock& open_block() {
    if (open_ == nullptr) [[unlikely]]
      open_batch();
    return *open_->block;
  }
  void count_item() {
    ++in_flight_;
    if (++open_->end == review_at_) [[unlikely]]
      review_open_batch();
  }

 private:
  /// A range of a block. One that is neither open nor started is *postponed*.
  struct alignas(weft::detail::cache_line) Batch {
    Batch(std::shared_ptr<ItemBlock> its_block, std::size_t its_first, std::size_t its_end) noexcept
        : block(std::move(its_block)), first(its_first), ready(its_first), end(its_end), next(its_first) {}

    const std::shared_ptr<ItemBlock> block;
    std::size_t first;  ///< The next result to deliver.
    std::size_t ready;  ///< The results before this one exist.
    std::size_t end;
    /// The item that the job claims next. A claim releases the results before it, paired with `take_back`.
    std::atomic<std::size_t> next;
    std::exception_ptr error;  ///< It comes after the results.
    Task<> task;
  };
  using Position = std::list<Batch>::iterator;

  /// Whether a batch may begin behind so many items and batches.
  bool admits(std::size_t items, std::size_t batches) const noexcept;
  void open_batch();
  void review_open_batch();
  void start_open_batch();
  void start_postponed();
  void start(Position batch);
  void run_job(Position batch, std::size_t first, std::size_t end);
  void split(Position batch, std::size_t at);

  bool read();
  void await(const Batch& head);
  void take_back();
  void release(std::size_t items) noexcept;
  void adapt(std::size_t items) noexcept;
  void stop() noexcept;

  const std::optional<std::size_t> limit_;
  const MakeBlock make_block_;
  const weft::detail::Caller reader_ = weft::detail::Caller::current();
  const std::size_t most_batches_;

  std::size_t batch_size_ = 1;
  bool batching_ = false;  ///< There may be a batch of more than one item.
  TimePoint period_start_ = now();
  std::size_t period_items_ = 0;

  Batch* open_ = nullptr;  ///< The last batch, while items are being added to it.
  std::size_t open_capacity_ = 0;
  std::size_t review_at_ = 0;
  TimePoint open_until_;

  std::size_t in_flight_ = 0;  ///< Items that have been gathered and not delivered.
  std::size_t postponed_ = 0;
  bool stopped_ = false;
  std::atomic<bool> full_{false};  ///< `gather` waits for room. Atomic for the wait graph.
  ext::AtomicNotify room_;
  /// Tells the reader that a batch has been opened, and how the upstream has ended.
  Pipe<std::monostate> arrivals_{1, PipeCore::Threading::one_thread};
  std::list<Batch> batches_;  ///< In order. Last, because destroying one joins its task.
};

template <class T, class R>
struct TypedBlock final : ItemBlock {
  struct Entry {
    explicit Entry(T&& its_item) : item(std::in_place, std::move(its_item)) {
      if constexpr (std::ranges::contiguous_range<const T>)
        contents = std::ranges::data(std::as_const(*item));
    }
    std::optional<T> item;
    std::optional<R> result;
    /// Where a string or the like has its elements. Unlike the item, any job may read this.
    const void* contents = nullptr;
  };

  TypedBlock(std::size_t capacity, ext::FunctionRef<R(T&)> its_function, Sink<R> its_sink)
      : function(its_function), sink(its_sink) {
    entries.reserve(capacity);
  }

  void compute(std::size_t index) override {
    prefetch_ahead(index, [](const void* line) { __builtin_prefetch(line); });
    entries[index].result.emplace(function(*entries[index].item));
  }

  void destroy_items(std::size_t first, std::size_t end) noexcept override {
    if constexpr (!std::is_trivially_destructible_v<T>) {
      for (; first != end; ++first) {
        prefetch_ahead(first, [](const void* line) { ext::prefetch_to_write(line); });
        entries[first].item.reset();
      }
    }
  }

  bool deliver(std::size_t first, std::size_t end) override {
    for (; first != end; ++first) {
      if (first % checkpoint_interval == 0) checkpoint();
      std::optional<R>& result = entries[first].result;
      if (!sink(std::move(*result))) return false;
      if constexpr (!std::is_trivially_destructible_v<R>) result.reset();
    }
    return true;
  }

  /// Another core had the items last, and fetching one from there can take longer than computing with it.
  void prefetch_ahead(std::size_t index, auto prefetch_contents) const noexcept {
    constexpr std::size_t distance = 24;
    if (index + 2 * distance >= entries.size()) return;
    ext::prefetch_to_write(&entries[index + 2 * distance]);
    if (const void* const contents = entries[index + distance].contents) {
      prefetch_contents(contents);
      prefetch_contents(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(contents) +
                                                      weft::detail::cache_line));
    }
  }

  const ext::FunctionRef<R(T&)> function;
  const Sink<R> sink;
  std::vector<Entry> entries;
};

template <class T, class R>
bool map_parallel(const AnyBody<T>& up, ext::FunctionRef<R(T&)> function, std::optional<std::size_t> limit,
                  Sink<R> sink) {
  using Block = TypedBlock<T, R>;
  const auto make_block = [&](std::size_t capacity) {
    return std::make_shared<Block>(capacity, function, sink);
  };
  ParallelMap map(limit, make_block);
  return map.run([&] {
    up([&](T&& item) {
      static_cast<Block&>(map.open_block()).entries.emplace_back(std::move(item));
      map.count_item();
      return true;
    });
  });
}

}  // namespace weft::flow::detail
