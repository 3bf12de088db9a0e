#include <weft/ext/run_context.hpp>

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/log.hpp>
#include <weft/task.hpp>
#include <weft/waiter.hpp>

namespace weft::ext {

using detail::local;

std::string Label::text() const {
  std::string result(kind);
  if (!name.empty()) result.append(" ").append(name);
  if (line != 0) result.append(":").append(std::to_string(line));
  return result;
}

void RunContext::cancel() noexcept {
  requested_ = 1;
  refresh();
}

// Ordinary cleanup throws only a few times, and does not yield. A throw takes microseconds, so the sleep
// slows a long cleanup little, and it lets a simulation's clock move.
void RunContext::throw_cancelled() {
  constexpr std::uint32_t between_yields = 16;
  constexpr std::uint32_t between_sleeps = 1024;
  constexpr std::uint32_t reported_at = 4 * between_sleeps;
  if (++throws_ == reported_at) {
    log(LogLevel::warning, "cancelled code keeps catching Cancelled and waiting again",
        {{"source", work_->label().text()}});
  }
  if (throws_ == 2 * reported_at) throws_ = reported_at;  // It must not wrap round to a second warning.
  if (throws_ % between_sleeps == 0) {
    shield([] { sleep_for(std::chrono::milliseconds(1)); });
  } else if (throws_ % between_yields == 0) {
    force_yield();
  }
  throw Cancelled{};
}

bool RunContext::cancelled() const noexcept {
  if (cancelled_ || local.loop != nullptr) return cancelled_;
  return (stop_token() != nullptr && stop_token()->stop_requested() && !shielded()) ||
         (deadline() != never && deadline() <= now());
}

TimePoint RunContext::deadline() const noexcept {
  TimePoint earliest = never;
  for (const CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    earliest = std::min(earliest, scope->deadline_);
    if (scope->kind_ == CancelScope::Kind::shield) break;
  }
  return earliest;
}

bool RunContext::shielded() const noexcept {
  const CancelScope* scope = innermost_;
  while (scope != nullptr && scope->kind_ != CancelScope::Kind::shield) scope = scope->outer_;
  return scope != nullptr;
}

bool RunContext::cancelled_within(const CancelScope* scope) const noexcept {
  for (; scope != nullptr; scope = scope->outer_) {
    if (scope->cancelled_ || scope->kind_ == CancelScope::Kind::shield) return scope->cancelled_;
  }
  return requested_ != 0;
}

void RunContext::refresh() noexcept {
  cancelled_ = cancelled_within(innermost_);
  forbidden_ = false;
  for (const CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    forbidden_ = forbidden_ || scope->kind_ == CancelScope::Kind::no_wait;
  }
  if (cancelled_ && local.loop != nullptr && waiter() != nullptr)
    waiter()->interrupt(Waiter::Reason::cancelled);
}

void RunContext::notice_stop() noexcept {
  if (stop_token() != nullptr && stop_token()->stop_requested()) cancel();
}

void RunContext::notice_deadlines() noexcept {
  for (CancelScope* scope = innermost_; scope != nullptr; scope = scope->outer_) {
    if (scope->deadline_ != never && scope->deadline_ <= now()) scope->cancel();
  }
}

}  // namespace weft::ext
