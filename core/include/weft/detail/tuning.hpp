// Every tuned number of the scheduler, with the measurement behind it. They change how fast a program runs,
// and never what the manual promises.
//
// The figures are nanoseconds for one operation of a workload in bench/workloads, on two cores of an AMD
// EPYC. "/2" means two loops. A cache line crosses between *near* cores in 45 ns, and between *far* ones in
// 190.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weft::detail::tuning {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// Slices. See `loop/slice.hpp`.

/// How long tasks and actors run between two looks at timers and sockets. Shorter slices make smaller
/// batches: scatter/1 takes 21 at 10 us, 9.6 at 40 us and 7.5 at 160 us.
inline constexpr nanoseconds slice = microseconds(40);

/// The limit for a task phase that has several slices, to match the time that timers and I/O have just taken.
inline constexpr nanoseconds longest_task_phase = milliseconds(1);

/// The most operations between two readings of the clock. pingpong/1 takes 32 with a reading for each,
/// against 13. fanin/1 takes 7.7 at 32, 6.2 at 256 and 5.9 at 1,024.
inline constexpr int longest_stride = 256;

/// With a stride this short, an operation takes about as long as the 5 us that it takes to wake a core. A
/// loop that is behind with such work queues work where it would make a direct call, so that other loops can
/// steal that work.
inline constexpr int slow_stride = 2;

/// How many waiting calls a dispatch may always make without yielding. A handler that yields takes a stack.
inline constexpr int budget_reserve = 16;

/// The budget of a callback outside the task phase, and of a dispatch in a simulation.
inline constexpr int fixed_budget = 2048;

/// On a busy loop, other work runs this many times as long as background work.
inline constexpr int background_ratio = 15;

// Sleeping and stealing. See `loop/idle.cpp`.

/// How long work must have waited to be stolen. Far longer than a loop takes to get to a message that it has
/// just sent, and about what it takes to wake a core.
inline constexpr nanoseconds steal_delay = microseconds(5);

/// How long a loop spins for an answer from another thread: about what a sleep and a wake-up cost together.
inline constexpr nanoseconds longest_spin = microseconds(50);

/// How many other loops an idle loop scans for work. The rest wake it if they need it.
inline constexpr std::size_t loops_scanned = 3;

// Whether stealing pays. See `loop/steal_trial.hpp`. On near cores, with trials and without: mesh/2 takes 18
// and 22, pipeline/2 30 and 42, forkjoin/2 6.6 and 15. Where stealing does pay, they cost: mesh-100/2 takes
// 96 and 91.

/// The time over which a throughput is measured: ten slices, since loops count at the end of each.
inline constexpr nanoseconds trial_window = microseconds(400);

/// A loop that speeds up by this factor from one window to the next is still recovering from the steal.
inline constexpr double speedup_margin = 1.1;

/// More than an operation loses by crossing between cores, which is up to three cache misses of 200 ns.
inline constexpr nanoseconds crossing_cost = nanoseconds(800);

/// How long the outcome of a trial stands. Each repeat of one outcome makes that four times as long.
inline constexpr nanoseconds shortest_trial_interval = milliseconds(8);
inline constexpr nanoseconds longest_trial_interval = milliseconds(128);

// Biased locks. See `ext/biased_lock.hpp`. pingpong/1 takes 13 with them and 31 without.

/// How many times in a row a loop must take a lock before that is biased to it.
inline constexpr std::uint8_t bias_streak = 32;

/// How many locks a loop takes the plain way after a revocation, at least and at most. A revocation takes as
/// long as a few hundred of those.
inline constexpr std::int32_t least_rebias_delay = 1024;
inline constexpr std::int32_t most_rebias_delay = 64 * 1024;

/// Biases that lasted this long have paid for their revocation.
inline constexpr nanoseconds worthwhile_bias = microseconds(80);

/// How long a loop is given to acknowledge a revocation. `membarrier` takes 3 to 7 us on two cores.
inline constexpr nanoseconds revocation_timeout = microseconds(10);

// Contention.

/// A spin between two tries is two `pause` instructions at first, and doubles so many times. With the longest
/// each time, store/2 on near cores takes 42 against 36, and tiers/2 89 against 71.
inline constexpr int pause_doublings = 5;

}  // namespace weft::detail::tuning
