#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <weft/detail/local.hpp>
#include <weft/time.hpp>

namespace weft {

/// What `send` and `ask` do at a full mailbox.
enum class WhenFull : std::uint8_t {
  wait,         ///< Wait for room, in order of arrival.
  reject,       ///< Throw `MailboxFull`.
  drop_oldest,  ///< Make room: the message that has waited longest becomes a dead letter.
  drop_newest,  ///< The new message becomes a dead letter.
};

/// When a supervisor restarts a child.
enum class Restart : std::uint8_t {
  transient,  ///< After a failure.
  permanent,  ///< Also after `stop` and `kill`, which then count as failures. Only its supervisor ends it.
  temporary,  ///< Never. It ends at a failure, or when its siblings are restarted.
};

struct ActorOptions {
  /// Shown in errors and reports, in place of the class's name.
  std::string name{};
  /// How many messages the mailbox holds, from 1 to 2^30. Memory is taken only as it fills.
  std::size_t capacity = 1024;
  /// The mailbox is also full at this many bytes, as `message_bytes` counts them. A larger message is
  /// accepted when it is alone. Zero means 64 MiB, in which only messages of 64 KiB or more count.
  std::size_t capacity_bytes = 0;
  WhenFull when_full = WhenFull::wait;
  /// The mailbox has only the room that the actor gives it with `this_actor::request`, and none at first.
  bool manual_demand = false;
  /// How far past its capacity the mailbox may go to keep a cycle of senders moving, up to 2^29.
  std::size_t max_overdraft = std::size_t{1} << 20;
  /// The same in bytes. By default it is four times `capacity_bytes`, and at least 16 MiB.
  std::optional<std::size_t> max_overdraft_bytes{};
  /// How many messages may be set aside. One more is a failure, `StashFull`.
  std::size_t stash_capacity = 1024;
  /// After this long without a message the actor is sent `Idle`, or stops if it has no handler for that.
  Delay idle_timeout = std::chrono::nanoseconds::max();
  /// All of the actor's code runs on this loop, its constructor too.
  std::optional<std::size_t> loop{};
  /// Of its handlers, and of all that they start. By default, that of the code that spawns it.
  std::optional<Priority> priority{};

  // These two are for a supervised actor.
  Restart restart = Restart::transient;
  /// An exception from an asked message still goes to the asker, and is also a failure.
  bool restart_after_failed_ask = false;
};

/// A snapshot of one actor's counters.
struct ActorStats {
  std::size_t queued = 0;   ///< Messages whose room has not been given back yet.
  std::size_t waiting = 0;  ///< Senders that wait for room.
  std::size_t stashed = 0;
  std::uint64_t overdrafts = 0;  ///< Messages admitted past the capacity to break a cycle.
  std::uint64_t rejected = 0;    ///< By `WhenFull::reject`.
  std::uint64_t dropped = 0;     ///< By `WhenFull::drop_oldest` or `drop_newest`.
  std::uint64_t restarts = 0;
};

/// What `try_send` did. True if the message was accepted.
class [[nodiscard]] SendResult {
 public:
  enum Outcome : std::uint8_t { was_accepted, was_full, was_stopped };

  constexpr explicit SendResult(Outcome outcome) noexcept : outcome_(outcome) {}

  constexpr explicit operator bool() const noexcept { return outcome_ == was_accepted; }
  constexpr bool full() const noexcept { return outcome_ == was_full; }
  constexpr bool stopped() const noexcept { return outcome_ == was_stopped; }

 private:
  Outcome outcome_;
};

}  // namespace weft
