#include "simulator.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {

namespace {

/// `Fiber::enter` looks after the stack and the context, and a simulation has no thread that writes the
/// hints.
void swap_threads(Local& a, Local& b) noexcept {
  std::swap(a.loop, b.loop);
  std::swap(a.runtime, b.runtime);
  std::swap(a.layer_state, b.layer_state);
  std::swap(a.run_context, b.run_context);
  std::swap(a.budget, b.budget);
  std::swap(a.spare_context, b.spare_context);
  std::swap(a.spare_references, b.spare_references);
  std::swap(a.free_lists, b.free_lists);
  std::swap(a.plan_trim, b.plan_trim);
}

}  // namespace

struct Simulator::Thread {
  explicit Thread(std::function<void()> its_body) : body(std::move(its_body)) {}

  bool runnable(TimePoint now) const noexcept { return blocked_on == nullptr || deadline <= now; }

  std::function<void()> body;
  Fiber stack{std::size_t{1} << 20};
  Fiber* suspended_on = &stack;
  Local saved;
  const Futex* blocked_on = nullptr;
  TimePoint deadline;
  bool ended = false;
};

Simulator::Simulator(const testing::SimOptions& options)
    : options_(options),
      random_(options.seed),
      switch_odds_(std::uint64_t{1} << choose(5)),
      shorten_odds_(std::uint64_t{2} << choose(4)) {}

Simulator::~Simulator() = default;

void Simulator::start_thread(std::function<void()> body) {
  threads_.emplace_back(std::move(body))
      .stack.prepare(
          [](void* self) noexcept {
            auto& simulator = *static_cast<Simulator*>(self);
            simulator.running_->body();
            simulator.running_->ended = true;
            simulator.suspend();
          },
          this);
}

const char* Simulator::run() noexcept {
  const TimePoint end = options_.time_limit.after(now_);
  steps_left_ = options_.step_limit;
  std::vector<Thread*> runnable;
  while (!threads_.empty()) {
    if (steps_left_ == 0) return "the step limit was reached";
    runnable.clear();
    for (Thread& thread : threads_) {
      if (thread.runnable(now_)) runnable.push_back(&thread);
    }
    if (runnable.empty()) {
      const TimePoint next = std::ranges::min_element(threads_, {}, &Thread::deadline)->deadline;
      if (next == never) return "everything is waiting";
      if (next > end) return "the time limit was reached";
      now_ = next;
      steps_since_idle_ = 0;
    } else {
      resume(*runnable[choose(runnable.size())]);
      threads_.remove_if([](const Thread& thread) { return thread.ended; });
    }
  }
  return nullptr;
}

void Simulator::resume(Thread& thread) noexcept {
  Fiber* const outer = std::exchange(local.fiber, &home_);
  running_ = &thread;
  thread.blocked_on = nullptr;
  swap_threads(local, thread.saved);
  thread.suspended_on->enter();
  swap_threads(local, thread.saved);
  local.fiber = outer;
}

void Simulator::suspend() noexcept {
  running_->suspended_on = local.fiber;
  home_.enter();
}

void Simulator::wait(const Futex& word, TimePoint deadline) noexcept {
  running_->blocked_on = &word;
  running_->deadline = deadline;
  suspend();
}

void Simulator::wake(const Futex& word) noexcept {
  for (Thread& thread : threads_) {
    if (thread.blocked_on == &word) thread.blocked_on = nullptr;
  }
}

void Simulator::interleave() noexcept {
  // Work takes no time, unless it goes on for so long that it may be polling for a timer.
  constexpr std::uint64_t free_steps = 100'000;
  if (++steps_since_idle_ > free_steps) now_ += std::chrono::microseconds(1);
  if (steps_left_ > 0) --steps_left_;
  if (steps_left_ == 0 || (threads_.size() > 1 && choose(switch_odds_) == 0)) suspend();
}

int Simulator::shorten(int usual) noexcept {
  if (!options_.chaos || choose(shorten_odds_) != 0) return usual;
  return static_cast<int>(choose(std::uint64_t{2} << choose(6)));
}

}  // namespace weft::detail
