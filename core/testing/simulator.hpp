#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <weft/testing.hpp>

#include "event_log.hpp"
#include "fiber/fiber.hpp"
#include "support/host.hpp"

namespace weft::detail {

/// One start of a host. A thread belongs to that of the thread which started it.
struct Boot {
  ext::SimulatedHost& host;
  bool crashed = false;
};

/// Threads as fibers of the calling thread, a clock that jumps, and a seed that decides who runs.
class Simulator : public Simulation {
 public:
  explicit Simulator(const testing::SimOptions& options);
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  virtual ~Simulator();

  /// Destroys the events and the states. Call it while this is still the thread's simulation.
  void clear() noexcept;

  /// Runs the threads until all have ended, and returns null; or returns why they will not. It may be called
  /// again, with the limits counted afresh.
  const char* run() noexcept;

  const testing::SimOptions& options() const noexcept { return options_; }
  const EventLog& log() const noexcept { return log_; }

  /// While it lives, nothing is added to the log.
  class Unlogged {
   public:
    explicit Unlogged(Simulator& simulator) noexcept : count_(++simulator.unlogged_) {}
    Unlogged(const Unlogged&) = delete;
    Unlogged& operator=(const Unlogged&) = delete;
    ~Unlogged() { --count_; }

   private:
    int& count_;
  };

  /// Adds the host, which is down, if it is new.
  ext::SimulatedHost& host_named(const std::string& name);
  void announce_crash(const ext::SimulatedHost& host) noexcept;
  void start_thread(const Boot& boot, std::function<void()> body);

  /// Schedules `event` for when no thread can run, or else for when work begins to take time.
  void when_idle(std::function<void()> event) { idle_events_.push_back(std::move(event)); }

  const ext::SimulatedHost& host() const noexcept override { return boot().host; }
  bool crashed() const noexcept override { return boot().crashed; }
  std::size_t host_count() const noexcept override { return hosts_.size(); }
  const ext::SimulatedHost& host_at(std::size_t index) const noexcept override { return hosts_[index]; }
  std::uint64_t choose(std::uint64_t bound) noexcept override { return random_() % bound; }
  bool chaos() const noexcept override { return options_.chaos; }
  EventId schedule(TimePoint when, std::function<void()> event) override;
  void cancel(EventId event) noexcept override { events_.extract(event); }
  void record(const ext::SimulatedHost& host, std::string text) override;
  void wait(const Futex& word, TimePoint deadline) noexcept override;
  void wake(const Futex& word) noexcept override;

  TimePoint now() const noexcept override { return now_; }
  void start_thread(std::function<void()> body) override { start_thread(boot(), std::move(body)); }
  void interleave() noexcept override;
  Priority begin_slice(bool has_normal, bool has_background) noexcept override;
  int begin_dispatch() noexcept override;
  bool slice_is_over(std::int64_t spent) const noexcept override;

 private:
  struct Thread;

  struct Entry {
    const std::type_info* type;
    const ext::SimulatedHost* host;
    State state;
  };

  ext::SimulatedState& find_state(const std::type_info& type, const ext::SimulatedHost* host,
                                  State (*make)(const ext::SimulatedHost*)) override;
  const Boot& boot() const noexcept;
  bool release_idle_events();
  bool run_due_event() noexcept;
  void resume(Thread& thread) noexcept;
  void suspend() noexcept;
  /// What to use in place of a budget or a slice that is normally `usual` long.
  int shorten(int usual) noexcept;

  const testing::SimOptions options_;
  std::mt19937_64 random_;
  /// These odds differ with the seed, since some faults need long runs of one thread and others need short
  /// ones.
  const std::uint64_t switch_odds_;
  const std::uint64_t shorten_odds_;
  TimePoint now_ = start;
  std::uint64_t steps_left_ = 0;
  std::uint64_t steps_since_idle_ = 0;
  std::list<Thread> threads_;
  Thread* running_ = nullptr;  ///< Null in an event.
  Fiber home_;
  std::vector<std::function<void()>> idle_events_;
  std::map<EventId, std::function<void()>> events_;
  std::uint64_t scheduled_ = 0;
  std::deque<ext::SimulatedHost> hosts_;
  const Boot main_boot_;
  std::vector<Entry> states_;
  EventLog log_;
  int unlogged_ = 0;
};

}  // namespace weft::detail
