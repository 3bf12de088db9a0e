#pragma once

#include <atomic>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <typeinfo>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/ext/service.hpp>

#include "loop/scheduler.hpp"
#include "monitor/monitor.hpp"
#include "offload/worker_pool.hpp"
#include "runtime/inspector.hpp"

namespace weft::detail {

/// One runtime, from its start to its end. `run_main` takes it through both, as ordinary waiting code on the
/// first loop.
class Instance : public Scheduler {
 public:
  /// Throws `std::invalid_argument` or `std::system_error`.
  explicit Instance(const Options& options);
  ~Instance();

  static Instance& of(const ext::Loop& loop) noexcept;

  /// Makes the calling thread the first loop, calls `main` there, and returns when everything has ended.
  /// Once.
  void run(ext::FunctionRef<void()> main);

  /// Cancels `main`, and ends the runtime without waiting for what is referenced. The first loop only.
  void abort_at(TimePoint deadline) noexcept;

  // Any thread.
  /// `abort_at`, unless an earlier deadline has been set this way or the runtime has ended.
  void end_by(TimePoint deadline) noexcept;
  WorkerPool& pool(PoolKind kind) noexcept { return kind == PoolKind::cpu ? cpu_pool_ : blocking_pool_; }
  /// Whether the caller is on one of the loops or in one of the jobs.
  bool runs_caller() const noexcept;
  ext::Service& service(const std::type_info& type, std::unique_ptr<ext::Service> (*make)());
  Inspector& inspector() noexcept { return inspector_; }
  LoadMeter& load_meter() noexcept { return monitor_.load_meter(); }
  /// The services, newest first. They live until the loops have ended.
  std::vector<ext::Service*> newest_services();
  /// Asks each service. See `Service::name_of`.
  std::string name_of(std::uintptr_t id);

  /// Calls `wait`, and cancels it when the runtime is quiet, or at `deadline`. True if it was quiet. The
  /// first loop only.
  bool until_quiet(Quiet quiet, TimePoint deadline, ext::FunctionRef<void()> wait);
  bool orderly() const noexcept { return orderly_; }

 private:
  struct Entry {
    const std::type_info* type;
    std::unique_ptr<ext::Service> service;
  };

  void run_main(ext::FunctionRef<void()> main) noexcept;
  void abort() noexcept;
  void take_deadline() noexcept;
  void shut_down() noexcept;
  bool cancel_all_tasks() noexcept;
  bool stop_services() noexcept;
  void end_loops() noexcept;

  WorkerPool cpu_pool_;
  WorkerPool blocking_pool_;
  std::recursive_mutex services_mutex_;  ///< One service may need another in order to be made.
  std::vector<Entry> services_;          ///< Under `services_mutex_`.
  std::list<ext::Runnable> end_signals_;

  /// The deadline of `end_by` once the loops are about to end, when nothing more may be posted to them.
  static constexpr TimePoint too_late = TimePoint::min();
  std::mutex deadline_mutex_;
  TimePoint deadline_ = never;    ///< Under `deadline_mutex_`.
  bool deadline_posted_ = false;  ///< `deadline_signal_` is on its way. Under `deadline_mutex_`.
  ext::Runnable deadline_signal_;

  // The first loop's.
  std::exception_ptr error_;
  bool orderly_ = true;
  CancelScope* abortable_ = nullptr;  ///< Around `main`, or a wait that only an orderly end makes.
  ext::Alarm abort_alarm_;

  Inspector inspector_{*this};
  Monitor monitor_;
};

}  // namespace weft::detail
