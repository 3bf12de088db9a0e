#include <optional>
#include <stop_token>

#include <weft/bridge.hpp>
#include <weft/cancel.hpp>
#include <weft/ext/post.hpp>
#include <weft/waiter.hpp>

#include "control/wait_or_cancel.hpp"

namespace weft::detail {

namespace {

/// Carries a stop request from any thread to a cancel scope on the loop that made the relay.
class StopRelay {
 public:
  StopRelay(const std::stop_token& token, CancelScope& scope)
      : loop_(ext::require_loop("cancel_on_stop")), scope_(scope) {
    callback_.emplace(token, Send{*this});
  }
  ~StopRelay() {
    callback_.reset();
    if (sent_) arrived_.park_shielded();
  }

 private:
  struct Send {
    void operator()() const noexcept {
      if (ext::current_loop() == &relay.loop_) return relay.scope_.cancel();
      relay.sent_ = true;
      ext::post(relay.loop_, [&its = relay] {
        its.scope_.cancel();
        its.arrived_.wake();
      });
    }
    StopRelay& relay;
  };

  ext::Loop& loop_;
  CancelScope& scope_;
  /// Written by the stopping thread, and read once destroying `callback_` has waited for it.
  bool sent_ = false;
  Waiter arrived_;
  std::optional<std::stop_callback<Send>> callback_;
};

}  // namespace

void wait_keeping_alive(FutureCore& future) {
  const ext::LoopReference alive;
  wait_or_cancel(future, [&] { future.cancel(); });
}

void cancel_on_stop(const std::stop_token& token, ext::FunctionRef<void()> function) {
  CancelScope scope;
  try {
    const StopRelay relay(token, scope);
    return function();
  } catch (const Cancelled&) {
    if (!scope.absorbs()) throw;
  }
  throw StopRequested();
}

void stop_on_cancel(ext::FunctionRef<void(const std::stop_token&)> function, std::source_location origin) {
  checkpoint();
  std::stop_source source;
  const Task<> task = spawn([&] { function(source.get_token()); }, origin);
  wait_or_cancel(task.shared_state(), [&] {
    source.request_stop();
    task.cancel();
  });
  task.shared_state().check();
}

}  // namespace weft::detail
