#pragma once

#include <cstdint>
#include <memory>

#include <weft/time.hpp>

namespace weft {
enum class PollerKind : std::uint8_t;
}

namespace weft::ext {

/// Where a loop meets the kernel, and where it sleeps. Only the loop's thread may call it, except for `wake`.
class Poller {
 public:
  Poller() = default;
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  virtual ~Poller() = default;

  /// The deadline of a poll that must not block.
  static constexpr TimePoint at_once{};

  /// Collects events, and blocks until there is one, or `wake` is called, or `deadline` has passed. It may
  /// return early. It runs no users' code and never parks: it wakes waiters, and schedules work on
  /// `Queue::io`.
  virtual void poll(TimePoint deadline) noexcept = 0;

  /// Ends the present blocking poll, or else the next one. Any thread.
  virtual void wake() noexcept = 0;
};

/// The calling loop's poller. A loop sleeps on a futex until the first call, which gives it the one that
/// `make` returns for the kind in `Options` or `WEFT_POLLER`. The loop destroys it on its own thread, after
/// all work has ended and before the services go. Throws what `make` throws, and `std::logic_error` off a
/// loop or in a simulation.
Poller& use_poller(std::unique_ptr<Poller> (*make)(PollerKind));

}  // namespace weft::ext
