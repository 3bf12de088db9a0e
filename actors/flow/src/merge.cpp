#include <chrono>

#include <weft/cancel.hpp>
#include <weft/flow/detail/concurrent.hpp>

namespace weft::flow::detail {

namespace {

/// How long inner flows, which may be endless, can keep a failure from being seen.
constexpr std::chrono::seconds patience(5);

}  // namespace

void wait_to_zip(const PipeCore& left, const PipeCore& right, Bell& arrival) {
  PipeCore::ItemWait known(left, &right);
  arrival.wait([&] { return can_zip(left, right); }, never, &known);
}

void Inners::run(ext::FunctionRef<void(Scope&)> start_all) {
  scope([&](Scope& tasks) {
    try {
      start_all(tasks);
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      const auto all_ended = [&] { tasks.wait_for_room(1); };
      if (outcome_of([&] { with_timeout(patience, all_ended); }) && !this_task::cancelled()) {
        report_error("flat_map, which fails once its inner flows have ended", std::current_exception());
        outcome_of(all_ended);
      }
      throw;
    }
  });
  if (put_off_) std::rethrow_exception(put_off_);
}

void Inners::run_one(Crew& crew, ext::FunctionRef<void()> inner) {
  try {
    const Crew::Member member(crew);
    inner();
  } catch (...) {
    if (std::current_exception() != failure_of_groups_) throw;
    put_off_ = failure_of_groups_;
  }
}

}  // namespace weft::flow::detail
