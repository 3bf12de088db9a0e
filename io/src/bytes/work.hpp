// Where a codec's work runs. A trip to the pool and back costs about 25 µs once a thread has to be
// woken, so each codec runs in place what takes up to a few times as long.
#pragma once

#include <cstddef>
#include <string_view>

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

/// Calls `step` on each piece of `data`, with a checkpoint between two.
template <class F>
void in_pieces(std::string_view data, const F& step) {
  constexpr std::size_t piece = std::size_t{1} << 20;
  for (; data.size() > piece; data.remove_prefix(piece)) {
    step(data.substr(0, piece));
    checkpoint();
  }
  step(data);
}

}  // namespace weft::io
