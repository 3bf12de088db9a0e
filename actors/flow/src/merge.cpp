#include <weft/flow/detail/merge.hpp>

#include <algorithm>
#include <chrono>
#include <mutex>

#include <weft/cancel.hpp>
#include <weft/ext/at_exit.hpp>

namespace weft::flow::detail {

namespace {

/// Inner flows may be endless. If they delay an upstream failure for this long, the error handler is told.
constexpr std::chrono::seconds report_after(5);

/// How many rounds it takes a blocked worker to go on when the reader keeps up, and one more.
constexpr int standby_rounds = 3;

}  // namespace

void InnerFlows::run(ext::FunctionRef<void()> queue_all) {
  scope([&](Scope& tasks) {
    tasks_ = &tasks;
    try {
      queue_all();
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      const auto all_ended = [&] { tasks.wait_for_room(1); };
      if (outcome_of([&] { with_timeout(report_after, all_ended); }) && !this_task::cancelled()) {
        report_error("flat_map, which fails once its inner flows have ended", std::current_exception());
        outcome_of(all_ended);
      }
      throw;
    }
  });
  if (deferred_failure_) std::rethrow_exception(deferred_failure_);
}

void InnerFlows::count_item() {
  ++queued_;
  add_spares();
  const auto has_room = [this] { return queued_ + running_ < limit_; };
  if (has_room()) [[likely]]
    return;
  StageWait known([this](ext::Parties& parties) {
    if (saturated_.load(std::memory_order_relaxed)) workers_.add_to(parties);
  });
  room_.wait(other_stage, has_room, never, &known);
}

void InnerFlows::wait_for_output() {
  ++blocked_;
  const ext::AtExit unblocked([this] { --blocked_; });
  const std::lock_guard first_in_line(writers_);
  output_.wait_for_room();
}

void InnerFlows::add_spares() {
  const bool among_first = begun_ + queued_ <= limit_;
  const std::size_t useful = blocked_ != 0 ? 1 : std::max<std::size_t>(running_, 1);
  const std::size_t wanted = among_first ? queued_ : std::min(queued_, useful);
  for (; spares_ < wanted; ++spares_) {
    tasks_->spawn([this, among_first] {
      if (!among_first) stand_by();
      work();
    });
  }
}

// More workers would only join those that wait for the reader, each with a stack. So a spare holds back for
// as long as the queue moves without it.
void InnerFlows::stand_by() {
  for (int idle_rounds = 0; blocked_ != 0 && queued_ != 0 && idle_rounds < standby_rounds;) {
    const std::size_t seen = begun_;
    yield();
    idle_rounds = begun_ == seen ? idle_rounds + 1 : 0;
  }
}

void InnerFlows::work() {
  --spares_;
  if (queued_ == 0) return;
  const ProducerGroup::Member producer(output_.producers());
  const ProducerGroup::Member worker(workers_);
  do {
    run_one();
    checkpoint();
  } while (queued_ != 0 && blocked_ == 0);
}

void InnerFlows::run_one() {
  --queued_;
  ++begun_;
  ++running_;
  const ext::AtExit ended([this] {
    --running_;
    saturated_.store(false, std::memory_order_relaxed);
    room_.notify();
  });
  if (running_ == limit_) saturated_.store(true, std::memory_order_relaxed);
  if (spares_ < queued_) add_spares();
  try {
    run_next_();
  } catch (...) {
    if (std::current_exception() != failure_of_groups_) throw;
    deferred_failure_ = failure_of_groups_;
  }
}

}  // namespace weft::flow::detail
