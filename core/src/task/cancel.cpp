#include <weft/cancel.hpp>

#include <algorithm>

#include <weft/ext/loop.hpp>
#include <weft/waiter.hpp>

#include "task/named_work.hpp"

namespace weft {

using detail::local;

std::string ext::Label::text() const {
  std::string result(kind);
  if (!name.empty()) result.append(" ").append(name);
  if (line != 0) result.append(":").append(std::to_string(line));
  return result;
}

namespace ext {

void Strand::cancel() noexcept {
  requested_ = true;
  refresh();
}

bool Strand::cancelled() const noexcept {
  if (cancelled_ || local.loop != nullptr) return cancelled_;
  return (stop_ != nullptr && stop_->stop_requested() && !shielded()) ||
         (deadline() != never && deadline() <= now());
}

TimePoint Strand::deadline() const noexcept {
  TimePoint earliest = never;
  for (const CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    earliest = std::min(earliest, scope->deadline_);
    if (scope->kind_ == CancelScope::Kind::shield) break;
  }
  return earliest;
}

bool Strand::shielded() const noexcept {
  const CancelScope* scope = innermost_;
  while (scope != nullptr && scope->kind_ != CancelScope::Kind::shield) scope = scope->outer_;
  return scope != nullptr;
}

bool Strand::cancelled_within(const CancelScope* scope) const noexcept {
  for (; scope != nullptr; scope = scope->outer_) {
    if (scope->cancelled_ || scope->kind_ == CancelScope::Kind::shield) return scope->cancelled_;
  }
  return requested_;
}

void Strand::refresh() noexcept {
  cancelled_ = cancelled_within(innermost_);
  forbidden_ = false;
  for (const CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    forbidden_ = forbidden_ || scope->kind_ == CancelScope::Kind::no_wait;
  }
  if (cancelled_ && waiter_ != nullptr) waiter_->interrupt(Waiter::Reason::cancelled);
}

void Strand::notice_stop() noexcept {
  if (stop_ != nullptr && stop_->stop_requested()) cancel();
}

void Strand::notice_deadlines() noexcept {
  for (CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    if (scope->deadline_ != never && scope->deadline_ <= now()) scope->cancel();
  }
}

}  // namespace ext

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
  if (kind_ != Kind::plain || cancelled_) strand_->refresh();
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
