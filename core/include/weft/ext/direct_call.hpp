// Runs other work at once, without a trip through the loop's queue. If that work waits, the caller goes on.
#pragma once

namespace weft::ext {

/// Calls `function` on a spare stack, in the caller's context and under the rules of a `Runnable`. The call
/// ends when the function returns or first waits. From then on the function must not use the caller's stack.
///
/// False, with no call, if the work had better be queued: the caller is no loop, has no stack to spare, has
/// ticks to run first, or is behind with slow work while another loop sleeps.
bool call_directly(void (*function)(void*) noexcept, void* argument) noexcept;

/// Whether the running code is inside a direct call whose caller has not gone on yet.
bool in_direct_call() noexcept;

/// Inside a direct call: lets the caller go on until it waits, and then returns.
void release_caller() noexcept;

}  // namespace weft::ext
