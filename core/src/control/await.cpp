#include <atomic>
#include <memory>
#include <optional>

#include <weft/await.hpp>
#include <weft/context.hpp>

#include "control/wait_or_cancel.hpp"

namespace weft::detail {

namespace {

/// What stops the `await` that the running coroutine is under. Context follows it from callback to callback,
/// and also into work that outlives the `await`, where it has expired.
const ContextKey<std::weak_ptr<const std::stop_source>> enclosing_await;

}  // namespace

/// `discard` resumes the coroutine too, because that is all that runs of a callback that is dropped. A
/// coroutine whose callback has been stopped is cancelled as a task would be, so its other waits throw as
/// well.
class Resumption::Resumer final : public DoneCallback {
 public:
  Resumer(FutureCore& future, std::coroutine_handle<> coroutine, std::source_location origin) noexcept
      : DoneCallback(future, origin), coroutine_(coroutine) {}

  /// Resumes the coroutine early once `token` is stopped. Only after `start`, or the stop could be missed.
  void drop_on(const std::stop_token& token) { on_stop_.emplace(token, Drop{*this}); }

  void forget_coroutine() noexcept {
    if (take_coroutine()) drop();
  }

 private:
  struct Drop {
    void operator()() const noexcept { resumer.drop(); }
    Resumer& resumer;
  };

  void drop() noexcept {
    stop();
    signal_loop();
  }

  /// It only picks who has the coroutine. The post to the loop publishes the frame.
  std::coroutine_handle<> take_coroutine() noexcept {
    return coroutine_.exchange(nullptr, std::memory_order_relaxed);
  }

  void invoke() override {
    if (const auto coroutine = take_coroutine()) coroutine.resume();
  }
  void discard() noexcept override {
    if (stopped()) abort();
    invoke_reporting();
  }
  void apply_requests() noexcept override { abort(); }
  bool trivial() const noexcept override { return false; }

  std::atomic<std::coroutine_handle<>> coroutine_;
  std::optional<std::stop_callback<Drop>> on_stop_;
};

Resumption::~Resumption() {
  if (resumer_ == nullptr) return;
  resumer_->forget_coroutine();
  resumer_->release();
}

void Resumption::start(FutureCore& future, std::coroutine_handle<> coroutine, std::source_location origin) {
  // One reference each for this object, this call and the loop.
  resumer_ = new Resumer(future, coroutine, origin);
  const auto resumer = ext::Ref<Resumer>::share(resumer_);
  resumer->retain();
  resumer->start();
  const auto* const enclosing = enclosing_await.get();
  if (const auto source = enclosing != nullptr ? enclosing->lock() : nullptr)
    resumer->drop_on(source->get_token());
}

void start_unjoined(ext::FunctionRef<void()> start) { enclosing_await.with({}, start); }

void start_and_join(FutureCore& future, ext::FunctionRef<void(const std::stop_token&)> start) {
  checkpoint();
  const ext::LoopReference alive;
  const auto source = std::make_shared<std::stop_source>();
  const std::stop_token token = source->get_token();
  enclosing_await.with(source, [&] { start(token); });
  wait_or_cancel(future, [&] { source->request_stop(); });
}

}  // namespace weft::detail
