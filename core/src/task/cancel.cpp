#include <weft/cancel.hpp>

#include <weft/ext/loop.hpp>

#include "task/named_work.hpp"

namespace weft {

using detail::local;

CancelScope::Limit::Limit(CancelScope& owner) noexcept
    : Alarm([](Alarm& self) noexcept { static_cast<Limit&>(self).scope.cancel(); }), scope(owner) {}

CancelScope::CancelScope(Kind kind, TimePoint deadline) noexcept
    : strand_(local.strand != nullptr ? local.strand : &own_strand_.emplace(detail::plain_thread(), nullptr)),
      outer_(std::exchange(strand_->innermost_, this)),
      deadline_(deadline),
      kind_(kind) {
  if (kind != Kind::plain) strand_->refresh();
  if (deadline != never && local.loop != nullptr) limit_.arm(deadline);
}

CancelScope::~CancelScope() {
  strand_->innermost_ = outer_;
  if (kind_ == Kind::plain && !cancelled_) return;
  strand_->refresh();
  if (cancelled_ && !strand_->cancelled_) strand_->throws_ = 0;
}

void CancelScope::cancel() noexcept {
  cancelled_ = true;
  if (strand_ != nullptr) strand_->refresh();
}

bool CancelScope::absorbs() const noexcept {
  return cancelled_ && (kind_ == Kind::shield || !strand_->cancelled_within(outer_));
}

void detail::run_deferred(ext::FunctionRef<void()> cleanup, Delay limit) noexcept {
  const CancelScope shield(CancelScope::Kind::shield);
  try {
    with_timeout(limit, cleanup);
  } catch (...) {
    report_error("deferred cleanup in " + local.strand->work().label().text(), std::current_exception());
  }
}

bool this_task::cancelled() noexcept { return local.strand != nullptr && local.strand->cancelled(); }

TimePoint this_task::deadline() noexcept {
  return local.strand != nullptr ? local.strand->deadline() : never;
}

}  // namespace weft
