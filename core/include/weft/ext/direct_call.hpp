// Runs other work at once, without a trip through the loop's queue, and without being tied to it if it waits.
#pragma once

#include <cstdint>

namespace weft::ext {

enum class DirectCall : std::uint8_t {
  refused,   ///< The caller is no loop, or there is no stack to spare. The function has not been called.
  returned,  ///< The function has returned without waiting.
  detached,  ///< The function is waiting. It will go on as work of its own.
};

/// Calls `function` on a spare stack, in the caller's context and under the rules of a `Runnable`. The call
/// ends when the function returns or first waits. From then on the function must not use the caller's stack.
DirectCall call_directly(void (*function)(void*) noexcept, void* argument) noexcept;

/// Whether the running code is inside a direct call whose caller has not gone on yet.
bool in_direct_call() noexcept;

/// Inside a direct call: lets the caller go on until it waits, and then returns.
void release_caller() noexcept;

}  // namespace weft::ext
