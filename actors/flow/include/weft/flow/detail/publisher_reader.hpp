// Turns a publisher into a body. A subscriber writes the publisher's items into a pipe, and the body reads
// the pipe. The pipe's free room is the demand. Numbers in brackets are rules of Reactive Streams.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/protocol.hpp>

namespace weft::flow::detail {

/// What the subscriber and the reader share, besides the pipe. Signals come one at a time [1.3], so the
/// subscriber counts as the pipe's single writer. Only the reader calls the subscription, so those calls come
/// one at a time [2.7] and never from within the last signal [2.3].
class PublisherReaderCore {
 public:
  PublisherReaderCore(PipeCore& pipe, std::size_t capacity);

  // The subscriber's side.

  void attach(const std::shared_ptr<Subscription>& subscription);
  /// Whether an item may be pushed. An item that was never requested fails the stream.
  bool admit();
  void complete() noexcept;
  void fail(std::exception_ptr error);
  /// The publisher has released the subscriber. Without a last signal, the stream fails with `Aborted`.
  void abandon() noexcept;

  // The reader's side.

  /// Waits for `on_subscribe`, requests as many items as the pipe holds, and calls `drain`. Cancels the
  /// subscription if `drain` returns or throws before the last signal.
  bool read(ext::FunctionRef<bool()> drain);
  /// Counts an item that has been popped, and requests more after each batch.
  void item_consumed() noexcept {
    if (++taken_ == pipe_.batch()) request(std::exchange(taken_, 0));
  }
  bool has_item() const noexcept { return pipe_.has_item(); }
  /// Cancels the subscription. Items that have come, or are on their way, can still be read.
  void cancel() noexcept;
  /// Cancels the subscription, and discards any item that comes later.
  void close_reader() noexcept;

 private:
  void end(std::exception_ptr error) noexcept;
  void request(std::size_t count) noexcept;
  std::shared_ptr<Subscription> subscription() noexcept;
  /// Takes the subscription out, and refuses any later one.
  std::shared_ptr<Subscription> detach() noexcept;

  PipeCore& pipe_;
  const std::size_t capacity_;
  std::size_t taken_ = 0;  ///< Items popped since the last request. Only the reader uses it.
  ext::AtomicNotify attached_;
  ext::SpinLock lock_;
  std::shared_ptr<Subscription> subscription_;  ///< Under `lock_`. Null again once either side has ended.
  bool wants_subscription_ = true;              ///< Under `lock_`.
};

template <class T>
class PublisherReader {
 public:
  explicit PublisherReader(std::size_t capacity)
      : pipe_(capacity, PipeCore::Threading::any_threads), core_(pipe_, capacity) {}

  /// Makes the subscriber that writes into the pipe. Call it once.
  static std::shared_ptr<Subscriber<T>> subscriber(const std::shared_ptr<PublisherReader>& reader) {
    return std::make_shared<Writer>(reader);
  }

  /// The reading end, as a body. Call it once.
  bool read(Sink<T> sink) {
    return core_.read([&] {
      return pipe_.drain([&](T&& item) {
        if (!sink(std::move(item))) return false;
        core_.item_consumed();
        return true;
      });
    });
  }

  PublisherReaderCore& core() noexcept { return core_; }

 private:
  class Writer final : public Subscriber<T> {
   public:
    explicit Writer(std::shared_ptr<PublisherReader> reader) noexcept : reader_(std::move(reader)) {}
    ~Writer() override { reader_->core_.abandon(); }

    void on_subscribe(std::shared_ptr<Subscription> subscription) override {
      reader_->core_.attach(subscription);
    }
    void on_next(T item) override {
      if (reader_->core_.admit()) reader_->pipe_.push(std::move(item));
    }
    void on_error(std::exception_ptr error) override { reader_->core_.fail(std::move(error)); }
    void on_complete() override { reader_->core_.complete(); }

   private:
    const PipeCore* target_pipe() const noexcept override { return &reader_->pipe_; }

    std::shared_ptr<PublisherReader> reader_;
  };

  Pipe<T> pipe_;
  PublisherReaderCore core_;
};

/// Hands a new subscriber to `subscribe`, and passes what it gets to `sink`. Returns as a body does.
template <class T>
bool read_from(ext::FunctionRef<void(std::shared_ptr<Subscriber<T>>)> subscribe, std::size_t prefetch,
               Sink<T> sink) {
  const auto reader = std::make_shared<PublisherReader<T>>(prefetch);
  try {
    subscribe(PublisherReader<T>::subscriber(reader));
  } catch (...) {
    reader->core().close_reader();
    throw;
  }
  return reader->read(sink);
}

}  // namespace weft::flow::detail
