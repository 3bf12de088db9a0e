#include "simulator.hpp"

#include <algorithm>
#include <utility>

#include <weft/detail/tuning.hpp>

namespace weft::detail {

namespace {

/// Work takes no time, unless it goes on for so long that it may be polling for a timer.
constexpr std::uint64_t free_steps = 100'000;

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
  Thread(std::function<void()> its_body, const Boot& its_boot) : body(std::move(its_body)), boot(its_boot) {}

  bool runnable(TimePoint now) const noexcept { return blocked_on == nullptr || deadline <= now; }

  std::function<void()> body;
  const Boot& boot;
  Fiber stack{std::size_t{1} << 20};
  Fiber* suspended_on = &stack;
  Local saved;
  const Futex* blocked_on = nullptr;
  TimePoint deadline;
  bool ended = false;
  int slice_length = 0;
  int slices_until_background = 0;
};

Simulator::Simulator(const testing::SimOptions& options)
    : options_(options),
      random_(options.seed),
      switch_odds_(std::uint64_t{1} << choose(5)),
      shorten_odds_(std::uint64_t{2} << choose(4)),
      main_boot_{host_named("main")} {}

Simulator::~Simulator() = default;

// What an event or a state holds may cancel events, or use older states, as it goes.
void Simulator::clear() noexcept {
  while (!events_.empty()) events_.extract(events_.begin());
  while (!states_.empty()) {
    const State newest = std::move(states_.back().state);
    states_.pop_back();
  }
}

void Simulator::start_thread(const Boot& boot, std::function<void()> body) {
  threads_.emplace_back(std::move(body), boot)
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
    if (run_due_event()) continue;
    if (steps_since_idle_ > free_steps && release_idle_events()) continue;
    runnable.clear();
    for (Thread& thread : threads_) {
      if (thread.runnable(now_)) runnable.push_back(&thread);
    }
    if (runnable.empty()) {
      if (release_idle_events()) continue;
      TimePoint next = std::ranges::min_element(threads_, {}, &Thread::deadline)->deadline;
      if (!events_.empty()) next = std::min(next, events_.begin()->first.first);
      if (next == never) return "everything is waiting";
      if (next > end) return "the time limit was reached";
      now_ = next;
      steps_since_idle_ = 0;
    } else {
      Thread& chosen = *runnable[choose(runnable.size())];
      resume(chosen);
      if (chosen.ended) threads_.remove_if([](const Thread& thread) { return thread.ended; });
    }
  }
  return nullptr;
}

bool Simulator::release_idle_events() {
  if (idle_events_.empty()) return false;
  for (auto& event : std::exchange(idle_events_, {})) schedule(now_, std::move(event));
  return true;
}

bool Simulator::run_due_event() noexcept {
  if (events_.empty() || events_.begin()->first.first > now_) return false;
  --steps_left_;
  events_.extract(events_.begin()).mapped()();
  return true;
}

void Simulator::resume(Thread& thread) noexcept {
  Fiber* const outer = std::exchange(local.fiber, &home_);
  running_ = &thread;
  thread.blocked_on = nullptr;
  swap_threads(local, thread.saved);
  thread.suspended_on->enter();
  swap_threads(local, thread.saved);
  local.fiber = outer;
  running_ = nullptr;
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
  if (running_ == nullptr) return;
  if (++steps_since_idle_ > free_steps) now_ += std::chrono::microseconds(1);
  if (steps_left_ > 0) --steps_left_;
  if (steps_left_ == 0 || (threads_.size() + events_.size() > 1 && choose(switch_odds_) == 0)) suspend();
}

Priority Simulator::begin_slice(bool has_normal, bool has_background) noexcept {
  running_->slice_length = shorten(8 * tuning::fixed_budget);
  const bool due = --running_->slices_until_background < 0;
  if (!has_background || (has_normal && !due)) return Priority::normal;
  running_->slices_until_background = tuning::background_ratio;
  return Priority::background;
}

int Simulator::begin_dispatch() noexcept {
  interleave();
  return shorten(tuning::fixed_budget);
}

bool Simulator::slice_is_over(std::int64_t spent) const noexcept { return spent > running_->slice_length; }

int Simulator::shorten(int usual) noexcept {
  if (!options_.chaos || choose(shorten_odds_) != 0) return usual;
  return static_cast<int>(choose(std::uint64_t{2} << choose(6)));
}

const Boot& Simulator::boot() const noexcept { return running_ != nullptr ? running_->boot : main_boot_; }

ext::SimulatedHost& Simulator::host_named(const std::string& name) {
  const auto found = std::ranges::find(hosts_, name, &ext::SimulatedHost::name);
  if (found != hosts_.end()) return *found;
  return hosts_.emplace_back(ext::SimulatedHost{.name = name, .index = hosts_.size()});
}

void Simulator::announce_crash(const ext::SimulatedHost& host) noexcept {
  // NOLINTNEXTLINE(modernize-loop-convert): one state may make another
  for (std::size_t i = 0; i < states_.size(); ++i) {
    if (states_[i].host == nullptr || states_[i].host == &host) states_[i].state->on_crash(host);
  }
}

ext::SimulatedState& Simulator::find_state(const std::type_info& type, const ext::SimulatedHost* host,
                                           State (*make)(const ext::SimulatedHost*)) {
  for (const Entry& entry : states_) {
    if (entry.host == host && *entry.type == type) return *entry.state;
  }
  Entry made{&type, host, make(host)};
  return *states_.emplace_back(std::move(made)).state;
}

Simulator::EventId Simulator::schedule(TimePoint when, std::function<void()> event) {
  return events_.emplace(EventId(std::max(when, now_), ++scheduled_), std::move(event)).first->first;
}

void Simulator::record(const ext::SimulatedHost& host, std::string text) {
  if (unlogged_ == 0) log_.add(now_ - start, host.name, std::move(text));
}

}  // namespace weft::detail
