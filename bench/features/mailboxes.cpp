// A send to a full mailbox, under each policy. The size is the capacity, except where noted.
#include <chrono>

#include <weft/scope.hpp>

#include "bench.hpp"
#include "sink.hpp"

namespace features {
namespace {

using namespace std::chrono_literals;
using weft::WhenFull;

constexpr int sends = 20'000;

void wait(Bench& bench) {
  const auto sink = weft::spawn_actor<Sink>({.capacity = static_cast<std::size_t>(bench.size)});
  const long sent = bench.repeat(10 * sends, [&](int) { sink.send(1L); });
  require(sink.ask(Total{}) == sent);
}

/// The size is the number of tasks that wait for a mailbox of 16.
void senders(Bench& bench) {
  constexpr long each = 100;
  const auto sink = weft::spawn_actor<Sink>({.capacity = 16});
  long sent = 0;
  for (; bench.round(each * bench.size); sent += each * bench.size) {
    bench.timed([&] {
      weft::scope([&](weft::Scope& tasks) {
        for (int task = 0; task < bench.size; ++task) {
          tasks.spawn([&] {
            for (int i = 0; i < each; ++i) sink.send(1L);
          });
        }
      });
    });
  }
  require(sink.ask(Total{}) == sent);
}

weft::ActorOptions full(const Bench& bench, WhenFull policy) {
  return {.capacity = static_cast<std::size_t>(bench.size), .when_full = policy};
}

void try_send(Bench& bench) {
  Stuck stuck;
  const auto sink = stuck.spawn(full(bench, WhenFull::wait));
  bench.repeat(sends, [&](int) { require(sink.try_send(1L).full()); });
}

void reject(Bench& bench) {
  Stuck stuck;
  const auto sink = stuck.spawn(full(bench, WhenFull::reject));
  const std::size_t sent = bench.repeat(sends / 20, [&](int) {
    try {
      sink.send(1L);
    } catch (const weft::MailboxFull&) {  // NOLINT(bugprone-empty-catch): the actor counts them
    }
  });
  require(sink.stats().rejected == sent);
}

/// Each loop has an actor of its own.
template <WhenFull Policy>
void drop(Bench& bench) {
  Stuck stuck;
  std::vector<weft::ActorRef<Sink>> sinks(bench.loops);
  for (auto& sink : sinks) sink = stuck.spawn(full(bench, Policy));
  std::size_t sent = 0;
  for (; bench.round(long{sends} * bench.loops); sent += sends) {
    bench.timed([&] {
      bench.on_each_loop([&](int loop) {
        for (int i = 0; i < sends; ++i) sinks[loop].send(1L);
      });
    });
  }
  for (const auto& sink : sinks) require(sink.stats().dropped == sent);
}

/// The size is the number of timers' messages in the mailbox, which are never dropped.
void drop_past_timers(Bench& bench) {
  Stuck stuck;
  const auto sink = stuck.spawn({.when_full = WhenFull::drop_oldest});
  for (int i = 0; i < bench.size; ++i) sink.send_after(0ms, 1L);
  weft::sleep_for(2ms);
  const std::size_t sent = bench.repeat(sends / 4, [&](int) { sink.send(1L); });
  require(sink.stats().dropped == sent);
}

const Cases cases{
    {"mailbox-wait", wait, 1024, 2},
    {"mailbox-senders", senders, 100},
    {"mailbox-try_send", try_send, 1024},
    {"mailbox-reject", reject, 1024},
    {"mailbox-drop_newest", drop<WhenFull::drop_newest>, 1024, 2},
    {"mailbox-drop_oldest", drop<WhenFull::drop_oldest>, 1024, 2},
    {"mailbox-drop-past-timers", drop_past_timers, 100},
};

}  // namespace
}  // namespace features
