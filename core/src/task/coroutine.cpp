#include <weft/ext/coroutine.hpp>

#include <memory>
#include <optional>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/runtime.hpp>

#include "config/options.hpp"
#include "fiber/fiber.hpp"
#include "fiber/overflow.hpp"
#include "loop/loop.hpp"
#include "support/named_work.hpp"

namespace weft::ext {

using detail::Fiber;
using detail::local;

namespace {

std::unique_ptr<Fiber> take_stack(std::size_t size) {
  if (size == 0 && local.loop != nullptr) return local.loop->stacks().take();
  detail::report_overflows();
  return std::make_unique<Fiber>(detail::checked_stack_size(size == 0 ? Options{}.stack_size : size));
}

}  // namespace

Coroutine::Coroutine(FunctionRef<void()> body, std::size_t stack_size)
    : body_(body), fiber_(take_stack(stack_size).release()) {
  fiber_->prepare(&start, this);
}

Coroutine::~Coroutine() {
  std::unique_ptr<Fiber> fiber(fiber_);
  if (local.loop != nullptr && fiber->size == local.loop->stacks().stack_size()) {
    local.loop->stacks().give(std::move(fiber));
  } else if (local.loop != nullptr) {
    const std::lock_guard lock(local.loop->probe().mutex());
    fiber.reset();
  }
}

inline void Coroutine::swap_sides() noexcept {
  fiber_->swap_exceptions(other_exceptions_);
  std::swap(local.context, other_context_);
}

void* Coroutine::jump_in() noexcept {
  resumer_scope_ = local.run_context->innermost_;
  if (own_scopes_ != nullptr) [[unlikely]]
    return jump_in_with_scopes();
  return enter();
}

[[gnu::noinline]] void* Coroutine::jump_in_with_scopes() noexcept {
  attach_scopes(std::exchange(own_scopes_, nullptr));
  return enter();
}

[[gnu::always_inline]] inline void* Coroutine::enter() noexcept {
  resumer_ = local.fiber;
  resumer_->inner = fiber_;
  swap_sides();
  if (other_side_ == nullptr) [[unlikely]]
    return fiber_->finish_jump(fiber_->jump_to_start(other_side_));
  return fiber_->finish_jump(fiber_->jump(other_side_));
}

[[gnu::noinline]] void* Coroutine::jump_out_with_scopes() noexcept {
  own_scopes_ = detach_scopes(resumer_scope_);
  return jump_out();
}

void* Coroutine::jump_out() noexcept {
  const RunContext& run_context = *local.run_context;
  if (run_context.innermost_ != resumer_scope_) [[unlikely]]
    return jump_out_with_scopes();
  needs_after_resume_ = done_ || run_context.owner() != nullptr;
  resumer_->inner = nullptr;
  swap_sides();
  void* const saved = resumer_->jump(other_side_);
  return resumer_->finish_jump(saved);  // It may be another resumer by now.
}

void Coroutine::resume_off_loop() {
  std::optional<RunContext> own_run_context;
  if (local.run_context == nullptr) own_run_context.emplace(detail::plain_thread(), nullptr);
  std::optional<Fiber> own_fiber;
  if (local.fiber == nullptr) local.fiber = &own_fiber.emplace();
  other_side_ = jump_in();
  if (own_fiber) local.fiber = nullptr;
}

void Coroutine::after_resume() {
  if (!done_) return pin_.hold();
  pin_.release();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Coroutine::start(void* self) noexcept {
  Coroutine& coroutine = *static_cast<Coroutine*>(self);
  coroutine.resumer_->finish_switch();
  try {
    const ContextGuard context(coroutine.context_);
    coroutine.body_();
  } catch (...) {
    coroutine.error_ = std::current_exception();
  }
  coroutine.done_ = true;
  coroutine.suspend();
}

void Coroutine::attach_scopes(CancelScope* innermost) noexcept {
  RunContext& run_context = *local.run_context;
  CancelScope* outermost = nullptr;
  for (CancelScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    scope->run_context_ = &run_context;
    outermost = scope;
  }
  outermost->outer_ = std::exchange(run_context.innermost_, innermost);
  run_context.refresh();
}

CancelScope* Coroutine::detach_scopes(const CancelScope* outer) noexcept {
  RunContext& run_context = *local.run_context;
  CancelScope* const innermost = run_context.innermost_;
  for (CancelScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    scope->run_context_ = nullptr;
    if (scope->outer_ == outer) run_context.innermost_ = std::exchange(scope->outer_, nullptr);
  }
  run_context.refresh();
  return innermost;
}

bool Coroutine::Boundary::encloses_caller() const noexcept {
  const CancelScope* scope = local.run_context != nullptr ? local.run_context->innermost_ : nullptr;
  while (scope != nullptr && scope != scope_) scope = scope->outer_;
  return scope != nullptr;
}

void Coroutine::Boundary::call_outside(FunctionRef<void()> function) const {
  CancelScope* const scopes = local.run_context->innermost_ != scope_ ? detach_scopes(scope_) : nullptr;
  detail::ContextNode* const context = std::exchange(local.context, context_);
  const AtExit back_inside([&] {
    local.context = context;
    if (scopes != nullptr) attach_scopes(scopes);
  });
  function();
}

}  // namespace weft::ext
