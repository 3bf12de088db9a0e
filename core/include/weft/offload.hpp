#pragma once

#include <cstdint>
#include <stop_token>
#include <type_traits>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/slot.hpp>

namespace weft {

namespace detail {

enum class PoolKind : std::uint8_t { cpu, blocking };

struct JobSlot;

/// Put it around a wait that blocks the thread. If the caller is a job, another may take its place meanwhile.
class [[nodiscard]] JobWait {
 public:
  JobWait() noexcept;
  JobWait(const JobWait&) = delete;
  JobWait& operator=(const JobWait&) = delete;
  ~JobWait();

 private:
  JobSlot* const slot_;
};

void run_job(PoolKind pool, ext::FunctionRef<void()> job);

/// Gives `body` a token that is stopped if the running job is, and that it may keep.
void with_stop_token(ext::FunctionRef<void(const std::stop_token&)> body);

template <class F>
decltype(auto) run_on_pool(PoolKind pool, F& function) {
  if constexpr (std::is_invocable_v<F&, std::stop_token>) {
    ext::Slot<std::invoke_result_t<F&, const std::stop_token&>> result;
    run_job(pool, [&] {
      with_stop_token([&](const std::stop_token& token) {
        result.fill([&]() -> decltype(auto) { return function(token); });
      });
    });
    return result.take();
  } else {
    ext::Slot<std::invoke_result_t<F&>> result;
    run_job(pool, [&] { result.fill(function); });
    return result.take();
  }
}

}  // namespace detail

/// Runs CPU-bound `function` on the pool, in a oneTBB arena and in the caller's context. Waits for it, and
/// returns its result or throws its exception on the caller's own loop. The job begins with the caller's
/// `errno`, and the caller gets the job's. Jobs start in order, one for each core at a time.
///
/// If the caller is cancelled, a job that has not started never runs. A running one is waited for: its own
/// waits throw `Cancelled`, and it may take a `std::stop_token` to poll. If it returns all the same, so does
/// this call.
///
/// In a job, or on any other thread that is no loop, `function` runs in place.
template <class F>
decltype(auto) offload(F&& function) {
  return detail::run_on_pool(detail::PoolKind::cpu, function);
}

/// As `offload`, for a call that blocks its thread. It has a pool of its own, so neither kind starves the
/// other.
template <class F>
decltype(auto) blocking(F&& function) {
  return detail::run_on_pool(detail::PoolKind::blocking, function);
}

}  // namespace weft
