#include <chrono>

#include <weft/cancel.hpp>
#include <weft/flow/detail/concurrent.hpp>

namespace weft::flow::detail {

namespace {

/// Inner flows may be endless. If they delay an upstream failure for this long, the error handler is told.
constexpr std::chrono::seconds report_after(5);

}  // namespace

void wait_to_zip(const PipeCore& left, const PipeCore& right, ext::AtomicNotify& arrival) {
  StageWait known([&](ext::Parties& parties) {
    if (can_zip(left, right)) return;
    left.add_producers_to(parties);
    right.add_producers_to(parties);
  });
  arrival.wait(other_stage, [&] { return can_zip(left, right); }, never, &known);
}

void CallLimit::acquire() {
  const auto has_room = [this] { return started_ - finished_.load(std::memory_order_relaxed) < limit_; };
  StageWait known([&](ext::Parties& parties) {
    if (!has_room()) parties.add(reader_);
  });
  room_.wait(other_stage, has_room, never, &known);
  ++started_;
}

void InnerFlows::run(ext::FunctionRef<void(Scope&)> start_all) {
  scope([&](Scope& tasks) {
    try {
      start_all(tasks);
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

void InnerFlows::run_one(ProducerGroup& producers, ext::FunctionRef<void()> inner) {
  try {
    const ProducerGroup::Member member(producers);
    inner();
  } catch (...) {
    if (std::current_exception() != failure_of_groups_) throw;
    deferred_failure_ = failure_of_groups_;
  }
}

}  // namespace weft::flow::detail
