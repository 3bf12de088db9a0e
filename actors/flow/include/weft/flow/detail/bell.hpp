#pragma once

#include <atomic>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/time.hpp>
#include <weft/waiter.hpp>

namespace weft::flow::detail {

/// Lets one task at a time wait for a condition that any thread may make true.
///
/// The waiter shows itself and then looks at the condition; the other side changes the condition and then
/// looks for a waiter. One of them sees the other, provided that the condition is written and read with
/// `seq_cst` or under a lock. The bell must outlive every `ring`.
class Bell {
 public:
  /// Waits until `condition` holds. False if the deadline came first. If there is none, `known` may tell
  /// the wait graph whom it waits for.
  bool wait(ext::FunctionRef<bool()> condition, TimePoint deadline = never, ext::KnownWait* known = nullptr);

  /// One load if nobody waits. Never waits.
  void ring() noexcept {
    if (waiter_.load() != nullptr) [[unlikely]]
      wake();
  }

 private:
  void wake() noexcept;

  std::atomic<Waiter*> waiter_{nullptr};  ///< Whoever exchanges it for null decides how the wait ends.
};

}  // namespace weft::flow::detail
