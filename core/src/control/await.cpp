#include <atomic>
#include <optional>

#include <weft/await.hpp>
#include <weft/context.hpp>

#include "control/wait_or_cancel.hpp"

namespace weft::detail {

namespace {

/// The token of the `await` that the running coroutine is under. Context follows it from callback to
/// callback.
const ContextKey<std::stop_token> enclosing_await;

}  // namespace

/// `discard` resumes the coroutine too, because that is all that runs of a callback that is dropped.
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
  void discard() noexcept override { invoke_reporting(); }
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
  if (const std::stop_token* const token = enclosing_await.get()) resumer->drop_on(*token);
}

void start_and_join(FutureCore& future, ext::FunctionRef<void(const std::stop_token&)> start) {
  checkpoint();
  const ext::LoopReference alive;
  std::stop_source source;
  const std::stop_token token = source.get_token();
  enclosing_await.with(token, [&] { start(token); });
  wait_or_cancel(future, [&] { source.request_stop(); });
}

}  // namespace weft::detail
