#pragma once

#include <weft/detail/future_state.hpp>
#include <weft/ext/function_ref.hpp>

namespace weft::detail {

/// Waits for `future`. If the caller is cancelled, it calls `cancel` and waits for that to take effect. A
/// result that comes all the same is not thrown away.
inline void wait_or_cancel(FutureCore& future, ext::FunctionRef<void()> cancel) {
  try {
    if (!future.done()) future.wait();
  } catch (...) {
    cancel();
    future.wait_shielded();
    if (future.state() == FutureState::cancelled) throw;
  }
}

}  // namespace weft::detail
