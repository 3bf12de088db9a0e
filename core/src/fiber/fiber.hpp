#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/detail/exceptions.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>
#include <weft/time.hpp>

#include "support/sanitizers.hpp"

namespace weft {
class Waiter;
}

// See stack_call.cpp.
extern "C" {
[[gnu::visibility("hidden")]] void* weft_call_on_stack(void* argument, void (*function)(void*) noexcept,
                                                       void* top, void** saved) noexcept;
[[gnu::visibility("hidden")]] void weft_return_to(void* saved) noexcept;
[[gnu::visibility("hidden")]] void* weft_switch_to(void* saved) noexcept;
}

namespace weft::detail {

[[noreturn]] void throw_no_stack(int error = ENOMEM);

/// A guarded stack, and the registers of the code that is suspended on it. It belongs to one thread. In a
/// loop's ready queue it is the `Runnable` that has no function.
struct Fiber : ext::Runnable, ext::Link<Fiber>, ext::Pooled {
  using Entry = void (*)(void*) noexcept;

  /// Stands for the stack that the caller is on.
  Fiber() noexcept;

  /// Maps a stack. Throws `std::system_error`.
  explicit Fiber(std::size_t bytes);
  ~Fiber();

  /// Makes the next switch to this fiber call `function`, which must not return. Frames still on the stack
  /// are dropped, so they must own nothing.
  void prepare(Entry function, void* its_argument) noexcept;

  /// Gives the stack's pages back to the kernel. It must be prepared again.
  void release_memory() noexcept;

  bool guards(const void* address) const noexcept;

  /// Suspends the calling code, with its context and the exceptions that it is handling, and runs this fiber.
  void enter() noexcept;

  bool begun() const noexcept { return entry_ == nullptr; }
  void mark_begun() noexcept { entry_ = nullptr; }

  /// Calls `function` on the stack of this fiber, which has not begun, and leaves it so. The function must
  /// first call `finish_switch` and last `announce_return`, both on the calling fiber. `saved` is set to what
  /// `prepare_return` needs, and whoever uses that must clear it.
  void call(Entry function, void* its_argument, void*& saved) noexcept;
  void finish_switch() noexcept;
  void announce_return() noexcept;

  /// Makes the next switch to this fiber end the `call` that it is making.
  void prepare_return(void* saved) noexcept;

  /// A bare switch to code that is suspended at `saved` on this fiber. It should be the caller's tail call,
  /// and returns where the code that jumps back is suspended. `finish_jump` must follow. See
  /// `Coroutine::jump_in`.
  void* jump(void* saved) noexcept;
  /// The same, to the start of a fiber that has been prepared. `saved` is set to where the caller is
  /// suspended.
  void* jump_to_start(void*& saved) noexcept;
  /// On the new stack, for the fiber that has just jumped away. Returns `saved`.
  void* finish_jump(void* saved) noexcept;
  void* registers() const noexcept { return registers_; }

  /// Starts to fetch the frames that it will return through first.
  [[gnu::always_inline]] void prefetch() const noexcept {
    constexpr std::size_t lines = 9;
    for (std::size_t line = 0; line < lines; ++line)
      __builtin_prefetch(static_cast<const std::byte*>(registers_) + line * cache_line);
  }

  /// Exchanges the thread's exceptions in flight with `saved`.
  void swap_exceptions(Exceptions& saved) noexcept {
    if (exceptions_->any() || saved.any()) [[unlikely]]
      std::swap(*exceptions_, saved);
  }

  ext::RunContext* parked = nullptr;  ///< The run context that is waiting on this stack.
  Priority priority{};                ///< Of its last wait.
  TimePoint parked_since;             ///< Of its last wait, roughly.
  Fiber* inner = nullptr;             ///< The coroutine that this stack's code is inside.
  std::size_t size = 0;

 private:
  using Transfer = boost::context::detail::transfer_t;

  static Transfer after_switch(Transfer from) noexcept;
  static void begin(Transfer from) noexcept;
  void announce_switch(Fiber& from) noexcept;
  void forget_frames() noexcept;

  boost::context::detail::fcontext_t registers_ = nullptr;
  Exceptions* exceptions_ = nullptr;  ///< The thread's.
  Entry entry_ = nullptr;             ///< Null once it has begun.
  void* argument_ = nullptr;
  std::byte* mapping_ = nullptr;
  std::byte* bottom_ = nullptr;  ///< Where the guard ends.
  bool split_ = false;           ///< The guard is a mapping of its own.
#if WEFT_ASAN
  const void* asan_bottom_ = nullptr;
  std::size_t asan_size_ = 0;
  void* asan_fake_stack_ = nullptr;
#endif
#if WEFT_TSAN
  void* tsan_fiber_ = nullptr;
#endif

 public:
  // After those that each switch uses.
  const Waiter* shielded = nullptr;  ///< The wait of `parked`, if nothing can interrupt it.
  std::byte* top = nullptr;          ///< Where its first frame begins.
};

[[gnu::always_inline]] inline void Fiber::announce_switch([[maybe_unused]] Fiber& from) noexcept {
#if WEFT_ASAN
  __sanitizer_start_switch_fiber(&from.asan_fake_stack_, asan_bottom_, asan_size_);
#endif
#if WEFT_TSAN
  __tsan_switch_to_fiber(tsan_fiber_, 0);
#endif
}

[[gnu::always_inline]] inline void Fiber::enter() noexcept {
  Fiber& self = *std::exchange(local.fiber, this);
  // A thread has no exceptions during a switch.
  const Exceptions exceptions = *self.exceptions_;
  const bool has_exceptions = exceptions.any();
  if (has_exceptions) [[unlikely]]
    *self.exceptions_ = {};
  ContextNode* const context = std::exchange(local.context, nullptr);
  const auto target = registers_;
  const bool has_begun = begun();
  announce_switch(self);
  // `ontop_fcontext` ends in a return, which keeps the CPU's return predictor in step. A fresh stack has no
  // frame to return to.
  if (has_begun) [[likely]] {
    boost::context::detail::ontop_fcontext(target, &self, &after_switch);
  } else {
    boost::context::detail::jump_fcontext(target, &self);
  }
  if (has_exceptions) [[unlikely]]
    *self.exceptions_ = exceptions;
  local.context = context;
}

/// Called on the new stack, for the fiber that has just been left.
[[gnu::always_inline]] inline void Fiber::finish_switch() noexcept {
#if WEFT_ASAN
  __sanitizer_finish_switch_fiber(local.fiber->asan_fake_stack_, &asan_bottom_, &asan_size_);
#endif
}

[[gnu::always_inline]] inline void Fiber::announce_return() noexcept {
#if WEFT_ASAN
  __sanitizer_start_switch_fiber(&local.fiber->asan_fake_stack_, asan_bottom_, asan_size_);
#endif
}

[[gnu::always_inline]] inline void Fiber::call(Entry function, void* its_argument, void*& saved) noexcept {
  Fiber& self = *std::exchange(local.fiber, this);
  Exceptions exceptions;
  swap_exceptions(exceptions);
  announce_switch(self);
  // The record that `prepare` has made stays above the call.
  const auto below_record = reinterpret_cast<std::uintptr_t>(registers_) & ~std::uintptr_t{15};
  weft_call_on_stack(its_argument, function, reinterpret_cast<void*>(below_record), &saved);
#if WEFT_TSAN
  __tsan_switch_to_fiber(self.tsan_fiber_, 0);
#endif
  local.fiber = &self;
  if (saved != nullptr) finish_switch();
  if (exceptions.any()) [[unlikely]]
    *exceptions_ = exceptions;
}

[[gnu::always_inline]] inline void* Fiber::jump(void* saved) noexcept {
  announce_switch(*std::exchange(local.fiber, this));
  return weft_switch_to(saved);
}

[[gnu::always_inline]] inline void* Fiber::jump_to_start(void*& saved) noexcept {
  const Entry entry = std::exchange(entry_, nullptr);
  announce_switch(*std::exchange(local.fiber, this));
  return weft_call_on_stack(argument_, entry, top, &saved);
}

[[gnu::always_inline]] inline void* Fiber::finish_jump(void* saved) noexcept {
#if WEFT_ASAN
  finish_switch();
  registers_ = saved;  // For `forget_frames`.
#endif
  return saved;
}

}  // namespace weft::detail
