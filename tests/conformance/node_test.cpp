// Timers, immediates, ticks and microtasks run in the order that the real `node` gives them.
#include <algorithm>
#include <map>
#include <utility>

#include <weft/callbacks.hpp>
#include <weft/runtime.hpp>
#include <weft/timer.hpp>

#include "program.hpp"

namespace weft::test {
namespace {

const std::string node = "node '" WEFT_PEERS "/callbacks.js'";
const std::string node_in_virtual_time = "LD_PRELOAD='" WEFT_VIRTUAL_CLOCK "' " + node;

/// How often an interval fires before it cancels itself.
constexpr int beats = 3;

/// The twin of peers/callbacks.js.
class Interpreter {
 public:
  explicit Interpreter(const Program& program) : program_(program) {}

  void call(int routine) {
    trace_.append(trace_.empty() ? "" : " ").append(std::to_string(routine));
    for (const Step& step : program_[routine]) take(step);
  }

  const std::string& trace() const { return trace_; }

 private:
  void keep(int id, Timer timer) { timers_.emplace_back(id, std::move(timer)); }

  void take(const Step& step) {
    const auto callback = [this, target = step.target] { call(target); };
    const std::chrono::milliseconds length(step.amount);
    if (step.name == "tick") return next_tick(callback);
    if (step.name == "microtask") return queue_microtask(callback);
    if (step.name == "immediate") return set_immediate(callback);
    if (step.name == "timeout") return keep(step.target, set_timeout(length, callback));
    if (step.name == "interval") {
      const auto beat = [this, callback, self = timers_.size(), count = 0]() mutable {
        if (++count == beats) timers_[self].second.cancel();
        callback();
      };
      return keep(step.target, set_interval(length, beat));
    }
    if (step.name == "busy") {
      for (const TimePoint end = now() + length; now() < end;) continue;
      return;
    }
    for (const auto& [id, timer] : timers_) {
      if (id != step.target) continue;
      step.name == "clear" ? timer.cancel() : step.name == "unref" ? timer.unref() : timer.ref();
    }
  }

  const Program& program_;
  std::string trace_;
  std::vector<std::pair<int, Timer>> timers_;
};

std::string in_virtual_time(const Program& program) {
  Interpreter interpreter(program);
  in_order([&] { interpreter.call(0); });
  return interpreter.trace();
}

std::string in_real_time(const Program& program) {
  Interpreter interpreter(program);
  run({.loops = 1}, [&] { interpreter.call(0); });
  return interpreter.trace();
}

/// Writes trees of callbacks. Two things are left out, because in Node they depend on where a millisecond
/// happens to end: equal deadlines that come from different delays, and how many turns pass before a timer
/// that was set in the timers phase fires.
class CallbackAuthor : Author {
 public:
  enum class Pace : std::uint8_t {
    idle,  ///< Callbacks take no time, so timers fire when nothing else is left. For a virtual clock.
    busy,  ///< A callback that sets a timer runs until it is due, so timers cut in. For a real clock.
  };

  static Program write(std::uint32_t seed, Pace pace) {
    CallbackAuthor author(seed, pace);
    author.fill(author.add_routine(), {.times = {0}});
    return std::move(author.program_);
  }

 private:
  /// Where a routine runs.
  struct Setting {
    std::vector<int> times;
    int depth = 0;
    bool in_timers_phase = false;
  };

  CallbackAuthor(std::uint32_t seed, Pace pace) : Author(seed), pace_(pace) {}

  void fill(int routine, Setting setting) {
    const int depth = setting.depth++;
    for (int steps = depth == 0 ? 5 : draw(std::max(6 - depth, 1)); steps > 0; --steps) {
      switch (draw(9)) {
        case 0:
        case 1: nest(routine, "tick", 0, setting); break;
        case 2:
        case 3: nest(routine, "microtask", 0, setting); break;
        case 4:
        case 5: nest(routine, "immediate", 0, {setting.times, setting.depth, false}); break;
        case 6:
        case 7: pace_ == Pace::idle ? add_timer(routine, setting) : add_due_timer(routine, setting); break;
        default: touch_timer(routine);
      }
    }
  }

  void nest(int routine, std::string_view name, int amount, Setting setting) {
    const int child = add_routine();
    program_[routine].push_back({name, child, amount});
    if (name == "timeout" || name == "interval") timers_.push_back(child);
    fill(child, std::move(setting));
  }

  void add_timer(int routine, const Setting& setting) {
    const int asked = draw(6);
    const int delay = std::max(asked, 1);
    const bool repeats = draw(4) == 0;
    std::vector<int> deadlines;
    for (const int time : setting.times) {
      for (int beat = 1; beat <= (repeats ? beats : 1); ++beat) deadlines.push_back(time + beat * delay);
    }
    const auto clashes = [&](int deadline) {
      return delays_.emplace(deadline, delay).first->second != delay;
    };
    if (std::ranges::any_of(deadlines, clashes)) return;
    nest(routine, repeats ? "interval" : "timeout", asked, {deadlines, setting.depth, true});
  }

  void add_due_timer(int routine, const Setting& setting) {
    if (setting.in_timers_phase) return;
    nest(routine, "timeout", 1, {setting.times, setting.depth, true});
    program_[routine].push_back({"busy", 0, 2});
  }

  void touch_timer(int routine) {
    if (timers_.empty()) return;
    constexpr std::string_view names[] = {"clear", "unref", "ref"};
    program_[routine].push_back({names[pace_ == Pace::idle ? draw(3) : 0], timers_[draw(timers_.size())]});
  }

  Pace pace_;
  std::vector<int> timers_;
  std::map<int, int> delays_;  ///< By deadline.
};

TEST(Node, RandomProgramsGiveTheSameOrderInVirtualTime) {
  const auto generate = [](std::uint32_t seed) {
    return CallbackAuthor::write(seed, CallbackAuthor::Pace::idle);
  };
  expect_same_traces(
      sanitized ? 100 : 1000, generate, [](auto& p) { return in_virtual_time(p); }, node_in_virtual_time);
}

TEST(Node, RandomProgramsWhoseTimersCutInGiveTheSameOrderOnARealLoop) {
  const auto generate = [](std::uint32_t seed) {
    return CallbackAuthor::write(seed, CallbackAuthor::Pace::busy);
  };
  expect_same_traces(sanitized ? 10 : 20, generate, [](auto& p) { return in_real_time(p); }, node);
}

}  // namespace
}  // namespace weft::test
