// From the protocol to a body: a subscriber writes into a pipe, and the pipe's free room is its demand.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include <weft/ext/spin_lock.hpp>
#include <weft/flow/detail/pipe.hpp>
#include <weft/flow/protocol.hpp>

namespace weft::flow::detail {

/// What the subscriber and the reader share, besides the pipe. Signals are serial [1.3], so they are the
/// pipe's one writer. Only the reader calls the subscription, which keeps those calls serial [2.7] and out of
/// the last signal [2.3].
class InletCore {
 public:
  InletCore(PipeCore& pipe, std::size_t capacity) noexcept : pipe_(pipe), capacity_(capacity) {}

  // The subscriber's side.

  void attach(const std::shared_ptr<Subscription>& subscription);
  /// Whether an item may be pushed. One that was never requested fails the stream.
  bool admit();
  void complete() noexcept;
  void fail(std::exception_ptr error);
  /// The publisher has let go of the subscriber.
  void abandon() noexcept;

  // The reader's side.

  /// Waits for `on_subscribe`, requests a pipeful, and calls `drain`. Cancels the subscription if that
  /// returns or throws before the last signal.
  bool read(ext::FunctionRef<bool()> drain);
  /// An item has been popped.
  void took_one() noexcept {
    if (++taken_ == pipe_.batch()) request(std::exchange(taken_, 0));
  }
  bool has_item() const noexcept { return pipe_.has_item(); }
  /// Cancels the subscription. What has come, or is on its way, can still be read.
  void cancel() noexcept;
  void leave() noexcept;

 private:
  void end(std::exception_ptr error) noexcept;
  void request(std::size_t count) noexcept;
  std::shared_ptr<Subscription> subscription() noexcept;
  /// Takes the subscription out, and refuses any later one.
  std::shared_ptr<Subscription> detach() noexcept;

  PipeCore& pipe_;
  const std::size_t capacity_;
  std::size_t taken_ = 0;  ///< The reader's own.
  Bell attached_;
  ext::SpinLock lock_;
  std::shared_ptr<Subscription> subscription_;  ///< Under `lock_`. Null again once either side has ended.
  bool wants_subscription_ = true;              ///< Under `lock_`.
};

template <class T>
class Inlet {
 public:
  explicit Inlet(std::size_t capacity)
      : pipe_(capacity, PipeCore::Span::any_threads), core_(pipe_, capacity) {}

  /// The writing end. Make one.
  static std::shared_ptr<Subscriber<T>> subscriber(const std::shared_ptr<Inlet>& inlet) {
    return std::make_shared<Writer>(inlet);
  }

  /// The reading end, as a body. Call it once.
  bool read(Sink<T> sink) {
    return core_.read([&] {
      return pipe_.drain([&](T&& item) {
        if (!sink(std::move(item))) return false;
        core_.took_one();
        return true;
      });
    });
  }

  InletCore& core() noexcept { return core_; }

 private:
  class Writer final : public Subscriber<T> {
   public:
    explicit Writer(std::shared_ptr<Inlet> inlet) noexcept : inlet_(std::move(inlet)) {}
    ~Writer() override { inlet_->core_.abandon(); }

    void on_subscribe(std::shared_ptr<Subscription> subscription) override {
      inlet_->core_.attach(subscription);
    }
    void on_next(T item) override {
      if (inlet_->core_.admit()) inlet_->pipe_.push(std::move(item));
    }
    void on_error(std::exception_ptr error) override { inlet_->core_.fail(std::move(error)); }
    void on_complete() override { inlet_->core_.complete(); }

   private:
    std::shared_ptr<Inlet> inlet_;
  };

  Pipe<T> pipe_;
  InletCore core_;
};

/// Hands a new subscriber to `subscribe`, and passes what it gets to `sink`. Returns as a body does.
template <class T>
bool read_from(ext::FunctionRef<void(std::shared_ptr<Subscriber<T>>)> subscribe, std::size_t prefetch,
               Sink<T> sink) {
  const auto inlet = std::make_shared<Inlet<T>>(prefetch);
  try {
    subscribe(Inlet<T>::subscriber(inlet));
  } catch (...) {
    inlet->core().leave();
    throw;
  }
  return inlet->read(sink);
}

}  // namespace weft::flow::detail
