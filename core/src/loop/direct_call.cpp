// A direct call borrows the stack of an idle driver. If the function returns, the driver is idle again. If it
// waits, it keeps that stack like any work that waits, and becomes the loop's driver when it ends.
#include <weft/ext/direct_call.hpp>

#include <cassert>

#include <weft/context.hpp>

#include "loop/loop.hpp"
#include "loop/park.hpp"

namespace weft::ext {

using detail::ContextNode;
using detail::Fiber;
using detail::local;

/// On the caller's stack.
struct Loop::Call {
  void (*function)(void*) noexcept;
  void* argument;
  Fiber& caller;
  void* caller_stack;  ///< Null once the caller has been let go.
  Context* context;    ///< On the callee's stack: where it keeps the context if it outlives the call.
};

void Loop::begin_call(void* pending) noexcept {
  Call& call = *static_cast<Call*>(pending);
  call.caller.finish_switch();
  {
    Context context;
    call.context = &context;
    call.function(call.argument);
    if (local.loop->call_ != nullptr) [[likely]]
      return call.caller.announce_return();
    local.context = nullptr;
  }
  drive(local.loop);
}

inline bool Loop::call_directly(void (*function)(void*) noexcept, void* argument) noexcept {
  if (ticks_pending_ || shares_work_ || !prepare_to_park(false)) [[unlikely]]
    return false;
  Fiber& spare = take_driver();
  if (spare.begun()) [[unlikely]]
    spare.prepare(&drive, this);
  const void* const record = spare.registers();
  Call call{function, argument, *local.fiber, nullptr, nullptr};
  Call* const outer = std::exchange(call_, &call);
  RunContext* const run_context = std::exchange(local.run_context, nullptr);
  ContextNode* const context = local.context;

  spare.call(&begin_call, &call, call.caller_stack);

  call_ = outer;
  resume_run_context(run_context);
  if (call.caller_stack == nullptr) [[unlikely]] {
    spare.mark_begun();
    local.context = context;
    *call.context = Context::current();
    return true;
  }
  // The function may have switched away and back: to a generator, or out of a call of its own.
  if (spare.registers() != record) [[unlikely]]
    spare.prepare(&drive, this);
  keep_driver(spare);
  if (ticks_pending_) [[unlikely]]
    resume_first();
  return true;
}

Fiber& Loop::detach_caller() noexcept {
  call_->caller.prepare_return(std::exchange(call_->caller_stack, nullptr));
  return call_->caller;
}

void Loop::resume_first() noexcept {
  queue_.push_first(*local.fiber);
  park();
}

bool call_directly(void (*function)(void*) noexcept, void* argument) noexcept {
  return local.loop != nullptr && local.loop->call_directly(function, argument);
}

bool in_direct_call() noexcept { return local.loop->in_direct_call(); }

void release_caller() noexcept {
  assert(in_direct_call());
  local.loop->resume_first();
}

}  // namespace weft::ext
