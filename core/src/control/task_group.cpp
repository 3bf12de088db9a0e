#include <stdexcept>
#include <string>

#include <weft/detail/task_group.hpp>
#include <weft/errors.hpp>
#include <weft/ext/post.hpp>

namespace weft::detail {

namespace {

/// For a destructor, which cannot throw it.
void report_misuse(const char* kind, const std::string& text) noexcept {
  report_error(kind, std::make_exception_ptr(std::logic_error(text)));
}

}  // namespace

/// A task may end on any loop. Its member then travels to the group's loop, so the group needs no lock.
struct TaskGroup::Member final : Listener, ext::Runnable, ext::Link<>, ext::Pooled {
  Member(TaskGroup& its_group, FutureCore& its_task, Terms its_terms) noexcept
      : Listener(&ended),
        Runnable(&arrived),
        group(its_group),
        task(ext::Ref<FutureCore>::share(&its_task)),
        terms(its_terms) {}

  static void ended(Listener& listener) noexcept {
    auto& self = static_cast<Member&>(listener);
    ext::post(*self.group.loop_, self);
  }

  static void arrived(ext::Runnable& runnable) noexcept {
    auto& self = static_cast<Member&>(runnable);
    self.group.remove(&self);
  }

  TaskGroup& group;
  const ext::Ref<FutureCore> task;
  const Terms terms;
  bool admitted = false;
};

struct TaskGroup::Joiner final : ext::KnownWait, ext::Link<> {
  using Remedy = ext::Parties::Remedy;

  Joiner(TaskGroup& its_group, std::size_t its_limit, Remedy its_remedy,
         ext::Work* its_closer = nullptr) noexcept
      : group(its_group), limit(its_limit), remedy(its_remedy), closer(its_closer) {}

  bool leave_group() noexcept { return ext::Link<>::unlink(); }

  const ext::Work* publishing() noexcept override {
    group.published_ = true;
    return closer;
  }

  void find_parties(ext::Parties& parties) noexcept override {
    parties.remedy = remedy;
    parties.spare = limit - 1;
    group.add_running(parties);
  }

  TaskGroup& group;
  const std::size_t limit;
  const Remedy remedy;
  ext::Work* const closer;  ///< Who is waiting, if that may be on another thread.
  Waiter waiter{Awaited{"the tasks of a scope or queue"}};
};

const ext::Work* TaskGroup::Backlog::publishing() noexcept {
  group.published_ = true;
  return &group;
}

// The end of any one running member starts the next that is queued.
void TaskGroup::Backlog::find_parties(ext::Parties& parties) noexcept {
  parties.verb = "is kept full by";
  parties.remedy = ext::Parties::Remedy::none;
  parties.spare = group.concurrency_ - 1;
  group.add_running(parties);
}

void TaskGroup::add_running(ext::Parties& parties) noexcept {
  const ext::SpinGuard guard(lock_);
  for (const Member& member : running_) {
    if (const ext::Work* const task = member.task->producer()) parties.add(*task);
  }
}

inline void TaskGroup::change_running(auto change) noexcept {
  if (!published_) [[likely]]
    return change();
  const ext::SpinGuard guard(lock_);
  change();
}

TaskGroup::~TaskGroup() {
  close();
  if (failure_ && !failure_thrown_) report_error(kind_, failure_);
}

ext::Loop& TaskGroup::require_own_loop() const {
  ext::Loop& loop = ext::require_loop(kind_);
  if (size_ != 0 && &loop != loop_) {
    throw std::logic_error(std::string("this ") + kind_ + " is in use on another loop");
  }
  return loop;
}

void TaskGroup::add(FutureCore& task, Terms terms) {
  ext::Loop& loop = require_own_loop();
  if (size_ == 0) {
    loop_ = &loop;
    if (body_ == nullptr) pin_.hold();  // A body is a frame, which cannot change thread anyway.
  }
  Member& member = *new Member(*this, task, terms);
  ++size_;
  if (cancelled_) task.cancel();
  if (running_count_ < concurrency_) {
    admit(member);
  } else {
    if (queued_.empty()) backlog_.begin();
    queued_.push_back(member);
    terms.held->queue.store(this, std::memory_order_relaxed);
  }
  if (!task.listen(member)) Member::ended(member);
}

void TaskGroup::admit(Member& member) noexcept {
  change_running([&] { running_.push_back(member); });
  ++running_count_;
  member.admitted = true;
  if (member.terms.held != nullptr) member.terms.held->task.let_run();
}

void TaskGroup::remove(Member* member) noexcept {
  change_running([&] { member->ext::Link<>::unlink(); });
  FutureCore& task = *member->task;
  // A second failure stays unread, so that it is reported under the name of its own task.
  if (member->terms.fails_group && task.peek_error() && (!failure_ || failure_ == task.peek_error())) {
    fail(task.error());
  }
  if (member->admitted) {
    --running_count_;
    if (Member* next = queued_.pop_front()) {
      next->terms.held->queue.store(nullptr, std::memory_order_relaxed);
      admit(*next);
      if (queued_.empty()) backlog_.end();
    }
  } else if (queued_.empty()) {
    backlog_.end();
  }
  {
    // This may destroy the task's result, which may wait. The member counts until then.
    const ext::RunContext run_context(*this, nullptr);
    delete member;
  }
  --size_;
  wake_joiners();
  if (size_ == 0) pin_.release();
}

void TaskGroup::wake_joiners() noexcept {
  for (auto next = joiners_.begin(); next != joiners_.end();) {
    Joiner& joiner = *next;
    ++next;
    if (size_ < joiner.limit) {
      joiner.leave_group();
      joiner.waiter.wake();
    }
  }
}

void TaskGroup::cancel() noexcept {
  if (std::exchange(cancelled_, true)) return;
  for (Member& member : running_) member.task->cancel();
  for (Member& member : queued_) member.task->cancel();
}

void TaskGroup::fail(const std::exception_ptr& error) noexcept {
  if (failure_) {
    if (error != failure_) report_error(kind_, error);
    return;
  }
  failure_ = error;
  cancel();
  if (body_ != nullptr) body_->cancel();
}

void TaskGroup::check() {
  if (!failure_) return;
  failure_thrown_ = true;
  std::rethrow_exception(failure_);
}

void TaskGroup::wait_below(std::size_t limit) {
  while (size_ >= limit) {
    require_own_loop();
    Joiner joiner(*this, limit, Joiner::Remedy::fail_join);
    joiners_.push_back(joiner);
    joiner.park(joiner.waiter, [&] { return joiner.leave_group(); });
  }
}

void TaskGroup::close() noexcept {
  if (size_ == 0) return cancel();
  ext::RunContext* const run_context = ext::RunContext::current();
  ext::Work* const closer = run_context != nullptr ? &run_context->work() : nullptr;
  if (ext::current_loop() != loop_) return close_on_own_loop(closer);
  // A job that destroys its own queue cannot wait for itself.
  if (Member* const own = calling_member()) detach_member(*own);
  close_for(closer);
}

void TaskGroup::close_for(ext::Work* closer) noexcept {
  cancel();
  // A scope's tasks use its caller's stack, but a queue's can go on without it.
  const auto remedy = body_ == nullptr && closer != nullptr ? Joiner::Remedy::abandon : Joiner::Remedy::none;
  while (size_ != 0) {
    Joiner joiner(*this, 1, remedy, closer);
    joiners_.push_back(joiner);
    const ext::Work* const abandoned = joiner.park_shielded(joiner.waiter);
    joiner.leave_group();
    Member* const job = abandoned != nullptr ? member_running(*abandoned) : nullptr;
    if (job == nullptr) continue;
    const std::string text = "it was dropped by " + closer->label().text() + ", for which its job, " +
                             abandoned->label().text() + ", is waiting; the job runs on without the queue";
    detach_member(*job);
    report_misuse(kind_, text);
  }
}

/// The members keep their loop running.
void TaskGroup::close_on_own_loop(ext::Work* closer) noexcept {
  report_misuse(kind_, "it was dropped on another thread than that of its jobs");
  Waiter closed({"the tasks of a scope or queue"});
  ext::post(*loop_, [&] {
    {
      const ext::RunContext run_context(*this, nullptr);
      close_for(closer);
    }
    closed.wake();
  });
  closed.park_shielded();
}

/// The member goes on as a detached task.
void TaskGroup::detach_member(Member& member) noexcept {
  if (!member.task->unlisten(member)) return;
  change_running([&] { member.ext::Link<>::unlink(); });
  Member::ended(member);  // Not at once, so that those who join the queue have left it before it goes.
}

TaskGroup::Member* TaskGroup::calling_member() noexcept {
  const ext::RunContext* run_context = ext::RunContext::current();
  if (run_context == nullptr || ext::current_loop() != loop_) return nullptr;
  return member_running(run_context->work());
}

TaskGroup::Member* TaskGroup::member_running(const ext::Work& work) noexcept {
  for (Member& member : running_) {
    if (member.terms.held != nullptr && &member.terms.held->task == &work) return &member;
  }
  return nullptr;
}

}  // namespace weft::detail
