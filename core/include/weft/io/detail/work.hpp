// Where CPU-bound work runs: in place, which means on the calling thread, or on the offload pool.
//
// A function that looks like pure computation runs in place at any size, because its caller may hold a lock
// or be initializing a static. A function that is declared to wait runs in place only if the work is short.
// That is decided here for all of them, from the work's size and one table of costs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/cancel.hpp>
#include <weft/ext/loop.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

namespace weft::io {

/// Nanoseconds for each KiB of data. These are rough figures for unfavourable data, as powers of two.
enum class Cost : std::uint32_t {
  copy = 256,
  read_cached_file = 512,
  hash = 1024,
  json = 2048,  ///< To parse or to write.
  form = 4096,  ///< To parse a urlencoded or multipart body.
  json_indent = 16384,
  deflate = 8192,             ///< Up to level 6.
  deflate_high = 32768,       ///< Levels 7 to 9.
  deflate_best = UINT32_MAX,  ///< The levels above can take very long on repetitive data.
  zstd = 8192,                ///< Up to level 3.
  brotli = 32768,             ///< Up to level 5.
  // A whole buffer goes to libdeflate and a stream to zlib. Input and output each have a cost.
  inflate_whole_input = 2048,
  inflate_whole_output = 1024,
  inflate_stream_input = 8192,
  inflate_stream_output = 2048,
};

/// The most bytes that are worked on in place. A trip to the pool and back takes about 25 µs once a thread
/// has to be woken, so a loop does up to five times as much work itself.
constexpr std::size_t in_place_limit(Cost cost) noexcept {
  constexpr std::size_t nanoseconds = std::size_t{128} * 1024;
  return nanoseconds / static_cast<std::size_t>(cost) * 1024;
}

/// Runs `work`, on `size` bytes, in place or on the pool. Either way it counts as a wait.
template <class F>
auto compute(Cost cost, std::size_t size, const F& work) {
  if (size > in_place_limit(cost)) return offload(work);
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
