#pragma once

#include <vector>

#include <weft/actor/spawn.hpp>
#include <weft/cancel.hpp>
#include <weft/event.hpp>
#include <weft/task.hpp>

namespace features {

struct Total {};
struct Hold {
  weft::Event* until;
};

/// Adds up the numbers that it is sent.
struct Sink {
  long total = 0;

  long handle(long number) { return total += number; }
  long handle(Total /*question*/) const { return total; }
  static void handle(Hold hold) { hold.until->wait(); }
};

/// Sinks whose mailboxes stay full while this lives.
class Stuck {
 public:
  Stuck() = default;
  Stuck(const Stuck&) = delete;
  Stuck& operator=(const Stuck&) = delete;
  ~Stuck() {
    for (const auto& sink : sinks_) sink.kill();
    weft::shield([&] {
      for (const auto& sink : sinks_) sink.join();
    });
  }

  weft::ActorRef<Sink> spawn(const weft::ActorOptions& options) {
    const auto& sink = sinks_.emplace_back(weft::spawn_actor<Sink>(options));
    sink.send(Hold{&never_});
    while (sink.stats().queued != 0) weft::yield();
    for (std::size_t i = 0; i < options.capacity; ++i) sink.send(0L);
    return sink;
  }

 private:
  weft::Event never_;
  std::vector<weft::ActorRef<Sink>> sinks_;
};

}  // namespace features
