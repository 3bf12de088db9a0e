// Callbacks, in Node's order. Each runs on the loop that set it, in the context that was current then, and
// may wait. An exception from one goes to the error handler. These functions never wait, and throw
// `std::logic_error` on a thread that is no loop.
#pragma once

#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/callback.hpp>

namespace weft {

namespace detail {
template <class F>
void queue_callback(F&& function, ext::Queue queue, const char* operation, std::source_location origin) {
  (new Calling<Callback, std::decay_t<F>>(std::forward<F>(function), origin))->start(queue, operation);
}
}  // namespace detail

/// Calls `function` after this turn's tasks. One that is set by an immediate waits for the next turn.
template <class F>
void set_immediate(F&& function, std::source_location origin = std::source_location::current()) {
  detail::queue_callback(std::forward<F>(function), ext::Queue::immediate, "set_immediate", origin);
}

/// Calls `function` as soon as the running code returns or waits.
template <class F>
void next_tick(F&& function, std::source_location origin = std::source_location::current()) {
  detail::queue_callback(std::forward<F>(function), ext::Queue::tick, "next_tick", origin);
}

/// Calls `function` once no `next_tick` callback is left.
template <class F>
void queue_microtask(F&& function, std::source_location origin = std::source_location::current()) {
  detail::queue_callback(std::forward<F>(function), ext::Queue::microtask, "queue_microtask", origin);
}

/// Calls `function` in the last phase of the turn, after the immediates.
template <class F>
void queue_close_callback(F&& function, std::source_location origin = std::source_location::current()) {
  detail::queue_callback(std::forward<F>(function), ext::Queue::close, "queue_close_callback", origin);
}

}  // namespace weft
