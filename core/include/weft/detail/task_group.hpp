#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <limits>

#include <weft/cancel.hpp>
#include <weft/detail/pin.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/spin_lock.hpp>
#include <weft/task.hpp>

namespace weft::detail {

/// What a group knows of a task that it holds back until it has room.
struct TaskHold {
  TaskCore& task;
  /// The group, while the task is in its queue. The deadlock detector only compares it, so it is relaxed.
  std::atomic<const ext::Work*> queue{nullptr};
};

template <class T>
class HeldTask : public TaskValue<T> {
 public:
  using TaskValue<T>::TaskValue;

  TaskHold hold{*this};

 private:
  const ext::Work* queued_in() const noexcept final {
    return this->stopped() ? nullptr : hold.queue.load(std::memory_order_relaxed);
  }
};

/// Tasks that end together and fail together: what `Scope` and `TaskQueue` have in common. While it has a
/// member, only the loop that added that member may touch it. A member is forgotten as soon as it has ended.
class TaskGroup final : public ext::Work {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  struct Terms {
    bool fails_group = true;   ///< Otherwise its exception stays in its future.
    TaskHold* held = nullptr;  ///< Null unless the task is a `HeldTask`.
  };

  /// `kind` names it in errors. The first failure cancels `body` too, unless that is null.
  TaskGroup(const char* kind, std::size_t concurrency, CancelScope* body) noexcept
      : kind_(kind), concurrency_(concurrency), body_(body) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  /// Closes the group, and reports a failure that nobody has been given.
  ~TaskGroup();

  template <class T>
  Future<T> adopt(Task<T> task, Terms terms) {
    add(task.shared_state(), terms);
    return task.detach();
  }

  /// Cancels the members, and any that are added later.
  void cancel() noexcept;

  /// Keeps the first failure and cancels the group. A later one is reported.
  void fail(const std::exception_ptr& error) noexcept;

  /// Throws the first failure, if there is one.
  void check();

  /// Waits until fewer than `limit` members are left.
  void wait_below(std::size_t limit);

  /// Cancels the members and waits, shielded, until they have ended.
  void close() noexcept;

  /// Whether the calling code is one of the members that have been let run.
  bool includes_caller() noexcept { return calling_member() != nullptr; }

  std::size_t size() const noexcept { return size_; }
  std::size_t running() const noexcept { return running_count_; }

 private:
  struct Member;
  struct Joiner;

  /// The wait of all queued members for a running one to end. It lasts while any member is queued.
  struct Backlog final : ext::KnownWait {
    explicit Backlog(TaskGroup& its_group) noexcept : group(its_group) {}
    const ext::Work* publishing() noexcept override;
    void find_parties(ext::Parties& parties) noexcept override;
    TaskGroup& group;
  };

  ext::Label label() const noexcept override { return {kind_}; }
  ext::Loop& require_own_loop() const;
  void add(FutureCore& task, Terms terms);
  Member* calling_member() noexcept;
  Member* member_running(const ext::Work& work) noexcept;
  void close_for(ext::Work* closer) noexcept;
  void close_on_own_loop(ext::Work* closer) noexcept;
  void detach_member(Member& member) noexcept;
  void admit(Member& member) noexcept;
  void remove(Member* member) noexcept;
  void wake_joiners() noexcept;
  void add_running(ext::Parties& parties) noexcept;
  void change_running(auto change) noexcept;

  const char* const kind_;
  const std::size_t concurrency_;
  CancelScope* const body_;
  ext::Loop* loop_ = ext::current_loop();  ///< Meaningful while `size_` is not zero.
  Pin pin_;                                ///< Held for as long.
  ext::List<Member> running_;              ///< Once `published_`, it changes under `lock_`.
  ext::List<Member> queued_;
  Backlog backlog_{*this};
  ext::List<Joiner> joiners_;
  std::size_t size_ = 0;
  std::size_t running_count_ = 0;
  std::exception_ptr failure_;
  bool failure_thrown_ = false;
  bool cancelled_ = false;
  /// A wait for the members has been in the wait graph, where any thread may ask for them.
  bool published_ = false;
  ext::SpinLock lock_;
};

}  // namespace weft::detail
