#pragma once

#include <string_view>

namespace weft::detail {

/// Queues a line for a thread that writes to stderr, so that a pipe that nobody reads blocks only that
/// thread. Past 8 MiB lines are dropped, and a later one says how many. The process's exit waits for the
/// queue while it moves.
///
/// An `urgent` line may be the last before a crash, so the caller waits up to 2 ms for it to be written. It
/// does not wait if the last such wait timed out and nothing has been written since. These waits take a
/// hundredth of the time at most. Any thread.
void write_to_stderr(std::string_view line, bool urgent);

/// For a line that there was no memory for.
void count_dropped_line() noexcept;

}  // namespace weft::detail
