#pragma once

#include <cstddef>
#include <exception>

#include <weft/context.hpp>
#include <weft/detail/exceptions.hpp>
#include <weft/detail/pin.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/run_context.hpp>

namespace weft::ext {

/// A function on a stack of its own, which runs as a part of the code that resumes it: it may wait, and it is
/// cancelled with that code. It keeps its own context and cancel scopes across a suspension. It must stay on
/// the thread that made it, so its owner stays on that loop while it is suspended.
class Coroutine {
 public:
  class Boundary;

  /// Zero means the runtime's stack size. `body` must outlive the coroutine. Throws `std::system_error`.
  explicit Coroutine(FunctionRef<void()> body, std::size_t stack_size = 0);
  Coroutine(const Coroutine&) = delete;
  Coroutine& operator=(const Coroutine&) = delete;

  /// The body must not have started, or must have ended: to abandon one, resume it and make it throw.
  ~Coroutine();

  /// Runs the body until it suspends or ends. Rethrows what it throws.
  void resume() {
    if (detail::local.loop == nullptr || detail::local.run_context == nullptr) [[unlikely]] {
      resume_off_loop();
    } else {
      other_side_ = jump_in();
    }
    if (needs_after_resume_) [[unlikely]]
      after_resume();
  }

  /// From the body, at any depth: returns from `resume`.
  void suspend() noexcept { other_side_ = jump_out(); }

  bool done() const noexcept { return done_; }

 private:
  // The two sides switch from different call chains, so the CPU would mispredict each return after a switch.
  // These functions end in a jump instead, straight into the other side's caller.
  void* jump_in() noexcept;
  void* jump_out() noexcept;
  // The rare cases, apart so that those two need no frame.
  void* jump_in_with_scopes() noexcept;
  void* jump_out_with_scopes() noexcept;

  static void start(void* self) noexcept;
  void resume_off_loop();
  void after_resume();
  inline void* enter() noexcept;
  void swap_sides() noexcept;
  /// Takes the scopes inside `outer` away from the running code, and returns the innermost of them.
  static CancelScope* detach_scopes(const CancelScope* outer) noexcept;
  static void attach_scopes(CancelScope* innermost) noexcept;

  FunctionRef<void()> body_;
  detail::Fiber* fiber_;
  detail::Fiber* resumer_ = nullptr;
  void* other_side_ = nullptr;  ///< The registers of the side that is not running.
  detail::ContextNode* other_context_ = nullptr;
  detail::Exceptions other_exceptions_;
  CancelScope* resumer_scope_ = nullptr;  ///< The innermost one outside the body, while it runs.
  CancelScope* own_scopes_ = nullptr;     ///< The innermost one inside the body, while it is suspended.
  Context context_ = Context::current();
  detail::Pin pin_;  ///< Held from the first suspension to the end.
  std::exception_ptr error_;
  bool done_ = false;
  bool needs_after_resume_ = false;  ///< The body has ended, or is suspended inside an owner.
};

/// For a function that calls back its caller's code, where a coroutine would suspend. It keeps the function's
/// context and cancel scopes from that code, as a coroutine does, but needs no stack and no switch.
class Coroutine::Boundary {
 public:
  /// `scope` must be the innermost. It and the present context are outside the boundary.
  explicit Boundary(const CancelScope& scope) noexcept : scope_(&scope) {}

  /// Whether the running code is directly inside the boundary, with nothing that must be set aside.
  bool is_clear() const noexcept {
    const RunContext* const run_context = detail::local.run_context;
    return run_context != nullptr && run_context->innermost_ == scope_ && detail::local.context == context_;
  }

  /// Whether the running code is inside the boundary, at any depth.
  bool encloses_caller() const noexcept;

  /// Calls `function` as if from outside. The caller must be inside.
  void call_outside(FunctionRef<void()> function) const;

 private:
  const CancelScope* scope_;
  detail::ContextNode* context_ = detail::local.context;
};

}  // namespace weft::ext
