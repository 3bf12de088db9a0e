#include <weft/cancel.hpp>

#include <weft/ext/loop.hpp>

#include "support/named_work.hpp"

namespace weft {

using detail::local;

CancelScope::Limit::Limit(CancelScope& owner) noexcept
    : Alarm([](Alarm& self) noexcept { static_cast<Limit&>(self).scope.cancel(); }), scope(owner) {}

CancelScope::CancelScope(Kind kind, TimePoint deadline) noexcept
    : run_context_(local.run_context != nullptr ? local.run_context
                                                : &own_run_context_.emplace(detail::plain_thread(), nullptr)),
      outer_(std::exchange(run_context_->innermost_, this)),
      deadline_(deadline),
      kind_(kind) {
  if (kind != Kind::plain) run_context_->refresh();
  if (deadline != never && local.loop != nullptr) limit_.arm(deadline);
}

CancelScope::~CancelScope() {
  run_context_->innermost_ = outer_;
  if (kind_ == Kind::plain && !cancelled_) return;
  run_context_->refresh();
  if (cancelled_ && !run_context_->cancelled_) run_context_->throws_ = 0;
}

void CancelScope::cancel() noexcept {
  cancelled_ = true;
  if (run_context_ != nullptr) run_context_->refresh();
}

bool CancelScope::absorbs() const noexcept {
  return cancelled_ && (kind_ == Kind::shield || !run_context_->cancelled_within(outer_));
}

void detail::run_deferred(ext::FunctionRef<void()> cleanup, Delay limit) noexcept {
  const CancelScope shield(CancelScope::Kind::shield);
  try {
    with_timeout(limit, cleanup);
  } catch (...) {
    report_error("deferred cleanup in " + local.run_context->work().label().text(), std::current_exception());
  }
}

bool this_task::cancelled() noexcept {
  return local.run_context != nullptr && local.run_context->cancelled();
}

TimePoint this_task::deadline() noexcept {
  return local.run_context != nullptr ? local.run_context->deadline() : never;
}

}  // namespace weft
