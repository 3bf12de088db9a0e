// The bounded queue between two stages that run at once.
#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include <weft/ext/alarm.hpp>
#include <weft/ext/notify.hpp>
#include <weft/flow/detail/body.hpp>
#include <weft/flow/detail/producer_group.hpp>
#include <weft/flow/options.hpp>
#include <weft/task.hpp>

namespace weft::flow::detail {

/// The part of a pipe that does not depend on the item type: the counters of a ring buffer, for one writer
/// and one reader on any threads.
///
/// The writer publishes every item at once, so that a lone item is not held back. Batching happens on the
/// reader's side: the reader loads the writer's counter only when it has used up the items that it last saw,
/// and gives room back a quarter of the ring at a time. The shared fields are `seq_cst`, as `AtomicNotify`
/// needs, except where `Threading` allows less.
class PipeCore {
 public:
  enum class Next : std::uint8_t { item, end, timed_out };

  /// Where the two ends may be, which decides how the writer makes sure that a sleeping reader wakes.
  enum class Threading : std::uint8_t {
    one_thread,   ///< Both ends are on one thread, so no fence is needed.
    two_loops,    ///< The writer stays on one loop, and closes the pipe there. It fences once in a turn.
    any_threads,  ///< The writer fences at every item.
  };

  PipeCore(const PipeCore&) = delete;
  PipeCore& operator=(const PipeCore&) = delete;

  // The writer's side.

  bool has_room() noexcept { return written_ != write_limit_ || look_for_room(); }
  /// Waits until there is room or the reader has closed its end. False if the deadline came first.
  bool wait_for_room(TimePoint deadline = never);
  /// Ends the stream, with a failure unless `error` is null. Only the first call counts.
  void close(std::exception_ptr error) noexcept;
  /// `close` with `Aborted`.
  void abort() noexcept;

  // The reader's side.

  /// Waits for an item to `pop`, for the end, or for the deadline. An item that has arrived is returned even
  /// after the end or the deadline.
  Next next(TimePoint deadline = never) {
    return read_ != read_limit_ ? Next::item : look_for_item(deadline);
  }
  bool has_item() const noexcept { return published_.load() != read_; }
  bool exhausted() const noexcept { return closed() && !has_item(); }
  /// After the end: the writer's failure, or null.
  const std::exception_ptr& error() const noexcept { return error_; }
  /// After the end: throws the writer's failure, or returns true as a body does.
  bool finish() const;
  /// The reader wants no more.
  void close_reader() noexcept;

  // Any thread.

  bool closed() const noexcept { return closed_.load(); }
  bool reader_closed() const noexcept { return reader_closed_.load(); }
  /// Room goes back to the writer whenever this many items have been popped.
  std::size_t batch() const noexcept { return batch_; }

  // For the wait graph.

  /// The tasks that write. Set them before the reader begins.
  void set_producers(ext::Ref<ProducerGroup> producers) noexcept { producers_ = std::move(producers); }
  ProducerGroup& producers() const noexcept { return *producers_; }
  /// Records the caller as the reader.
  void register_reader() noexcept;
  /// For a `StageWait`: these name the producers if the pipe is empty and open, and the reader unless it has
  /// stopped.
  void add_producers_to(ext::Parties& parties) const noexcept;
  void add_reader_to(ext::Parties& parties) const noexcept;

 protected:
  /// If `arrival` is not null, it wakes the reader in place of the pipe's own, so that one reader can wait
  /// for several pipes.
  PipeCore(std::size_t capacity, Threading threading, ext::AtomicNotify* arrival) noexcept;
  ~PipeCore() = default;

  std::size_t slots() const noexcept { return mask_ + 1; }
  std::size_t write_slot() const noexcept { return written_ & mask_; }
  std::size_t read_slot() const noexcept { return read_ & mask_; }

  void publish() noexcept {
    if (threading_ == Threading::any_threads) {
      published_.store(++written_);
    } else {
      published_.store(++written_, std::memory_order_release);  // Paired with the reader's loads.
      if (threading_ == Threading::two_loops && !fence_.armed()) [[unlikely]]
        fence_.arm(now());
    }
    arrival_.notify();
  }
  void publish_here() noexcept {
    assert(threading_ == Threading::one_thread);
    published_.store(++written_, std::memory_order_release);
    arrival_.notify();
  }
  /// How many items lie side by side from the next on, up to where a checkpoint or a release is due.
  std::size_t run_length() const noexcept {
    return std::min({read_limit_ - read_, release_at_ - read_, slots() - read_slot()});
  }
  void consume(std::size_t count = 1) noexcept {
    read_ += count;
    if (read_ == release_at_) release();
  }

 private:
  static constexpr std::size_t line_pair = 128;  ///< Processors fetch cache lines in pairs.

  /// A writer that does not fence can miss a reader that is just going to sleep. This alarm notifies the
  /// reader again, with a fence, in the next turn of the writer's loop.
  struct Fence : ext::Alarm {
    explicit Fence(PipeCore& its_pipe) noexcept;
    PipeCore& pipe;
  };

  bool look_for_room() noexcept;
  /// Whether only a few items have come while the reader took the last ones. A reader that stayed so close
  /// behind the writer would make both miss the cache at every item.
  bool close_behind_writer() const noexcept;
  Next look_for_item(TimePoint deadline);
  void release() noexcept;

  // Read by both sides, and seldom written.
  const std::size_t capacity_;
  const std::size_t batch_;
  const std::size_t mask_;
  const Threading threading_;
  ext::Ref<ProducerGroup> producers_;
  ext::AtomicNotify own_arrival_;
  ext::AtomicNotify& arrival_;
  ext::AtomicNotify room_;
  std::exception_ptr error_;  ///< Written before `closed_`, and read after it.
  std::atomic<bool> closed_{false};
  std::atomic<bool> reader_closed_{false};
  std::atomic<bool> has_reader_{false};
  weft::detail::Caller reader_;  ///< Written before `has_reader_`, and read after it.

  // Written by the writer. Of these, the reader loads only `published_`.
  alignas(line_pair) std::atomic<std::size_t> published_{0};
  std::size_t written_ = 0;
  std::size_t write_limit_;
  Fence fence_{*this};

  // Written by the reader. Of these, the writer loads only `released_`.
  alignas(line_pair) std::atomic<std::size_t> released_{0};
  std::size_t read_ = 0;
  std::size_t read_limit_ = 0;  ///< Where the next checkpoint is due, or `seen_`.
  std::size_t seen_ = 0;        ///< The latest value of `published_`.
  std::size_t release_at_;
};

template <class T>
class Pipe : public PipeCore {
 public:
  Pipe(std::size_t capacity, Threading threading, ext::AtomicNotify* arrival = nullptr)
      : PipeCore(capacity, threading, arrival), ring_(std::allocator<T>().allocate(slots())) {}
  ~Pipe() {
    while (has_item()) drop();
    std::allocator<T>().deallocate(ring_, slots());
  }

  /// There must be room.
  void push(T&& item) {
    std::construct_at(ring_ + write_slot(), std::move(item));
    publish();
  }

  /// `push`, for a writer that knows that the pipe is for one thread.
  void push_here(T&& item) {
    std::construct_at(ring_ + write_slot(), std::move(item));
    publish_here();
  }

  /// Before `front` or `pop`, `next` must have found an item.
  const T& front() const noexcept { return ring_[read_slot()]; }
  T pop() {
    T item = std::move(ring_[read_slot()]);
    drop();
    return item;
  }

  /// The reader's side, as a body.
  bool drain(auto&& sink) {
    while (next() == Next::item) {
      if (!sink(pop())) return false;
    }
    return finish();
  }

  /// `drain`, with one indirect call for several items. They keep their room until the sink has had them all,
  /// so this is only for a large pipe.
  bool drain_in_runs(Sink<T> sink) {
    if constexpr (passes_in_runs<T>) {
      while (next() == Next::item) {
        T* const first = ring_ + read_slot();
        const std::size_t count = run_length();
        if (!sink.pass_all(first, first + count)) return false;
        consume(count);
      }
      return finish();
    } else {
      return drain(sink);
    }
  }

 private:
  void drop() noexcept {
    std::destroy_at(ring_ + read_slot());
    consume();
  }

  T* const ring_;
};

/// Runs `writer` as a task, on `loop` or else on the caller's, and closes the pipe with the task's outcome.
/// The caller is the pipe's reader.
Task<> start_writer(PipeCore& pipe, std::optional<std::size_t> loop, const SharedFunction<void()>& writer);

/// The loop that a hop's upstream runs on.
std::size_t upstream_loop(const HopOptions& options);

/// A pipe that a task fills by running a body. The body must outlive the pipe. Destroying the pipe cancels
/// and joins the task.
template <class T>
class ReadAhead : public Pipe<T> {
 public:
  ReadAhead(const auto& body, std::size_t capacity, std::optional<std::size_t> loop = {},
            ext::AtomicNotify* arrival = nullptr)
      : Pipe<T>(capacity, loop ? PipeCore::Threading::two_loops : PipeCore::Threading::one_thread, arrival),
        writer_(start_writer(*this, loop, SharedFunction<void()>([this, &body] { fill(body); }))) {}

 private:
  void fill(const auto& body) {
    body([this](T&& item) {
      if (!this->has_room()) this->wait_for_room();
      this->push(std::move(item));
      return true;
    });
  }

  Task<> writer_;
};

}  // namespace weft::flow::detail
