#include <weft/detail/caller.hpp>

#include <atomic>

#include "task/named_work.hpp"

namespace weft::detail {

namespace {

/// Never zero. Threads take them in blocks, from a count that publishes nothing.
std::uint32_t next_serial() noexcept {
  constexpr std::uint32_t block = 1024;
  static constinit std::atomic<std::uint32_t> taken{0};
  static constinit thread_local std::uint32_t next = 0;
  if (next % block == 0) next = taken.fetch_add(block, std::memory_order_relaxed) + 1;
  return next++;
}

}  // namespace

// A plain thread is one caller, with or without the strand that a `CancelScope` gives it.
Caller Caller::enrol() noexcept {
  if (ext::Strand* strand = local.strand; strand != nullptr && &strand->work() != &plain_thread()) {
    strand->serial_ = next_serial();
    return {strand->work(), strand->serial_};
  }
  static constinit thread_local std::uint32_t serial = 0;
  if (serial == 0) serial = next_serial();
  return {plain_thread(), serial};
}

}  // namespace weft::detail
