#include <weft/detail/caller.hpp>

#include <atomic>

#include "support/named_work.hpp"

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

// A plain thread is one caller, with or without the run context that a `CancelScope` gives it.
Caller Caller::assign_serial() noexcept {
  if (ext::RunContext* run_context = local.run_context;
      run_context != nullptr && &run_context->work() != &plain_thread()) {
    run_context->serial_ = next_serial();
    return {run_context->work(), run_context->serial_};
  }
  static constinit thread_local std::uint32_t serial = 0;
  if (serial == 0) serial = next_serial();
  return {plain_thread(), serial};
}

}  // namespace weft::detail
