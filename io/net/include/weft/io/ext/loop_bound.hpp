#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/future.hpp>
#include <weft/io/ext/descriptor.hpp>

namespace weft::io {

class RuntimeHandle;

/// The object that a `Handle` points to. It is bound to one loop, its home loop, which is the first loop to
/// call it. Calls from other threads are forwarded to that loop, so a subclass is written as if for one
/// thread.
///
/// All handles together hold one reference to the object. The reactor holds another while the descriptor is
/// attached.
class LoopBound : public ext::Counted {
 public:
  /// Runs `operation` on the home loop and waits for it. It is cancelled with the caller. Any thread.
  void call(ext::FunctionRef<void()> operation);

  // These are for any thread, and never wait.
  void set_referenced(bool referenced);
  Future<> closed() const { return closed_.future(); }
  /// Counts one more handle. The caller must hold one already.
  void add_handle() noexcept { handles_.add(); }
  /// Gives up a handle.
  void drop() noexcept;

 protected:
  /// Counts the calling task as waiting on this object. That keeps the runtime alive, unless `unref` was
  /// called.
  class Waiting {
   public:
    explicit Waiting(LoopBound& object) noexcept;
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();

   private:
    LoopBound& object_;
  };

  /// Loops only.
  LoopBound();
  ~LoopBound() override;

  /// For a constructor: makes the calling loop the home loop, instead of the first caller's.
  void bind_to_this_loop() noexcept { home_.store(creator_); }

  // The rest is for the home loop.

  /// The descriptor that the first call attaches to the home loop, or null if there is nothing to poll.
  virtual Descriptor* descriptor() noexcept = 0;

  /// The last handle has gone, after at least one call. The subclass must close the descriptor, now or later.
  virtual void on_dropped() noexcept = 0;

  /// Waits for a notification, and counts as `Waiting` meanwhile.
  void wait(ext::Notify& notify);

  /// Closes the descriptor and waits until it is closed. It cannot be cancelled.
  void close_and_join();

  /// For `on_closed`: completes `closed` and drops the reactor's reference, which may destroy this object.
  void finish() noexcept;

  /// Completes `closed` for an object with no descriptor. The destructor does that too.
  void announce_closed() noexcept { closed_.set_value(); }

 private:
  /// Returns the home loop, and chooses it first if there is none.
  ext::Loop* bind() noexcept;
  void call_here(ext::FunctionRef<void()> operation);
  bool call_there(ext::Loop& home, ext::FunctionRef<void()> operation);

  /// Runs `action` on the home loop, now or soon, unless there is no home loop or the runtime has stopped.
  void dispatch(void (*action)(LoopBound&) noexcept);
  void update_reference() noexcept;

  const std::shared_ptr<RuntimeHandle> runtime_;
  ext::Loop* const creator_;
  /// Set once. Sequentially consistent with `referenced_`: either `set_referenced` sees the home loop and
  /// tells it, or the home loop sees the new value when a task first waits.
  std::atomic<ext::Loop*> home_{nullptr};
  std::atomic<bool> referenced_{true};
  const Promise<> closed_;
  ext::RefCount handles_;

  // These are for the home loop.
  std::size_t waiting_ = 0;
  bool holds_reference_ = false;
  bool called_ = false;
};

/// Calls a member function of `object` on its home loop, and returns the result.
template <class Target, class Base, class Result, class... Parameters, class... Args>
Result on_home_loop(Target& object, Result (Base::*operation)(Parameters...), Args&&... args) {
  ext::Slot<Result> result;
  object.call([&] { result.fill([&] { return (object.*operation)(std::forward<Args>(args)...); }); });
  return result.take();
}

}  // namespace weft::io
