// Senders on several loops that flood one actor.
//
// They would spend their time fighting over the mailbox's lock, and be several times slower than one loop's
// senders alone. So a loop that finds itself doing little else books a turn of a millisecond at that actor,
// and its senders sleep until then. A lone loop's turn is always now, and senders that do any real work
// between two messages never come here.
#include <algorithm>
#include <chrono>

#include <weft/actor/detail/post.hpp>
#include <weft/task.hpp>

#include "actor/census.hpp"
#include "actor/extra.hpp"

namespace weft::actor_detail {

using namespace std::chrono_literals;

constinit thread_local Traffic traffic;

namespace {

constexpr auto turn_length = 1ms;

/// A loop whose sends come faster than this, collisions included, would do no worse alone.
constexpr auto flood_interval = 200ns;

void book_turn(Cell& cell, Shard::Turn& turn, TimePoint time) {
  const ext::BiasedGuard guard(cell.lock);
  TimePoint& booked = extra_of(cell).turns_end;
  turn.actor = &cell;
  turn.start = std::max(booked, time);
  booked = turn.start + turn_length;
}

}  // namespace

void take_turns(Cell& cell) {
  if (ext::current_loop() == nullptr) {
    traffic = {};
    return;
  }
  Shard::Turn& turn = local_shard().turn;
  const TimePoint time = now();
  if (time >= turn.start) {
    const bool flood =
        time - std::exchange(turn.last_count, time) < std::exchange(traffic.sends, 0) * flood_interval;
    if (flood && time >= turn.start + turn_length) book_turn(cell, turn, time);
  }
  // Until the turn comes the count stays up, which brings the loop's other senders here too.
  traffic.collisions = time >= turn.start ? 0 : Traffic::enough;
  if (time < turn.start && turn.actor == &cell) sleep_until(turn.start);
}

}  // namespace weft::actor_detail
