#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/future.hpp>
#include <weft/waiter.hpp>

#include "poll/descriptor.hpp"

namespace weft::io {

class Gate;

/// What a `Handle` points to. It lives on one loop, its home, and brings calls from other threads there, so
/// that a subclass is written for one thread. The handles share one reference, and the reactor has another
/// while the descriptor is attached.
class Resident : public ext::Counted {
 public:
  /// Runs `operation` at home and waits for it. It is cancelled with the caller. Any thread.
  void call(ext::FunctionRef<void()> operation);

  /// Any thread; none of these waits.
  void set_referenced(bool referenced);
  Future<> closed() const { return closed_.future(); }
  /// For a holder of a handle that makes another.
  void add_handle() noexcept { handles_.add(); }
  /// Gives up a handle.
  void drop() noexcept;

 protected:
  struct Sleeper : ext::Link<Sleeper> {
    Waiter waiter{Awaited{"a socket or a stream"}};
  };
  using Sleepers = ext::List<Sleeper, Sleeper>;

  /// Loops only.
  Resident();
  ~Resident() override;

  /// For a constructor: the home is the calling loop, and not the first caller's.
  void stay_here() noexcept { home_.store(origin_); }

  // The rest is for the home loop.

  /// What the first call attaches to the home loop, or null if there is nothing to poll.
  virtual Descriptor* descriptor() noexcept = 0;

  /// The last handle has gone, after at least one call. The descriptor must be closed sooner or later.
  virtual void on_dropped() noexcept = 0;

  /// Waits for the next `wake_all`, and keeps the runtime alive meanwhile unless the handle says otherwise.
  void sleep(Sleepers& sleepers);
  static void wake_all(Sleepers& sleepers) noexcept;

  /// Closes the descriptor and waits for that, shielded.
  void close_and_join();

  /// For `on_closed`. It may destroy this object.
  void finish() noexcept;

  /// In place of `finish`, for one with no descriptor. Its destructor does the same.
  void announce_closed() noexcept { closed_.set_value(); }

 private:
  /// The home, which is chosen now if there is none.
  ext::Loop* settle() noexcept;
  void call_here(ext::FunctionRef<void()> operation);
  bool call_there(ext::Loop& home, ext::FunctionRef<void()> operation);

  /// Runs `action` at home, now or soon, unless there is no home or the runtime has stopped.
  void visit(void (*action)(Resident&) noexcept);
  void update_reference() noexcept;

  const std::shared_ptr<Gate> gate_;
  ext::Loop* const origin_;
  /// Set once. Sequentially consistent with `referenced_`: either `set_referenced` sees the home and visits
  /// it, or the home sees the new value when it first sleeps.
  std::atomic<ext::Loop*> home_{nullptr};
  std::atomic<bool> referenced_{true};
  const Promise<> closed_;
  ext::RefCount handles_;

  std::size_t sleepers_ = 0;      ///< Home only.
  bool holds_reference_ = false;  ///< Home only.
  bool called_ = false;           ///< Home only.
};

/// Calls a member function of `resident` at its home, and returns the result.
template <class Target, class Base, class Result, class... Parameters, class... Args>
Result at_home(Target& resident, Result (Base::*operation)(Parameters...), Args&&... args) {
  ext::Slot<Result> result;
  resident.call([&] { result.fill([&] { return (resident.*operation)(std::forward<Args>(args)...); }); });
  return result.take();
}

}  // namespace weft::io
