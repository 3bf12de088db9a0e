#pragma once

#include <cstddef>
#include <string_view>

#include <weft/ext/run_context.hpp>

namespace weft::detail {

class WorkerPool;

/// A running job's share of its pool's size.
struct JobSlot {
  WorkerPool& pool;
  std::size_t waits = 0;  ///< How many of the job's threads are in a `JobWait`. Under the pool's lock.
};

/// The work of a job, or of the parts that a job gives to other threads.
class JobWork final : public ext::Work {
 public:
  JobWork(std::string_view kind, JobSlot* slot, const ext::Work* enclosing = nullptr) noexcept
      : kind_(kind), slot_(slot), enclosing_(enclosing) {}
  ext::Label label() const noexcept override { return {kind_}; }
  const ext::Work* enclosing_work() const noexcept override { return enclosing_; }

  /// Null unless the caller is a job or a part of one.
  static JobSlot* current_slot() noexcept {
    const auto* const work =
        local.run_context != nullptr ? dynamic_cast<JobWork*>(&local.run_context->work()) : nullptr;
    return work != nullptr ? work->slot_ : nullptr;
  }

 private:
  std::string_view kind_;
  JobSlot* slot_;
  const ext::Work* enclosing_;
};

}  // namespace weft::detail
