#include <weft/ext/coroutine.hpp>

#include <memory>
#include <optional>

#include <weft/cancel.hpp>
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
  other_side_ = fiber_->registers();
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
  resumer_ = local.fiber;
  resumer_->inner = fiber_;
  resumer_scope_ = local.run_context->innermost_;
  if (own_scopes_ != nullptr) [[unlikely]]
    attach_scopes(*local.run_context);
  swap_sides();
  return fiber_->jump(other_side_);
}

void* Coroutine::jump_out() noexcept {
  RunContext& run_context = *local.run_context;
  if (run_context.innermost_ != resumer_scope_) [[unlikely]]
    detach_scopes(run_context);
  needs_after_resume_ = done_ || run_context.owner() != nullptr;
  resumer_->inner = nullptr;
  swap_sides();
  return resumer_->jump(other_side_);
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
  coroutine.other_side_ = coroutine.resumer_->registers();
  try {
    const ContextGuard context(coroutine.context_);
    coroutine.body_();
  } catch (...) {
    coroutine.error_ = std::current_exception();
  }
  coroutine.done_ = true;
  coroutine.suspend();
}

void Coroutine::attach_scopes(RunContext& run_context) noexcept {
  CancelScope* outermost = nullptr;
  for (CancelScope* scope = own_scopes_; scope != nullptr; scope = scope->outer_) {
    scope->run_context_ = &run_context;
    outermost = scope;
  }
  outermost->outer_ = resumer_scope_;
  run_context.innermost_ = std::exchange(own_scopes_, nullptr);
  run_context.refresh();
}

void Coroutine::detach_scopes(RunContext& run_context) noexcept {
  own_scopes_ = std::exchange(run_context.innermost_, resumer_scope_);
  for (CancelScope* scope = own_scopes_; scope != nullptr; scope = scope->outer_) {
    scope->run_context_ = nullptr;
    if (scope->outer_ == resumer_scope_) scope->outer_ = nullptr;
  }
  run_context.refresh();
}

}  // namespace weft::ext
