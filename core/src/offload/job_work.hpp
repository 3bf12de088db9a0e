#pragma once

#include <cstddef>
#include <string_view>

#include <weft/ext/run_context.hpp>

namespace weft::detail {

class WorkerPool;

/// One of the jobs that a pool may run at once.
struct PoolPlace {
  WorkerPool& pool;
  std::size_t waits = 0;  ///< How many of the job's threads are in a `JobWait`. Under the pool's lock.
};

/// The work of a job, or of the parts that a job gives to other threads.
class JobWork final : public ext::Work {
 public:
  JobWork(std::string_view kind, PoolPlace* place, const ext::Work* lender = nullptr) noexcept
      : kind_(kind), place_(place), lender_(lender) {}
  ext::Label label() const noexcept override { return {kind_}; }
  const ext::Work* enclosing_work() const noexcept override { return lender_; }

  /// Null unless the caller is a job or a part of one.
  static PoolPlace* current_place() noexcept {
    const auto* const work =
        local.run_context != nullptr ? dynamic_cast<JobWork*>(&local.run_context->work()) : nullptr;
    return work != nullptr ? work->place_ : nullptr;
  }

 private:
  std::string_view kind_;
  PoolPlace* place_;
  const ext::Work* lender_;
};

}  // namespace weft::detail
