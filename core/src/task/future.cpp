#include <weft/future.hpp>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>

#include <weft/ext/auxiliary_runtime.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/post.hpp>
#include <weft/ext/real_io.hpp>
#include <weft/runtime.hpp>

#include "loop/loop.hpp"
#include "support/named_work.hpp"

namespace weft::detail {

namespace {

template <ext::Parties::Remedy Remedy>
struct Reader final : ext::KnownWait, Listener {
  explicit Reader(const FutureCore& its_future) noexcept
      : Listener([](Listener& self) noexcept { static_cast<Reader&>(self).waiter.wake(); }),
        future(its_future),
        waiter({"a future", &future}) {}

  void find_parties(ext::Parties& parties) noexcept override {
    parties.remedy = Remedy;
    if (const ext::Work* const task = future.producer()) parties.add(*task);
  }

  const FutureCore& future;
  Waiter waiter;
};

struct Release {
  void operator()(DoneCallback* callback) const noexcept { callback->release(); }
};

/// Runs the callbacks of threads that are no loops. It cannot be in one of the program's runtimes, which may
/// end before a future settles. Any thread.
class CallbackLoop {
 public:
  /// It is never destroyed, but its runtime ends at exit.
  static CallbackLoop& get() {
    ext::require_real_io("a future's callback on a thread that is no loop");
    static CallbackLoop& only = *new CallbackLoop;
    return only;
  }

  /// In order. Throws `RuntimeStopped` during exit.
  template <class F>
  void post(F function) {
    const std::lock_guard lock(mutex_);
    if (loop_ == nullptr) throw RuntimeStopped();
    ext::post(*loop_, std::move(function));
  }

 private:
  CallbackLoop() {
    const ext::RunContext outside_no_wait(plain_thread(), nullptr);
    loop_ = runtime_.emplace(Options{.loops = 1}).block_on([] {
      ext::mark_runtime_auxiliary();
      return ext::current_loop();
    });
    // A task or a job that calls `exit` may be one of those that the end would wait for.
    std::atexit([] {
      if (local.loop == nullptr && local.run_context == nullptr) get().end();
    });
  }

  void end() noexcept {
    std::unique_lock lock(mutex_);
    loop_ = nullptr;
    lock.unlock();
    runtime_.reset();
  }

  std::optional<Runtime> runtime_;
  std::mutex mutex_;
  ext::Loop* loop_ = nullptr;  ///< Under `mutex_`. Null once the runtime is about to end.
};

}  // namespace

void throw_empty_handle() {
  throw std::logic_error("the future or task is empty: default-constructed or moved from");
}

void FutureCore::throw_taken() { throw std::logic_error("the future's result has been moved out already"); }

bool FutureCore::cancel() noexcept {
  if (!claim()) return false;
  const auto kept = ext::Ref<FutureCore>::share(this);  // A reader that wakes may drop the caller's handle.
  publish(FutureState::cancelled);
  return true;
}

inline void FutureCore::announce(FutureState state) noexcept {
  state_.store(state, std::memory_order_release);
  while (Listener* listener = listeners_.pop_front()) listener->notify(*listener);
}

void FutureCore::publish(FutureState state) noexcept {
  const ext::SpinGuard guard(lock_);
  announce(state);
}

// Once the reference is gone the lock keeps the object alive, because the destructor waits for it.
void FutureCore::publish_and_release(FutureState state, std::exception_ptr&& error) noexcept {
  if (error) [[unlikely]] {
    error_ = std::move(error);
    state = FutureState::finished;
  }
  ext::SpinGuard guard(lock_);
  const bool last = drop();
  announce(state);
  guard.unlock();
  if (last) delete this;
}

void FutureCore::publish(std::exception_ptr error) noexcept {
  error_ = std::move(error);
  publish(FutureState::finished);
}

void FutureCore::abandon() noexcept {
  if (done() || unique() || !claim()) return;
  // Nobody threw it, so nothing is lost if nobody reads it.
  error_read_.store(true, std::memory_order_relaxed);
  publish(std::make_exception_ptr(BrokenPromise()));
}

bool FutureCore::listen(Listener& listener) noexcept {
  const ext::SpinGuard guard(lock_);
  if (done()) return false;
  listeners_.push_back(listener);
  return true;
}

bool FutureCore::unlisten(Listener& listener) noexcept {
  const ext::SpinGuard guard(lock_);
  return listener.unlink();
}

void FutureCore::wait() {
  if (given_by_caller()) throw std::logic_error("a task cannot wait for itself");
  Reader<ext::Parties::Remedy::fail_join> reader(*this);
  if (listen(reader)) reader.park(reader.waiter, [&] { return unlisten(reader); });
}

void FutureCore::wait_shielded() noexcept {
  Reader<ext::Parties::Remedy::none> reader(*this);
  if (listen(reader)) reader.park_shielded(reader.waiter);
}

std::exception_ptr FutureCore::error() noexcept {
  error_read_.store(true, std::memory_order_relaxed);
  return error_;
}

void FutureCore::throw_failure() {
  if (error_) std::rethrow_exception(error());
  throw FutureCancelled();
}

void FutureCore::report_error_of(const ext::Work* source) noexcept {
  if (error_read_.load(std::memory_order_relaxed)) return;
  report_error(source != nullptr ? source->label().text() : "unread future", error());
}

DoneCallback::DoneCallback(FutureCore& future, std::source_location origin) noexcept
    : Callback(origin),
      Listener([](Listener& self) noexcept {
        auto& callback = static_cast<DoneCallback&>(self);
        ext::post(callback.loop(), callback);
      }),
      future_(ext::Ref<FutureCore>::share(&future)) {}

void DoneCallback::start() {
  std::unique_ptr<DoneCallback, Release> unless_bound(this);
  if (local.loop != nullptr) {
    bind_to_caller("on_done");
    if (!future_->listen(*unless_bound.release())) ext::schedule(*this);
    return;
  }
  CallbackLoop::get().post([this, callback = std::move(unless_bound)]() mutable {
    bind_to_loop();
    DoneCallback& bound = *callback.release();
    // Through the inbox, where a thread that has just settled the future has put the earlier callbacks.
    if (stopped() || !future_->listen(bound)) loop().inbox().post(bound);
  });
}

void DoneCallback::apply_requests() noexcept {
  if (!running()) abort();
}

void DoneCallback::withdraw() noexcept {
  if (future_->unlisten(*this)) ext::schedule(*this);
}

// `signal_loop` may take the lock of the future before this one in the chain. No code locks two futures in
// the other order.
CancelLink::CancelLink() noexcept
    : Listener([](Listener& self) noexcept {
        const auto& link = static_cast<CancelLink&>(self);
        if (link.future_->state() != FutureState::cancelled) return;
        link.callback_->stop();  // It may still be on its way to the callback loop.
        link.callback_->signal_loop();
      }) {}

CancelLink::~CancelLink() {
  if (future_ != nullptr) future_->unlisten(*this);
}

void CancelLink::start(FutureCore& future, DoneCallback& callback) noexcept {
  future_ = &future;
  callback_ = &callback;
  future.listen(*this);
}

}  // namespace weft::detail
