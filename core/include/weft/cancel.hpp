// Cancelling and time limits. Any thread may use these, and each applies to the code that runs inside it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <weft/errors.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/run_context.hpp>
#include <weft/time.hpp>

namespace weft {

/// A block that can be cancelled apart from the code around it. It lives on the stack, and only its own
/// thread may touch it. `with_timeout`, `shield` and `scope` are made of it.
class CancelScope {
 public:
  enum class Kind : std::uint8_t {
    plain,    ///< Cancelled by its own `cancel`, and with the code around it.
    shield,   ///< Cancelled only by its own `cancel`.
    no_wait,  ///< As `plain`, and every waiting function throws `std::logic_error`.
  };

  /// The scope cancels itself at `deadline`.
  explicit CancelScope(Kind kind = Kind::plain, TimePoint deadline = never) noexcept;
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// Makes the block's present and later waits throw `Cancelled`, except under an inner shield. Never waits.
  void cancel() noexcept;

  /// Whether a `Cancelled` that reaches this scope ends here: the scope is cancelled, and the code around it
  /// is not. Otherwise rethrow it.
  bool absorbs() const noexcept;

 private:
  friend class ext::RunContext;
  friend class ext::Coroutine;

  struct Limit : ext::Alarm {
    explicit Limit(CancelScope& owner) noexcept;
    CancelScope& scope;
  };

  std::optional<ext::RunContext>
      own_run_context_;           ///< For a plain thread, which has none until it needs one.
  ext::RunContext* run_context_;  ///< Null while the scope is inside a suspended generator.
  CancelScope* outer_;
  Limit limit_{*this};
  TimePoint deadline_;
  Kind kind_;
  bool cancelled_ = false;
};

/// Calls `function` and returns its result. Its waits are cancelled at `deadline`, and `TimedOut` is thrown
/// once it has unwound. A result that is ready wins over the deadline. Limits nest: the earliest one applies,
/// and is the one that throws.
template <class F>
std::invoke_result_t<F> with_deadline(TimePoint deadline, F&& function) {
  const CancelScope scope(CancelScope::Kind::plain, deadline);
  try {
    return std::forward<F>(function)();
  } catch (const Cancelled&) {
    if (!scope.absorbs()) throw;
  }
  throw TimedOut();
}

/// `with_deadline`, counted from now.
template <class F>
std::invoke_result_t<F> with_timeout(Delay limit, F&& function) {
  return with_deadline(limit.from_now(), std::forward<F>(function));
}

/// Calls `function` with the caller's cancellation held back; the first wait afterwards throws. Time limits
/// set inside it still work.
template <class F>
std::invoke_result_t<F> shield(F&& function) {
  const CancelScope scope(CancelScope::Kind::shield);
  return std::forward<F>(function)();
}

/// While it lives, every waiting function throws `std::logic_error`, even one that could finish at once. Put
/// it next to an OS lock, or around code that other tasks must not interleave with.
class [[nodiscard]] NoWait {
  CancelScope scope_{CancelScope::Kind::no_wait};
};

namespace detail {
void run_deferred(ext::FunctionRef<void()> cleanup, Delay limit) noexcept;
}

/// What `defer` returns.
template <class F>
class [[nodiscard]] Deferred {
 public:
  Deferred(F cleanup, Delay limit) : cleanup_(std::move(cleanup)), limit_(limit) {}
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;
  ~Deferred() {
    if (armed_) detail::run_deferred([this] { cleanup_(); }, limit_);
  }

  /// The cleanup will not run.
  void dismiss() noexcept { armed_ = false; }

 private:
  F cleanup_;
  Delay limit_;
  bool armed_ = true;
};

/// Runs `cleanup` at the end of the block, however it ends. The cleanup may wait: it is shielded, and
/// cancelled after `limit`. An exception from it, or its timeout, goes to the error handler.
template <class F>
Deferred<F> defer(F cleanup, Delay limit = std::chrono::seconds(10)) {
  return {std::move(cleanup), limit};
}

namespace this_task {

/// Whether the caller's next wait will throw `Cancelled`.
bool cancelled() noexcept;

/// The earliest time limit around the caller, inside the nearest shield, or `never`.
TimePoint deadline() noexcept;

}  // namespace this_task

}  // namespace weft
