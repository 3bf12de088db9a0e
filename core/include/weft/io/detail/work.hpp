// Where a codec's work runs. What looks like pure computation runs in place at any size, since its caller may
// hold a lock or be initializing a static. What is declared to wait goes to the pool if it is large. A trip
// there and back costs about 25 µs once a thread has to be woken, so "large" is a few times as long.
#pragma once

#include <cstddef>
#include <string_view>

#include <weft/cancel.hpp>
#include <weft/ext/loop.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

namespace weft::io {

/// Runs `work` in place if it is `small`, and else on the pool. Either way it counts as a wait.
template <class F>
auto compute(bool small, const F& work) {
  if (!small) return offload(work);
  checkpoint();
  return work();
}

/// Throws `Cancelled` in a job that has been cancelled. It does nothing on a loop, so it never suspends.
inline void check_job() {
  if (ext::current_loop() == nullptr) checkpoint();
}

/// Calls `step` on each piece of `data`. A job that is cancelled stops between two.
template <class F>
void in_pieces(std::string_view data, const F& step) {
  constexpr std::size_t piece = std::size_t{1} << 20;
  for (; data.size() > piece; data.remove_prefix(piece)) {
    step(data.substr(0, piece));
    check_job();
  }
  step(data);
}

}  // namespace weft::io
