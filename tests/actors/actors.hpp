// What the tests of actors share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/actor.hpp>
#include <weft/event.hpp>
#include <weft/testing/probe.hpp>

#include "support/tasks.hpp"

namespace weft::test {

using Lines = std::vector<std::string>;
using Numbers = std::vector<int>;

using Do = std::function<void()>;

/// Runs what it is sent, and notes the numbers. A negative one is a failure.
struct Doer {
  Numbers* seen = nullptr;

  static void handle(const Do& work) { work(); }
  int handle(int number) const {
    if (number < 0) fail_with("negative");
    if (seen != nullptr) seen->push_back(number);
    return number;
  }
};

inline ActorRef<Doer> doer(const ActorOptions& options = {}, Numbers* seen = nullptr) {
  return spawn_actor<Doer>(options, seen);
}

/// In virtual time: lets everything happen that needs no time to pass.
inline void settle() { sleep_for(1ms); }

/// Holds the actor in a handler, with an empty mailbox, until the event is set.
inline void hold(const ActorRef<Doer>& actor, Event& event) {
  actor.send(Do([&event] { event.wait(); }));
  settle();
}

/// On real loops: holds the loop.
inline void compute_for(std::chrono::microseconds length) {
  for (const TimePoint end = now() + length; now() < end;) {
  }
}

inline Numbers up_to(int end, int first = 0) {
  Numbers numbers;
  for (int number = first; number < end; ++number) numbers.push_back(number);
  return numbers;
}

}  // namespace weft::test
