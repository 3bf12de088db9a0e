// The options and errors of flows. A size of zero throws `std::invalid_argument` when the flow is put
// together.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include <weft/time.hpp>

namespace weft::flow {

/// The producer went away, with its task, actor or runtime, before the stream had ended.
struct Aborted : std::runtime_error {
  Aborted() : std::runtime_error("the producer went away before the stream had ended") {}
};

/// A buffer was full, and neither waiting nor dropping was allowed. The text says which.
struct Overflowed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How many items an operator reads ahead, unless it is told.
inline constexpr std::size_t default_prefetch = 256;

/// The most that an operator may be told to read ahead. More throws `std::invalid_argument`.
inline constexpr std::size_t max_capacity = std::size_t{1} << 24;

struct HopOptions {
  /// Where the hop's upstream runs. By default, on the loop after the reader's.
  std::optional<std::size_t> loop{};
  /// How many items may be on their way.
  std::size_t capacity = 1024;
};

struct RetryOptions {
  /// How many runs in a row may fail, counting the first.
  std::size_t attempts = 3;
  /// The first pause. Each is twice the last, up to `max_backoff`.
  Delay backoff = std::chrono::milliseconds(100);
  Delay max_backoff = std::chrono::seconds(10);
  /// Shortens each pause by up to a quarter, so that clients that failed together do not return together.
  bool jitter = true;
  /// A run that has given an item and lasted longer than this was healthy, so its failure counts as the
  /// first. By default it is `max_backoff`, but at least 100 ms.
  std::optional<Delay> healthy_after{};
};

struct GroupOptions {
  /// How many items each group holds for its reader.
  std::size_t capacity = 1024;
  /// More keys than this fail the flow with `Overflowed`.
  std::size_t max_groups = 65536;
  /// How long a group that nobody has begun to read may hold up the rest, before the flow fails with
  /// `Overflowed`.
  Delay patience = std::chrono::seconds(5);
};

/// What a hot source does with an item for a subscriber whose buffer is full.
enum class Overflow : std::uint8_t {
  wait,         ///< The publisher waits, and so do the other subscribers.
  drop_oldest,  ///< The item takes the place of the oldest one.
  drop_newest,  ///< The subscriber misses the item.
  fail,         ///< The subscriber gets what it has buffered, and then `Overflowed`.
};

struct BufferOptions {
  std::size_t capacity = 1024;
  Overflow overflow = Overflow::wait;
};

struct ShareOptions {
  /// The flow starts once it has this many subscribers.
  std::size_t subscribers = 1;
  /// How many of the latest items a new subscriber gets first.
  std::size_t replay = 0;
};

}  // namespace weft::flow
