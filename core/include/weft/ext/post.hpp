// Running a closure on another loop. Any thread may call these, as long as it knows that the loop's runtime
// cannot end first. For users' code whose result is wanted later, there is `spawn_on`.
#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>

namespace weft::ext {

/// A closure in a loop's queue. It deletes itself after the call.
template <std::invocable F>
struct PostedFunction final : Runnable, Pooled {
  explicit PostedFunction(F its_function) : Runnable(&call), function(std::move(its_function)) {}

  static void call(Runnable& self) noexcept {
    const std::unique_ptr<PostedFunction> posted(static_cast<PostedFunction*>(&self));
    posted->function();
  }

  F function;
};

/// Queues `function` in the task phase of `loop`, and never waits. The function runs under the rules of a
/// `Runnable`: it has no owner, is never cancelled, and must not throw.
template <std::invocable F>
void post(Loop& loop, F function) {
  post(loop, *new PostedFunction<F>(std::move(function)));
}

/// Runs `function` in a task on `loop`, waits until that task has ended, and rethrows its exception.
/// Cancelling the caller cancels the task. False if the task ended by cancellation, which the runtime's
/// shutdown causes too; call `checkpoint` to tell the two apart.
///
/// `on_queued` is called before the wait, once the loop has the task. A caller that holds a lock to keep the
/// runtime from ending releases that lock there.
[[nodiscard]] bool call_on(Loop& loop, FunctionRef<void()> function, FunctionRef<void()> on_queued = [] {});

}  // namespace weft::ext
