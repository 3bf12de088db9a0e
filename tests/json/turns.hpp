#pragma once

#include <weft/core.hpp>

#include "support/harness.hpp"

namespace weft::test {

/// Whether the loop was free for other work while a task ran `body`.
inline bool leaves_loop(ext::FunctionRef<void()> body) {
  bool left = false;
  in_order([&] {
    bool other_ran = false;
    const Task<void> other = spawn([&] { other_ran = true; });
    body();
    left = other_ran;
  });
  return left;
}

/// Whether `body`, in a task that is cancelled, reaches a point at which it could have been suspended.
inline bool counts_as_wait(ext::FunctionRef<void()> body) {
  CancelScope scope;
  scope.cancel();
  try {
    body();
  } catch (const Cancelled&) {
    return true;
  }
  return false;
}

}  // namespace weft::test
