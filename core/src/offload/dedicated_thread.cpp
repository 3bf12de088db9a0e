#include <cassert>
#include <cerrno>
#include <exception>
#include <stop_token>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/dedicated_thread.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/waiter.hpp>

#include "offload/job_work.hpp"
#include "support/host.hpp"

namespace weft {

class DedicatedThread::State {
 public:
  explicit State(std::string name)
      : name_(std::move(name)), short_name_(name_.substr(0, 15)), thread_(short_name_.c_str(), [this] {
          while (Call* const call = next_call()) execute(*call);
          const ext::SpinGuard guard(lock_);
          ended_->wake();
        }) {}

  ~State() {
    assert(!runs_caller());
    Waiter ended({"a dedicated thread to end"});
    ext::SpinGuard guard(lock_);
    ended_ = &ended;
    wake_thread(guard);
    ended.park_shielded();
  }

  void run(ext::FunctionRef<void()> function) {
    if (runs_caller()) return function();
    Call call(*this, function);
    // It parks anyway, and a yield for the budget's sake would let later callers overtake it.
    const ext::RunContext* const caller = ext::RunContext::current();
    if (ext::current_loop() == nullptr || (caller != nullptr && caller->interrupted())) checkpoint();
    if (ext::current_loop() != nullptr) ext::require_stack();
    const ext::LoopReference alive;
    ext::SpinGuard guard(lock_);
    calls_.push_back(call);
    wake_thread(guard);
    call.park(call.waiter, [&] { return withdraw(call); });
    errno = call.error_number;
    if (call.error) std::rethrow_exception(call.error);
  }

 private:
  /// It lives on its caller's stack.
  struct Call final : ext::KnownWait, ext::Link<> {
    Call(State& its_state, ext::FunctionRef<void()> its_function)
        : state(its_state), function(its_function) {}

    ext::Link<>& queue_link() noexcept { return *this; }

    void find_parties(ext::Parties& parties) noexcept override {
      const ext::SpinGuard guard(state.lock_);
      if (state.running_ == this) parties.remedy = ext::Parties::Remedy::none;
      if (state.running_ == this || queue_link().linked()) parties.add(state.work_);
    }

    int error_number = errno;  ///< The caller's, and then its own.
    State& state;
    ext::FunctionRef<void()> function;
    const Context context = Context::current();
    std::stop_source stop;
    std::exception_ptr error;
    Waiter waiter{Awaited{"a call on a dedicated thread"}};
  };

  bool runs_caller() const noexcept {
    const ext::RunContext* const run_context = ext::RunContext::current();
    return run_context != nullptr && &run_context->work() == &work_;
  }

  /// Unlocks.
  void wake_thread(ext::SpinGuard& guard) noexcept {
    Waiter* const idle = std::exchange(idle_, nullptr);
    guard.unlock();
    if (idle != nullptr) idle->wake();
  }

  bool withdraw(Call& call) noexcept {
    ext::SpinGuard guard(lock_);
    if (call.queue_link().unlink()) return true;
    guard.unlock();
    if (this_task::cancelled()) call.stop.request_stop();
    return false;
  }

  /// Null when the thread is to end.
  Call* next_call() noexcept {
    for (;;) {
      Waiter idle;
      ext::SpinGuard guard(lock_);
      running_ = calls_.pop_front();
      if (running_ != nullptr || ended_ != nullptr) return running_;
      idle_ = &idle;
      guard.unlock();
      idle.park_shielded();
    }
  }

  void execute(Call& call) noexcept {
    {
      const std::stop_token token = call.stop.get_token();
      ext::RunContext run_context(work_, nullptr);
      run_context.cancel_on(token);
      const ContextGuard context(call.context);
      errno = call.error_number;
      try {
        call.function();
      } catch (...) {
        call.error = std::current_exception();
      }
      call.error_number = errno;
    }
    ext::SpinGuard guard(lock_);
    running_ = nullptr;
    guard.unlock();
    call.waiter.wake();
  }

  const std::string name_;
  const std::string short_name_;
  detail::JobWork work_{name_, nullptr};
  ext::SpinLock lock_;
  ext::List<Call> calls_;  ///< Under `lock_`, as are the next three.
  Call* running_ = nullptr;
  Waiter* idle_ = nullptr;
  Waiter* ended_ = nullptr;  ///< Set when the thread is to end.
  detail::Thread thread_;
};

DedicatedThread::DedicatedThread(std::string name) : state_(std::make_unique<State>(std::move(name))) {}

DedicatedThread::~DedicatedThread() = default;

void DedicatedThread::run(ext::FunctionRef<void()> function) const { state_->run(function); }

}  // namespace weft
