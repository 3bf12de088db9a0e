#include "net/gate.hpp"

#include <weft/cancel.hpp>
#include <weft/ext/service.hpp>
#include <weft/task.hpp>

namespace weft::io {
namespace {

struct Keeper : ext::Service {
  /// True the first time, so that the runtime runs what has just been let in.
  bool stop(bool /*orderly*/) noexcept override { return gate->shut(); }

  const std::shared_ptr<Gate> gate = std::make_shared<Gate>();
};

}  // namespace

const std::shared_ptr<Gate>& Gate::of(ext::Loop& loop) { return ext::service<Keeper>(loop).gate; }

bool Gate::inside() const {
  ext::Loop* loop = ext::current_loop();
  return loop != nullptr && of(*loop).get() == this;
}

bool Gate::pass(ext::Loop& loop, ext::Runnable& work) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (!inside()) {
    lock.lock();
    if (!open()) return false;
  }
  ext::post(loop, work);
  return true;
}

bool Gate::call(ext::Loop& loop, ext::FunctionRef<void()> operation) {
  Task<> task;
  const auto start = [&] { task = spawn_on(ext::index_of(loop), [&] { operation(); }); };
  if (inside()) {
    start();
  } else {
    const Promise<> started;
    if (!post(loop, [&] { started.settle(start); })) throw RuntimeStopped();
    shield([&] { started.future().get(); });
  }
  try {
    task.wait();
  } catch (const Cancelled&) {
    task.cancel();
  }
  return shield([&] {
    task.wait();
    if (task.state() == FutureState::cancelled) return false;
    task.take();
    return true;
  });
}

bool Gate::shut() noexcept {
  const std::lock_guard lock(mutex_);
  return open_.exchange(false, std::memory_order_relaxed);
}

}  // namespace weft::io
